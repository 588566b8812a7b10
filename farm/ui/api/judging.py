"""Letting a language model do the first reading: `judge`."""

import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from farm.base.errors import FeedauditError, InputError, counted, shorten
from farm.base.terminal import duration, next_line
from farm.ui.api.parameters import AnyPath, Help
from farm.ui.api.result import Result

if TYPE_CHECKING:
    from farm.audit.labels.changing import StoredLabels
    from farm.audit.labels.judging.asking import Asking, Cost
    from farm.base.progress import Display
    from farm.config.judge import JudgeSettings

_CAUSES = {
    "refused": "the model refused",
    "filtered": "the server's content filter stopped it",
    "cut_off": "the reply was cut off. A higher --max-tokens asks these again",
    "empty": "the reply was empty, or only thinking",
    "unclear": "the reply was not exactly one of the choices",
    "too_long": "the request was too long. Give the model a larger context, and run this again",
    "nothing_to_read": "the post has no text, and no picture that the model could see",
    "failed": "the server gave no reply. Run this command again to ask these",
    "not_asked": "not asked yet. Run this command again to ask these",
}


def judge(
    run: Annotated[AnyPath, Help("A run, an import or an export.")],
    *,
    server: Annotated[
        str | None,
        Help("An OpenAI-compatible server, if not your campaign's `judge.server`.", metavar="URL"),
    ] = None,
    model: Annotated[
        str | None, Help("The server's name for the model, if not `judge.model`.", metavar="NAME")
    ] = None,
    all: Annotated[bool, Help("Read every post, not only those that `label` draws.")] = False,
    total: Annotated[
        int | None, Help("Distinct posts to draw, if not `analysis.labels`.", within=(10, 10**9))
    ] = None,
    codebook: Annotated[
        AnyPath | None, Help("A YAML codebook, or a text file of definitions.")
    ] = None,
    no_pictures: Annotated[bool, Help("Send only text.")] = False,
    estimate: Annotated[bool, Help("Only estimate the tokens. Send and store nothing.")] = False,
    parallel: Annotated[int, Help("Requests at once.", within=(1, 100))] = 4,
    timeout: Annotated[int, Help("Seconds to wait for a reply.", within=(1, 86_400))] = 120,
    max_tokens: Annotated[
        int, Help("The longest reply, with its thinking.", within=(1, 10**6))
    ] = 2048,
) -> Result:
    """Have a language model answer the codebook, for people to check."""
    from farm.audit.labels.changing import StoredLabels, changing_labels, is_writable
    from farm.audit.labels.draw_sample import SampleRequest
    from farm.audit.labels.judging.asking import Asking, store_answers
    from farm.audit.labels.judging.blinding import BlindSheet
    from farm.audit.labels.judging.log import ReplyLog
    from farm.base.progress import progress
    from farm.base.signals import on_stop_signals
    from farm.store.folder import RunFolder
    from farm.store.manifest import read_manifest

    declared = read_manifest(run).campaign.judge
    name = (model or "").strip() or (declared.model if declared else "")
    address = "" if estimate else _address(server, declared)
    if not (estimate or name):
        raise InputError("--model is needed: the name that the server has for its model.")
    if not (estimate or is_writable(run)):
        raise InputError(f"{run}: it is read-only, so no answer could be stored. Use a copy.")

    def prepare(stored: StoredLabels, log: ReplyLog) -> Asking:
        book = stored.choose_codebook(codebook)
        request = SampleRequest(
            for_judge=True, everything=all, total=total, screenshots=not no_pictures, codebook=book
        )
        return Asking(BlindSheet(run, stored.manifest, request), log, name, max_tokens)

    with nullcontext() if estimate else RunFolder(run).judge_lock(), progress() as display:
        before = StoredLabels(run)
        asking = prepare(before, log := ReplyLog(run))
        cost, simulated = asking.cost(), before.manifest.simulated
        data: dict[str, Any] = {
            "simulated": simulated,
            "posts": len(asking.sheet.posts),
            "estimate": asdict(cost),
        }
        if estimate:
            return Result(
                "The judge's tokens", data, [_in_words(cost, asking), "Nothing was sent."]
            )
        state = _state(before)
        for notice in _for_people(before, asking):
            display.notice(notice)
        # In memory only: a codebook that cannot be put in force is refused before it costs tokens.
        store_answers(before, asking)
        display.notice(_in_words(cost, asking))
        stopped: BaseException | None = None
        try:
            with on_stop_signals(signal.default_int_handler):
                _ask(asking, cost, address, display, parallel, timeout, max_tokens)
        except (KeyboardInterrupt, FeedauditError) as error:
            if not log.added:
                raise
            stopped = error
        with changing_labels(run) as stored:
            # Replies are known by what was asked, so they also serve a sample that is newer.
            if _state(stored) != state:
                failures, asking = asking.failures, prepare(stored, log)
                asking.failures = failures
            aside = store_answers(stored, asking)
        if stopped:
            display.notice("The answers so far are stored. The same command goes on from there.")
            raise stopped
    data |= _counts(asking)
    lines = list(_summary(data, asking))
    for other in aside:
        lines.append(
            f"One model counts at a time, so the answers of {other.words} are set aside. They "
            "stay on record."
        )
    lines += [
        "A model makes errors of its own, so people must check a sample before there is a verdict.",
        next_line("label", run, "--out", "sheet.xlsx"),
    ]
    is_done = not data["unanswered"].keys() & {"failed", "not_asked"}
    return Result(f"The judge's answers on {run}", data, lines, ok=is_done)


def _address(server: str | None, declared: "JudgeSettings | None") -> str:
    from classifiers.judge.address import server_address
    from farm.config.judge import is_named

    if server is not None:
        try:
            return server_address(server)
        except ValueError as error:
            raise InputError(f"--server {error}") from None
    if not (declared and declared.server):
        raise InputError("--server is needed. Posts go only to a server that you name.")
    if not is_named(declared.server):
        raise InputError(
            f"--server is needed. The run's campaign names {declared.server}, but you did not "
            "start it on this host, and posts go only to a server that you name."
        )
    return declared.server


def _for_people(stored: "StoredLabels", asking: "Asking") -> Iterator[str]:
    """What this means for the work that people have done. Refuses a model that could not count."""
    sample, sheet = stored.sample, asking.sheet
    if sample is None or not (people := sample.parted(stored.answers.labels)[0]):
        return
    names = {one.number: one.name for one in stored.roster.from_sheets}
    checked = {names.get(n) for n in sample.check.judges} if sample.check else set()
    if checked - {asking.model} and sample.check and sample.check.is_begun(people):
        raise InputError(
            f"{stored.run}: people have begun to check another model, so this one's answers would "
            "not count. To try it, use a copy of the run, after `feedaudit label COPY --again`."
        )
    if (
        sheet.sample.due - sample.due
        or sheet.book.questions.keys() - stored.codebook.questions.keys()
    ):
        yield (
            "This adds posts or questions, so the verdict will be unconfirmed until people have "
            "answered for those too."
        )


def _state(stored: "StoredLabels") -> tuple[object, ...]:
    """All of the labels that decides what is drawn and asked."""
    by_people = any(label.source != "model" for label in stored.answers.labels)
    return stored.sample, stored.codebook, by_people


def _ask(
    asking: "Asking",
    cost: "Cost",
    address: str,
    display: "Display",
    parallel: int,
    timeout: int,
    max_tokens: int,
) -> None:
    from classifiers.errors import JudgeError
    from classifiers.judge.client import Judge

    try:
        with Judge(address, asking.model, timeout_s=timeout, max_tokens=max_tokens) as client:
            began = time.monotonic()
            if not (sees := not cost.pictures or client.sees_pictures()):
                display.notice("This model does not see pictures, so it judges by the text alone.")
            # Most local servers take requests in turn, and those that wait must not time out.
            seconds = time.monotonic() - began
            if 2 * seconds * parallel > timeout and cost.pictures and sees and parallel > 1:
                parallel = max(int(timeout / (2 * seconds)), 1)
                display.notice(
                    f"A trial with a picture took {duration(seconds)}, so the server gets only "
                    f"{counted(parallel, 'request')} at once."
                )
            asking.ask(client, display, parallel=parallel, sees_pictures=sees)
            if asking.failures and not asking.log.added:
                client.check()
    except JudgeError as error:
        raise FeedauditError(f"{address}: {error}") from None


def _in_words(cost: "Cost", asking: "Asking") -> str:
    posts = counted(len(asking.sheet.posts), "post")
    if not cost.requests:
        return f"Nothing is left to ask about the {posts}."
    pictures = f", {cost.pictures:,} with a picture" if cost.pictures else ""
    more = (
        f" Each yes leads to further questions: at most {cost.more_requests:,}, with about "
        f"{cost.more_tokens:,} tokens."
    )
    return (
        f"Estimate for {posts}: about {cost.tokens:,} tokens to send, in "
        f"{counted(cost.requests, 'request')}{pictures}.{more if cost.more_requests else ''} A "
        "reply takes about 10 tokens, or hundreds if the model thinks first."
    )


def _counts(asking: "Asking") -> dict[str, Any]:
    """Over all arms together: a figure by arm would hint at the verdict."""
    causes, replies = Counter[str](), []
    for request, reply in asking.replies():
        if reply is None:
            causes["failed" if request.digest in asking.failures else "not_asked"] += 1
        elif reply.cause:
            causes[reply.cause] += 1
        else:
            replies.append((request, reply))
    new = [asking.log.replies[digest] for digest in asking.log.added]
    return {
        "source": "model-labelled",
        "model": asking.model,
        "served_as": sorted({reply.model for _, reply in replies} - {""}),
        "codebook": asking.sheet.book.version,
        "posts": len(asking.sheet.posts),
        "answered": len(replies),
        "unanswered": {cause: causes[cause] for cause in _CAUSES if causes[cause]},
        "with_picture": sum(reply.picture for _, reply in replies),
        "picture_unseen": sum(bool(q.post.row.screenshot) and not r.picture for q, r in replies),
        "constrained": sum(reply.constrained for _, reply in replies),
        "replies": len(new),
        "tokens": sum(reply.prompt_tokens + reply.reply_tokens for reply in new),
    }


def _summary(data: dict[str, Any], asking: "Asking") -> Iterator[str]:
    posts = counted(data["posts"], "simulated post" if data["simulated"] else "post")
    answered, unanswered = data["answered"], sum(data["unanswered"].values())
    yield (
        f"{shorten(asking.model, 200)} answered {answered:,} of "
        f"{counted(answered + unanswered, 'question')} about {posts}. The answers are stored as "
        "model-labelled."
    )
    if unanswered:
        yield f"Unanswered, and so left for people: {unanswered:,}."
        yield from (
            f"  {count:,}: {_CAUSES[cause]}." for cause, count in data["unanswered"].items()
        )
    # llama.cpp answers with the model that it has loaded, whichever is asked for.
    if set(data["served_as"]) - {asking.model}:
        yield f"The server's own name for the model: {shorten(', '.join(data['served_as']), 200)}."
    if data["picture_unseen"]:
        yield f"Answers for which the model did not see the picture: {data['picture_unseen']:,}."
    if answered and not data["constrained"]:
        yield "The server let the model reply freely, so only clear replies counted."
    if data["tokens"]:
        yield f"This time the server counted {data['tokens']:,} tokens."
