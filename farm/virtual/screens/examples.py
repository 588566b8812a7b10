"""A text that a label would match, by which an app can be drawn from its profile."""

import functools
import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_BLANK = "\0"
_TRIED_CHARACTERS = "1a A._"


def example(label: re.Pattern[str], value: str = "") -> str | None:
    """It has `value` where the label leaves room for one. None if no text was found."""
    template = _template(label)
    for filling in (value, *_TRIED_CHARACTERS):
        if label.fullmatch(text := template.replace(_BLANK, filling).strip()) and text:
            return text
    return None


@functools.cache
def _template(label: re.Pattern[str]) -> str:
    return _written(_parser.parse(label.pattern), kept=False)


def _written(parts: Any, *, kept: bool) -> str:
    """Takes the first of any alternatives. What is optional is left out, unless it is `kept`."""
    text = ""
    for operation, argument in parts:
        match operation.name, argument:
            case "LITERAL", code:
                text += chr(code)
            case "IN", [(kind, code), *_] if kind.name == "LITERAL":
                text += chr(code)
            case "IN", [(kind, (lowest, _)), *_] if kind.name == "RANGE":
                text += chr(lowest)
            case "IN", [(_, category)] if str(category) == "CATEGORY_SPACE":
                text += " "
            case "IN" | "ANY" | "NOT_LITERAL", _:
                text += _BLANK
            case "BRANCH", (_, [first, *_]):
                text += _written(first, kept=kept)
            case "SUBPATTERN", (group, _, _, inner):
                text += _written(inner, kept=kept or group is not None)
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT", (least, _, inner):
                text += _written(inner, kept=kept) * max(least, int(kept))
    return text
