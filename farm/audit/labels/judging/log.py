"""RUN/labels/judge.jsonl: all that any judge was asked and replied. No export holds it."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from classifiers.judge.reply import Cause, JudgeReply
from farm.audit.labels.store import REPLIES
from farm.base.errors import InputError
from farm.base.inputs.versioned import check_format
from farm.store.journal import DamagedError, Journal, read_records, stamped
from farm.store.manifest import MASK

_FORMAT = 1
_LONGEST_TEXT = 20_000
_TEXTS = ("prompt", "text", "thinking")
_EXAMPLE = re.compile(r'- (".*") -> .*')
_MASKED = re.compile(r"@…|\[(?:creator|link|phone|post)\]")


class ReplyLog:
    """The latest reply to each request, by the request's digest.

    Each use of `judge` adds a record `start`, with the model and its settings, then a `question`
    with each system message, and then each `reply`. Whoever adds one holds the run's `judge_lock`.
    """

    def __init__(self, run: Path) -> None:
        self._path = run / REPLIES
        self._journal: Journal | None = None
        self.replies: dict[str, JudgeReply] = {}
        self.max_tokens: dict[str, int] = {}
        """The limit under which each reply was written."""
        self.added: set[str] = set()
        """The requests that got their reply since the file was read."""
        as_reply, self._limit = TypeAdapter(JudgeReply).validate_python, 0
        with _reading(self._path):
            for record in read_records(self._path):
                if record["type"] == "start":
                    check_format(self._path, record["format"], _FORMAT)
                    self._limit = int(record["max_tokens"])
                elif record["type"] == "reply" and record["request"]:
                    self._note(record["request"], as_reply(record | dict.fromkeys(_TEXTS, "")))

    @property
    def is_started(self) -> bool:
        return self._journal is not None

    def start(self, prompts: Mapping[str, str], *, max_tokens: int, **settings: object) -> None:
        self._journal, self._limit = Journal(self._path), max_tokens
        time = datetime.now(UTC).isoformat(timespec="seconds")
        self._append("start", format=_FORMAT, time=time, max_tokens=max_tokens, **settings)
        for name, text in prompts.items():
            self._append("question", question=name, system=text)

    def add(self, request: str, reply: JudgeReply, **about: object) -> None:
        """It is on disk when this returns."""
        texts = {name: getattr(reply, name)[-_LONGEST_TEXT:] for name in ("text", "thinking")}
        self._append("reply", request=request, **about, **asdict(reply) | texts)
        self._note(request, reply)
        self.added.add(request)

    def _note(self, request: str, reply: JudgeReply) -> None:
        if (reply.answer is None) == (reply.cause is None) or reply.cause is Cause.FAILED:
            raise ValueError("a reply has an answer, or else a cause")
        self.replies[request], self.max_tokens[request] = reply, self._limit

    def _append(self, kind: str, **values: object) -> None:
        assert self._journal
        try:
            self._journal.write_lines([stamped({"n": self._journal.length, "type": kind} | values)])
        finally:
            self._journal.close()


def erased_log(path: Path, steps: Mapping[str, Set[int]], quotes: Callable[[str], bool]) -> bytes:
    """The file without the words about these steps, by session, and without any that `quotes`."""

    def erased(record: dict[str, Any]) -> dict[str, Any]:
        if record["type"] == "start":
            check_format(path, record["format"], _FORMAT)
        elif record["type"] == "question":
            lines = (
                MASK if any(map(quotes, _passages(x))) else x for x in record["system"].split("\n")
            )
            return record | {"system": "\n".join(lines)}
        elif record["step"] in steps.get(record["session_id"], ()):
            # A digest would confirm a guess at the caption.
            return record | dict.fromkeys(_TEXTS, MASK) | {"request": None}
        return record | {name: MASK for name in _TEXTS if quotes(record.get(name, ""))}

    with _reading(path):
        return "".join(f"{stamped(erased(record))}\n" for record in read_records(path)).encode()


def _passages(line: str) -> list[str]:
    """The parts of a prompt's line that are word for word as the codebook has them."""
    with suppress(ValueError):
        line = json.loads(example[1]) if (example := _EXAMPLE.fullmatch(line)) else line
    return [passage.strip() for passage in _MASKED.split(line)]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    advice = "Restore it, or delete it. The stored answers stay, but a judge is then asked again."
    try:
        yield
    except DamagedError as error:
        raise InputError(f"{str(error).partition(': the record')[0]}: damaged. {advice}") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path}: damaged. {advice}") from None
