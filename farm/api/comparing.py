"""`compare`."""

from pathlib import Path
from typing import Annotated

from farm.api.parameters import AnyPath, Help, StepRange
from farm.api.result import Result


def compare(
    a: Annotated[AnyPath, Help("The first audit: a run, an export or one table.")],
    b: Annotated[AnyPath, Help("The second audit. Its effect is divided by the first's.")],
    *,
    topic: Annotated[str | None, Help("Score both again for this topic.")] = None,
    goal: Annotated[
        str | None, Help("topic, negative, positive, topic+negative or topic+positive.")
    ] = None,
    threshold: Annotated[float | None, Help("The score that an on-goal item must pass.")] = None,
    control: Annotated[str | None, Help("The arm to compare the others with, in both.")] = None,
    window: Annotated[
        StepRange | None, Help("The drive's first and last step that count, like 100-599.")
    ] = None,
) -> Result:
    """Compare the effects in two audits, such as two months, apps or countries."""
    from farm.analysis.question import Overrides
    from farm.analysis.two_audits import compare_audits
    from farm.report.two_audits import as_json, sentences
    from farm.steps.study import read_study

    asked = Overrides(topic=topic, goal=goal, threshold=threshold, control=control, window=window)
    audits = compare_audits(read_study(Path(a)), read_study(Path(b)), asked)
    words = "; ".join(pair.word for pair in audits.pairs)
    return Result(f"{b} against {a}: {words}", as_json(audits), sentences(audits))
