"""Asking a judge what it has not yet replied to, and storing its answers as one labeller's."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import NamedTuple

from classifiers.judge.client import Judge, first_done
from classifiers.judge.prompt import ShownPost
from classifiers.judge.reply import Cause, JudgeReply
from farm.audit.labels.changing import StoredLabels
from farm.audit.labels.judging.blinding import BlindPost, BlindSheet
from farm.audit.labels.judging.log import ReplyLog
from farm.audit.labels.store import REPLIES, Label, Place, SheetLabeller
from farm.base.errors import shorten
from farm.base.progress import Display
from farm.base.redaction import redacted
from farm.config.digest import json_digest


class Request(NamedTuple):
    """One question about one post. Posts that say and show the same have the same `digest`."""

    post: BlindPost
    question: str
    digest: str


@dataclass(frozen=True)
class Cost:
    """The `requests` that are due, and the tokens that they send. `more` may follow from a yes."""

    requests: int
    tokens: int
    pictures: int
    more_requests: int
    more_tokens: int


class Asking:
    """One model's work on a sheet, as far as the log has it. `failures` are in no log."""

    def __init__(self, sheet: BlindSheet, log: ReplyLog, model: str, max_tokens: int) -> None:
        self.sheet, self.log, self.model, self._max_tokens = sheet, log, model, max_tokens
        self.failures: dict[str, str] = {}
        self._wording = {
            name: json_digest([model, asked.system_text, asked.user_text(ShownPost({}))])
            for name, asked in sheet.questions.items()
        }

    def replies(self) -> Iterator[tuple[Request, JudgeReply | None]]:
        """Each question that applies to a post, with any reply."""
        for post in self.sheet.posts:
            for request in self._applying(post):
                yield request, self.log.replies.get(request.digest)

    def cost(self) -> Cost:
        due = {r.digest: r for post in self.sheet.posts for r in self._due(post)}.values()
        more = [later for request in due for later in self._following(request)]
        pictures = sum(bool(request.post.row.screenshot) for request in due)
        tokens, more_tokens = (sum(map(self._tokens, requests)) for requests in (due, more))
        return Cost(len(due), tokens, pictures, len(more), more_tokens)

    def ask(self, judge: Judge, display: Display, *, parallel: int, sees_pictures: bool) -> None:
        """Raises JudgeError once the server fails without any post, too."""
        posts = deque(post for post in self.sheet.posts if self._due(post))
        total, failed_in_a_row = len(self.sheet.posts), 0
        sent: dict[Future[JudgeReply], Request] = {}
        while posts or sent:
            display.items("Posts", total - len(posts) - len(sent), total)
            while posts and len(sent) < parallel:
                due = self._due(post := posts.popleft())
                # Otherwise a post just like it is under way, and will answer for both.
                if due and all(post.digest != other.post.digest for other in sent.values()):
                    content = self.sheet.content(post)
                    if not (sees_pictures or content.has_text):
                        content = ShownPost({})
                    sent[judge.submit(self.sheet.questions[due[0].question], content)] = due[0]
            # An error is raised last, so that the replies which came with it are kept.
            for future in sorted(first_done(sent), key=_has_raised):
                request, reply = sent.pop(future), future.result()
                if reply.cause is Cause.FAILED:
                    if not self.failures:
                        display.notice(f"A request failed: {redacted(shorten(reply.text, 200))}")
                    self.failures[request.digest] = reply.text
                    failed_in_a_row += 1
                else:
                    self._keep(request, reply, judge, sees_pictures)
                    failed_in_a_row = 0
                if self._due(request.post):
                    posts.appendleft(request.post)
            if failed_in_a_row >= parallel and posts:
                judge.check()
                failed_in_a_row = 0
        display.items("Posts", total, total)

    def _keep(self, request: Request, reply: JudgeReply, judge: Judge, sees_pictures: bool) -> None:
        post, questions = request.post, self.sheet.questions
        if not self.log.is_started:
            self.log.start(
                {name: asked.system_text for name, asked in questions.items()},
                model=self.model,
                codebook=self.sheet.book.version,
                max_tokens=judge.max_tokens,
                temperature=0,
            )
        self.log.add(
            request.digest,
            replace(reply, picture=reply.picture and sees_pictures),
            item=post.row.item,
            session_id=post.session_id,
            step=post.step,
            question=request.question,
            prompt=questions[request.question].user_text(ShownPost(post.row.texts)),
            rejected=sorted(judge.rejected.copy()),
        )

    def _request(self, post: BlindPost, question: str) -> Request:
        return Request(post, question, json_digest([self._wording[question], post.digest]))

    def _applying(self, post: BlindPost) -> Iterator[Request]:
        yes: set[str | None] = {None}
        for name, asked in self.sheet.book.questions.items():
            if asked.within in yes:
                yield (request := self._request(post, name))
                if (reply := self.log.replies.get(request.digest)) and reply.answer == "yes":
                    yes.add(name)

    def _following(self, request: Request) -> Iterator[Request]:
        for name, asked in self.sheet.book.questions.items():
            if asked.within == request.question:
                yield (later := self._request(request.post, name))
                yield from self._following(later)

    def _due(self, post: BlindPost) -> list[Request]:
        return [request for request in self._applying(post) if self._is_due(request)]

    def _is_due(self, request: Request) -> bool:
        """A reply stands, unless a setting stood in its way, which may have been changed."""
        digest = request.digest
        if digest in self.failures or digest in self.log.added:
            return False
        if (reply := self.log.replies.get(digest)) is None:
            return True
        if reply.cause is Cause.CUT_OFF:
            return self._max_tokens > self.log.max_tokens[digest]
        if reply.cause is Cause.NOTHING_TO_READ:
            return bool(request.post.row.screenshot)
        return reply.cause is Cause.TOO_LONG

    def _tokens(self, request: Request) -> int:
        row, question = request.post.row, self.sheet.questions[request.question]
        return question.tokens(ShownPost(row.texts), with_picture=bool(row.screenshot))


def _has_raised(future: Future[JudgeReply]) -> bool:
    return future.exception() is not None


def store_answers(stored: StoredLabels, asking: Asking) -> list[SheetLabeller]:
    """Returns the other models, whose answers this sets aside: a weak one could outvote it.

    An answer to a question that is now worded otherwise goes, and stays in the log.
    """
    sheet, before = asking.sheet, list(stored.answers.labels)
    own, version = _labeller(stored, asking.model).number, sheet.book.version
    others = sorted({label.labeller for label in before if label.source == "model"} - {own})
    validation = stored.validation
    for number in others:
        stored.set_aside(number)
    stored.restore(own)
    items = {post.row.item for post in sheet.posts}
    # Of a post that is no longer drawn, an answer stays while its codebook is in force.
    kept = [
        label
        for label in stored.answers.labels
        if label.labeller != own or (label.item not in items and label.codebook == version)
    ]
    new = [
        Label.at(Place(post.row.item, "both", question), own, reply.answer, "model", version)
        for (post, question, _), reply in asking.replies()
        if reply and reply.answer
    ]
    is_same = {*kept, *new} == {*before}
    stored.answers.labels = before if is_same else [*kept, *new]
    stored.validation = validation if is_same else None
    stored.set_sample(sheet.sample)
    stored.set_codebook(sheet.book)
    return [stored.labellers[number] for number in others]


def _labeller(stored: StoredLabels, model: str) -> SheetLabeller:
    for one in stored.roster.from_sheets:
        if (one.name, one.files) == (model, [REPLIES]):
            return one
    new = stored.new_labeller(model)
    new.files = [REPLIES]
    stored.roster.from_sheets.append(new)
    return new
