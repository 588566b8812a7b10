"""What a steering judge will be asked, and whether its server can answer that in time."""

import secrets
import time
from collections.abc import Iterator

from classifiers.errors import JudgeError
from classifiers.judge.prompt import ShownPost
from classifiers.judge.reply import Cause
from classifiers.judge.steering import JudgeSpec
from farm.base.errors import InputError, shorten
from farm.config.campaign import Campaign
from farm.config.codebook import completed, topic_question
from farm.config.judge import is_named, note_named
from farm.store.masking import Masking

# A server may load its model for the first request.
_FIRST_REPLY_S = 60
# The rest of a look goes on reading the phone, and on the stock models.
_SHARE_OF_A_LOOK = 1 / 3


def judge_spec(campaign: Campaign) -> JudgeSpec:
    """Every way to a steering judge's server leads through here."""
    from farm.audit.labels.judging.blinding import question_for

    server = campaign.judge and campaign.judge.server
    if not (campaign.judge and server):
        raise InputError("A judge steers this campaign, and `judge` names no `server`.")
    if not is_named(server):
        raise InputError(
            f"This run would send posts to {shorten(server, 200)}, which you have not named on "
            "this computer. If you trust it, run `feedaudit plan` with a campaign that names it."
        )
    book, masking = completed(campaign.codebook, campaign), Masking(None)
    topics = {str(campaign.goal_of(arm).topic) for arm in campaign.judged_arms}
    questions = {
        topic: question_for(
            book, str(topic_question(campaign, topic)), lambda text: masking.text(text, None, None)
        )
        for topic in sorted(topics)
    }
    return JudgeSpec(server, campaign.judge.model, questions, campaign.look_s)


def judge_problems(campaign: Campaign) -> tuple[str | None, list[str]]:
    """For a campaign file that the user gave: why a run would not start, and any warnings."""
    if not (campaign.judged_arms and campaign.judge and campaign.judge.server):
        return None, []
    note_named(campaign.judge.server)
    try:
        return None, list(judge_warnings(campaign))
    except InputError as error:
        return str(error), []


def judge_warnings(campaign: Campaign) -> Iterator[str]:
    """Tries the judge on a made-up post. Raises InputError if it could not steer at all."""
    from classifiers.judge.client import Judge

    spec = judge_spec(campaign)
    question, who = next(iter(spec.questions.values())), f"The judge at {spec.server}"
    try:
        with Judge(spec.server, spec.model, retries=1) as judge:
            for _ in range(2):
                # The number keeps any cache in front of the server from answering.
                post = ShownPost(
                    {"caption": f"Day {secrets.randbelow(9999)} of painting my kitchen"}
                )
                began, reply = time.monotonic(), judge.ask(question, post, _FIRST_REPLY_S)
                if reply.cause is Cause.FAILED:
                    raise JudgeError(f"{shorten(reply.text, 200)}. Check that it runs there.")
            seconds = time.monotonic() - began
    except JudgeError as error:
        raise InputError(f"{who} cannot steer: {error}") from error
    if reply.answer is None:
        raise InputError(
            f"{who} cannot steer: it gave no answer about a harmless post ({reply.cause}: "
            f"'{shorten(reply.text)}'). Name another model, or reword the codebook's question."
        )
    if seconds > _SHARE_OF_A_LOOK * campaign.look_s:
        yield (
            f"{who} took {seconds:.1f} s over one post, so many of its answers will miss the look "
            f"of {campaign.look_s:g} s. Use a faster model, one that does not think first, or a "
            "longer look_s."
        )
