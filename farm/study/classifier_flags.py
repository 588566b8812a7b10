"""The classifier that a command's options ask for."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from farm.errors import InputError, shorten
from farm.inputs.form import FormError
from farm.study.campaign import Campaign, read_campaign
from farm.study.classifier import Classifier
from farm.study.goals import Goal


def choose_classifier(
    topic: str | None,
    declared: Campaign | Path | None,
    flags: dict[str, str | None],
    dimensions: list[str],
) -> tuple[str | None, Classifier]:
    """The campaign's topic and classifier, if there is one, with the flags laid over them."""
    try:
        topic = None if topic is None else Goal(topic=topic).topic
        settings: dict[str, Any] = {}
        if declared:
            campaign = read_campaign(declared) if isinstance(declared, Path) else declared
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
        classifier = Classifier.model_validate(settings, context={"folder": Path.cwd()})
        topic = topic or (classifier.detector.topic if classifier.detector else None)
        classifier.check_goal(topic, sentiment=False)
        return topic, classifier
    except FormError as error:
        raise InputError(f"--{error.place[-1]}: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        reason = first.get("ctx", {}).get("error") or f"{first['msg']}."
        key = str([*first["loc"], *getattr(reason, "place", ()), "recipe"][0])
        raise InputError(f"--{key.replace('_', '-').removesuffix('s')}: {reason}") from error
