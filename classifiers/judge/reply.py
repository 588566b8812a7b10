"""Reading a judge's reply. Only a clear answer counts, so no list of refusals has to be whole."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from classifiers.judge.prompt import DECLINE


class Cause(StrEnum):
    """Why a question is unanswered."""

    REFUSED = "refused"
    FILTERED = "filtered"
    CUT_OFF = "cut_off"
    EMPTY = "empty"
    UNCLEAR = "unclear"
    TOO_LONG = "too_long"
    NOTHING_TO_READ = "nothing_to_read"
    FAILED = "failed"
    """No reply came: the server was busy, broken or too slow."""


@dataclass(frozen=True)
class JudgeReply:
    """An `answer`, which is one of the choices, or else the `cause` of there being none.

    `text` is what the model wrote, or the error. `thinking` is what a server gave apart from that.
    `model` is the server's own name for it. `picture` says whether one was sent, and `constrained`
    whether the server held the model to the choices.
    """

    answer: str | None = None
    cause: Cause | None = None
    text: str = ""
    thinking: str = ""
    model: str = ""
    picture: bool = False
    constrained: bool = False
    prompt_tokens: int = 0
    reply_tokens: int = 0


# Some chat templates open the block themselves, so that a reply has only its end.
_THINKING_ENDS = re.compile(
    r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]|<\|channel\|>final<\|message\|>", re.I
)
_THINKING_BEGINS = re.compile(r"<(?:think|thinking|thought|reasoning)>|\[THINK\]", re.I)
_FENCE = re.compile(r"```(?:json|text)?(.*)```", re.S)
_DRESSING = " \n*_`\"'“”‘’«».!。"
_PREFACE = re.compile(r"(?:the |my )?(?:final )?answer(?: is:?|\**:)")
_RESTATED = re.compile(
    r"(?:(yes)[,.] (?:it|(?:this|the) (?:post|caption|video)) is"
    r"|(no)[,.] (?:it|(?:this|the) (?:post|caption|video)) is not) about"
    r"(?: (?!(?:i|we|but|or|not|that|which)\b)[\w-]+){1,5}"
)
# This only names the cause. A refusal that it misses is unclear, and so unanswered as well.
_REFUSAL = re.compile(
    r"\b(?:sorry|apologi[sz]e|can ?not|can['’]t|unable|won['’]t|will not|not able|refuse|decline"
    r"|no puedo|lo siento|não posso|desculpe|ne peux pas|désolée?|kann\b.{0,60}\bnicht|tut mir leid"
    r"|non posso|не могу)\b|无法|抱歉|できません"
)


def read_answer(text: str, choices: Iterable[str]) -> str | Cause:
    """The one choice that a whole reply gives."""
    said = without_thinking(text)
    said = _plain(in_json(said) or said)
    if not said:
        return Cause.EMPTY
    known = {_plain(DECLINE): Cause.REFUSED} | {_plain(choice): choice for choice in choices}
    if said not in known and (preface := _PREFACE.match(said)):
        said = said[preface.end() :].strip(_DRESSING)
    if said not in known and (sentence := _RESTATED.fullmatch(said)):
        said = sentence[1] or sentence[2]
    return known.get(said) or (Cause.REFUSED if _REFUSAL.search(said) else Cause.UNCLEAR)


def without_thinking(text: str) -> str:
    said = _THINKING_ENDS.split(text)[-1].strip()
    if _THINKING_BEGINS.match(said):
        return ""
    return fenced[1] if (fenced := _FENCE.fullmatch(said)) else said


def in_json(said: str) -> str | None:
    """The answer of a JSON object that has nothing else. Another key could hold a refusal."""
    try:
        pairs = json.loads(said, object_pairs_hook=tuple, parse_int=str)
    except (ValueError, RecursionError):
        return None
    match pairs:
        case tuple([("answer", str(answer))]):
            return answer
    return None


def _plain(text: str) -> str:
    words = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return re.sub("(?<=\\w)[_\u2010-\u2015-]+(?=\\w)|\\s+", " ", words).strip(_DRESSING)
