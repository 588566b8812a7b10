"""The classifier that a command's options ask for."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from farm.errors import InputError, shorten
from farm.study.campaign import read_campaign
from farm.study.classifier import Classifier
from farm.study.goals import Goal


def choose_classifier(
    topic: str | None, file: Path | None, flags: dict[str, str | None], dimensions: list[str]
) -> tuple[str | None, Classifier]:
    """The campaign's topic and classifier, if there is one, with the flags laid over them."""
    try:
        topic = None if topic is None else Goal(topic=topic).topic
        settings: dict[str, Any] = {}
        if file:
            campaign = read_campaign(file)
            topic, base = topic or campaign.goal.topic, campaign.classifier
            base = base if topic == campaign.goal.topic else base.for_another_topic()
            settings = base.model_dump(exclude_unset=True)
        for entry in dimensions:
            name, equals, hypothesis = entry.partition("=")
            if not equals:
                raise InputError(
                    f"--dimension '{shorten(entry)}': write NAME=HYPOTHESIS, as in "
                    "'political=This text is about politics.'"
                )
            settings.setdefault("dimensions", {})[name.strip()] = hypothesis
        settings |= {name: value for name, value in flags.items() if value is not None}
        return topic, Classifier.model_validate(settings, context={"folder": Path.cwd()})
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0]) if first["loc"] else "recipe"
        reason = first.get("ctx", {}).get("error") or f"{first['msg']}."
        raise InputError(f"--{key.replace('_', '-').removesuffix('s')}: {reason}") from error
