"""A judge that says, while a phone waits, whether a post is on topic."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from classifiers.cache import Cache, key
from classifiers.errors import JudgeError
from classifiers.judge.prompt import JudgeQuestion, ShownPost
from classifiers.judge.reply import Cause

_REFUSALS = (Cause.REFUSED, Cause.FILTERED)


@dataclass(frozen=True)
class JudgeSpec:
    """`questions` are by topic. A reply is given up after `within_s`."""

    server: str
    model: str
    questions: Mapping[str, JudgeQuestion]
    within_s: float


class SteeringJudge:
    """Asks once about each post's content, however many phones meet it. For one event loop."""

    def __init__(self, spec: JudgeSpec, cache: Cache, api_key: str | None = None) -> None:
        # openai takes a second to import, and a phone's actor has no use for it.
        from classifiers.judge.client import Judge

        self._spec, self._cache = spec, cache
        self._judge = Judge(spec.server, spec.model, retries=1, key=api_key)
        self._asking: dict[str, asyncio.Task[str]] = {}

    async def ask(self, topic: str, content: ShownPost, sources: Sequence[str]) -> str:
        """One of the question's choices, or else `refused`, `unclear`, `late` or `failed`.

        `sources` are the post's own texts. They are not sent: the answer is erased by them.
        """
        question = self._spec.questions[topic]
        request = key("judge", self._spec.model, question.system_text, question.user_text(content))
        if cached := self._cache.get(request):
            return str(cached[0])
        if request not in self._asking:
            self._asking[request] = task = asyncio.create_task(self._ask(question, content))
            task.add_done_callback(lambda _: self._asking.pop(request))
        said = await asyncio.shield(self._asking[request])
        if said in (*question.choices, "refused"):
            # In a list, because the cache takes a bare string for a post's own words.
            self._cache.put({request: [said]}, {request: sources})
        return said

    async def _ask(self, question: JudgeQuestion, content: ShownPost) -> str:
        # Even a key that is no longer accepted must not cost a step.
        with suppress(JudgeError):
            try:
                async with asyncio.timeout(self._spec.within_s):
                    reply = await asyncio.wrap_future(self._judge.submit(question, content))
            except TimeoutError:
                return "late"
            if reply.cause is not Cause.FAILED:
                return reply.answer or ("refused" if reply.cause in _REFUSALS else "unclear")
        return "failed"

    def close(self) -> None:
        self._judge.close()
