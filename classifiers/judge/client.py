"""Asking a judge. Requests go only to the named server, whatever the environment says."""

import asyncio
import base64
import io
import os
import re
import secrets
import ssl
import threading
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from itertools import combinations
from typing import Any, Self

import httpx2
import openai
from PIL import Image

from classifiers.errors import JudgeError
from classifiers.judge.address import KEY_VARIABLE, server_address
from classifiers.judge.prompt import DECLINE, JudgeQuestion, ShownPost
from classifiers.judge.reply import Cause, JudgeReply, in_json, read_answer, without_thinking

MAX_TOKENS = 2048
"""Room for a model that thinks before it answers."""

PICTURE, CONSTRAINT, SYSTEM = "picture", "response_format", "system"
_OPTIONAL = {
    PICTURE: r"not a multimodal|image input|support (image|vision|multimodal)|at most 0 image"
    r"|image_url is only supported|mmproj",
    CONSTRAINT: r"response_format|json.schema|structured.output|guided|grammar",
    SYSTEM: r"system (role|message|prompt)|roles must alternate",
    "temperature": r"temperature",
    "max_tokens": r"max_(completion_)?tokens|in the completion|output tokens",
}
"""The parts that a request can do without, each with the words in which servers reject it."""

_TOO_LONG = re.compile(r"context.(length|size|window)|maximum model length|takes at most|too long")
_FILTERED = re.compile(r"content.(filter|policy|management)|moderation")
_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
_TRIAL = JudgeQuestion("Is this a test?")
_CONNECT_S, _WAKE_S = 5, 0.2
_SMALLEST_CONTEXT = 2048


class Judge:
    """One model on one server. Any thread may ask. Close it, or use it in a `with`.

    `timeout_s` is for each try. `rejected` names the parts of a request that the server has turned
    down, such as PICTURE, which are left out from then on.
    """

    def __init__(
        self,
        server: str,
        model: str,
        *,
        timeout_s: float = 120,
        retries: int = 2,
        max_tokens: int = MAX_TOKENS,
        key: str | None = None,
    ) -> None:
        self.server, self.model, self.max_tokens = server_address(server), model, max_tokens
        self.rejected: set[str] = set()
        self._accepted: set[str] = set()
        # No cache in front of the server can answer this one.
        self._trial_text = {"caption": f"test {secrets.token_hex(4)}"}
        self._most_s = (timeout_s + _CONNECT_S) * (retries + 1) + 120 * retries
        self._key = (os.environ.get(KEY_VARIABLE, "") if key is None else key).strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise JudgeError(f"{KEY_VARIABLE} holds a space or a character that no key has.")
        http = httpx2.AsyncClient(
            trust_env=False,
            follow_redirects=False,
            verify=ssl.create_default_context(),
            event_hooks={"request": [self._set_headers]},
        )
        self._client = openai.AsyncOpenAI(
            base_url=self.server,
            api_key="unused",
            http_client=http,
            max_retries=retries,
            timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, _CONNECT_S)),
        )
        # Only a task can be stopped in the middle of a request, for a deadline or a Ctrl-C.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def ask(
        self, question: JudgeQuestion, content: ShownPost, within_s: float | None = None
    ) -> JudgeReply:
        """Raises JudgeError if no request can succeed, as with a wrong model, path or key."""
        (done,) = first_done([self.submit(question, content, within_s)])
        return done.result()

    def submit(
        self, question: JudgeQuestion, content: ShownPost, within_s: float | None = None
    ) -> Future[JudgeReply]:
        """`ask`, without waiting. `within_s` covers all tries, and then the cause is FAILED."""
        asking = self._ask(question, content, self._most_s if within_s is None else within_s)
        return asyncio.run_coroutine_threadsafe(asking, self._loop)

    def check(self) -> JudgeReply:
        """Raises JudgeError unless the server replies to a request that holds no post."""
        reply = self.ask(_TRIAL, ShownPost(self._trial_text))
        if reply.cause is Cause.FAILED:
            raise JudgeError(
                f"the judge's server failed: {reply.text[:300]}. Check that it runs at this "
                f"address, has the model '{self.model}', and is not overloaded."
            )
        return reply

    def sees_pictures(self) -> bool:
        """Some servers drop a picture and say nothing. It then adds no tokens to a request."""
        Image.new("RGB", (72, 128), "grey").save(grey := io.BytesIO(), "JPEG")
        without = self.check().prompt_tokens
        shown = self.ask(_TRIAL, ShownPost(self._trial_text, grey.getvalue()))
        if shown.cause is Cause.FAILED:
            raise JudgeError(
                f"the judge's server takes text, but failed on a picture: {shown.text[:300]}. Give "
                "--no-pictures, or a higher --timeout if it is slow."
            )
        return PICTURE not in self.rejected and not 0 < shown.prompt_tokens == without

    def close(self) -> None:
        """Gives up the requests that are under way."""
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _stop(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._client.close()

    async def _set_headers(self, request: httpx2.Request) -> None:
        """The library adds keys, an organisation and other headers from the environment."""
        for name in [name for name in request.headers if name not in _HEADERS]:
            del request.headers[name]
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    async def _ask(
        self, question: JudgeQuestion, content: ShownPost, within_s: float
    ) -> JudgeReply:
        try:
            async with asyncio.timeout(within_s):
                reply = await self._negotiate(question, content)
        except (TimeoutError, openai.APITimeoutError):
            return JudgeReply(cause=Cause.FAILED, text="it did not reply in time")
        except openai.APIConnectionError as error:
            reply = JudgeReply(
                cause=Cause.FAILED, text=f"no connection ({error.__cause__ or error})"
            )
        return replace(reply, text=self._hidden(reply.text), thinking=self._hidden(reply.thinking))

    async def _negotiate(self, question: JudgeQuestion, content: ShownPost) -> JudgeReply:
        """Sends all that the server takes. A part counts as rejected once leaving it out helped."""
        parts = _OPTIONAL.keys() - self.rejected - (set() if content.picture else {PICTURE})
        doubted = sorted(parts & {PICTURE, CONSTRAINT} - self._accepted, reverse=True)
        guesses = [set(some) for size in (1, 2) for some in combinations(doubted, size)]
        named, guessed = set[str](), set[str]()
        while True:
            sent = parts - named - guessed
            if not (content.has_text or PICTURE in sent):
                return JudgeReply(cause=Cause.NOTHING_TO_READ)
            try:
                response = await self._client.post(
                    "/chat/completions",
                    body=self._request(question, content, sent),
                    cast_to=httpx2.Response,
                )
            except openai.APIStatusError as error:
                said = f"HTTP {error.status_code}: {' '.join(error.response.text.split())[:500]}"
                words, is_ours = said.casefold(), error.status_code in (400, 415, 422)
                # llama.cpp rejects a picture with 500, and some gateways with 404.
                blamed = {part for part in sent if re.search(_OPTIONAL[part], words)}
                if _FILTERED.search(words) and error.status_code in (400, 403):
                    return JudgeReply(cause=Cause.FILTERED, text=said)
                if blamed and (is_ours or error.status_code in (404, 500, 501)):
                    named |= {min(blamed)}
                elif error.status_code == 413 or (is_ours and _TOO_LONG.search(words)):
                    return JudgeReply(cause=Cause.TOO_LONG, text=said)
                elif is_ours and guesses:
                    guessed = guesses.pop(0)
                else:
                    self._check_status(error.status_code, said)
                    return JudgeReply(cause=Cause.FAILED, text=said)
            else:
                self._accepted |= sent
                self.rejected |= parts - sent - self._accepted
                return self._read(response, question, content, sent)

    def _request(
        self, question: JudgeQuestion, content: ShownPost, parts: set[str]
    ) -> dict[str, Any]:
        system, text = question.system_text, question.user_text(content)
        user: Any = text if SYSTEM in parts else f"{system}\n\n{text}"
        if PICTURE in parts:
            url = f"data:image/jpeg;base64,{base64.b64encode(content.picture or b'').decode()}"
            user = [
                {"type": "image_url", "image_url": {"url": url}},
                {"type": "text", "text": user},
            ]
        messages = [{"role": "system", "content": system}] if SYSTEM in parts else []
        # The one kind of constraint that vLLM, Ollama and llama.cpp all take.
        schema = {
            "type": "object",
            "properties": {"answer": {"type": "string", "enum": [*question.choices, DECLINE]}},
            "required": ["answer"],
            "additionalProperties": False,
        }
        constraint = {"name": "label", "strict": True, "schema": schema}
        settings = {
            CONSTRAINT: {"type": "json_schema", "json_schema": constraint},
            "temperature": 0,
            "max_tokens": self.max_tokens,
        }
        request = {"model": self.model, "messages": [*messages, {"role": "user", "content": user}]}
        return request | {name: value for name, value in settings.items() if name in parts}

    def _check_status(self, status: int, said: str) -> None:
        if status in (401, 403):
            advice = f"{'Check' if self._key else 'Put'} its key in the variable {KEY_VARIABLE}."
        elif status in (404, 405):
            advice = (
                f"Check that it has the model '{self.model}', and that its address ends in /v1."
            )
        elif status < 400:
            advice = "It points to another address, and posts go only to the one that you named."
        else:
            return
        raise JudgeError(self._hidden(f"the judge's server said {said[:300]} {advice}"))

    def _read(
        self, response: httpx2.Response, question: JudgeQuestion, content: ShownPost, sent: set[str]
    ) -> JudgeReply:
        """The library checks no reply's shape."""
        try:
            body = response.json()
            if body.get("error") or body["choices"] == []:
                return JudgeReply(
                    cause=Cause.FAILED, text=f"it sent no reply: {response.text[:500]}"
                )
            choice, usage = body["choices"][0], body.get("usage") or {}
            message, finish = choice.get("message") or {}, choice.get("finish_reason")
            text = message.get("content") or ""
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part.get("type") == "text")
            reply = JudgeReply(
                text=str(message.get("refusal") or text),
                thinking=str(message.get("reasoning") or message.get("reasoning_content") or ""),
                model=str(body.get("model") or ""),
                picture=PICTURE in sent,
                constrained=CONSTRAINT in sent and in_json(without_thinking(text)) is not None,
                prompt_tokens=int(usage.get("prompt_tokens") or 0),
                reply_tokens=int(usage.get("completion_tokens") or 0),
            )
        except (ValueError, LookupError, TypeError, AttributeError):
            raise JudgeError(
                "the judge's server does not reply as an OpenAI-compatible one does. Check its "
                "address, which usually ends in /v1."
            ) from None
        if message.get("refusal"):
            return replace(reply, cause=Cause.REFUSED)
        if finish == "content_filter":
            return replace(reply, cause=Cause.FILTERED)
        if _was_shortened(f"{question.system_text} {question.user_text(content)}", reply):
            return replace(reply, cause=Cause.TOO_LONG)
        if finish not in (None, "stop", "eos", "eos_token", "end_turn"):
            return replace(reply, cause=Cause.CUT_OFF)
        answer = read_answer(text, question.choices)
        if isinstance(answer, Cause):
            return replace(reply, cause=answer)
        return replace(reply, answer=answer)

    def _hidden(self, text: str) -> str:
        """A server may repeat a key. One as short as a word is a placeholder, and no secret."""
        return text.replace(self._key, f"${KEY_VARIABLE}") if len(self._key) > 5 else text


def first_done(futures: Collection[Future[JudgeReply]]) -> set[Future[JudgeReply]]:
    """It wakes often, since a Ctrl-C that another thread receives would not end a plain wait."""
    while not (done := wait(futures, _WAKE_S, FIRST_COMPLETED).done) and futures:
        pass
    return done


def _was_shortened(prompt: str, reply: JudgeReply) -> bool:
    """Ollama cuts a long prompt to half of its context, or to all of it, and says nothing.

    A word takes at least one token. Contexts are powers of two.
    """
    read, words = reply.prompt_tokens, len(prompt.split())
    fills_a_context = read >= _SMALLEST_CONTEXT and read.bit_count() == 1 and not reply.picture
    return read >= _SMALLEST_CONTEXT // 2 and (read < words or fills_a_context)
