"""Why a verdict is still unconfirmed, and the command that leads on from there."""

import math
from dataclasses import dataclass

from farm.audit.analysis.contrast import Outcome
from farm.audit.labels.confirming import CANDIDATE_SHARE, NEGATIVE, sought_by
from farm.audit.labels.run_labels import RunLabels
from farm.config.declaration import MOOD_OUTCOMES


@dataclass(frozen=True)
class NextStep:
    """`command` has `{}` for the dataset, whose path belongs in no report.

    `total` is the number of posts to draw, if more are needed.
    """

    reason: str
    command: str
    total: int | None = None

    @property
    def sentences(self) -> str:
        return f"{self.reason} The next step is `{self.command.format('PATH')}`."


def next_step(outcome: Outcome) -> NextStep:
    dataset, question, labels = outcome.study.dataset, outcome.question, outcome.stored
    goal = NEGATIVE if question.primary in MOOD_OUTCOMES else question.goal_key
    topic = " ".join(
        filter(None, [goal[0] and "--topic TOPIC", goal[1] and f"--sentiment {goal[1]}"])
    )
    if dataset.manifest is None:
        then = "For a verdict about the flags themselves, give --primary amplification."
        if len(outcome.study.arms) == 1:
            then = "Import it, and then label its posts."
        return NextStep(
            f"Labels are stored with a run or an import, and this is only a table. {then}",
            f"feedaudit import {{}} {topic} --keep-scores --out FOLDER",
        )
    if not dataset.stated or goal not in sought_by(dataset.stated):
        return NextStep(
            "Posts are drawn for labelling only for the goals that the study stated. For this one, "
            f"export the steps, and import that table with {topic}.",
            "feedaudit export {} --text --format csv --out FOLDER",
        )
    if not dataset.selection.text:
        reason = "This export has no text to label, so label its run and export that again."
        return NextStep(reason, "feedaudit label RUN --out sheet.xlsx")
    if dataset.imported and not dataset.has_text:
        reason = "These logs have no text to label, so only the flags can have a verdict."
        return NextStep(reason, "feedaudit analyze {} --primary amplification")
    if not isinstance(labels, RunLabels):
        reason = "Most flags for a rare topic are wrong, so labels decide."
        return NextStep(reason, "feedaudit label {} --out sheet.xlsx")
    if labels.sample.total and labels.outgrown:
        reason = "The run has grown since its posts were drawn. All answers so far are kept."
        return NextStep(reason, "feedaudit label {} --unlabelled --out rest.xlsx")
    if labels.awaits_check:
        reason = (
            "A judge has errors of its own, so people must check a sample of its answers. If "
            "`feedaudit judge` was interrupted, finish that first."
        )
        return NextStep(reason, "feedaudit label {} --out sheet.xlsx")
    if left := len(labels.left):
        verb = "is" if left == 1 else "are"
        return NextStep(
            f"{left:,} of the {len(labels.sample.for_people):,} drawn posts {verb} left to label, "
            "and “unsure” is an answer too. Until `feedaudit validate` has stored them all, no "
            "result of the labels is shown.",
            "feedaudit label {} --unlabelled --out rest.xlsx",
        )
    if confirmed := outcome.confirmed:
        needed = math.ceil(confirmed.posts_flagged / CANDIDATE_SHARE / 100) * 100
        reason = "This outcome needs a label for every flagged post, and only a sample has one."
        drawn = labels.sample.total or 0
        total = drawn if confirmed.all_drawn else max(needed, drawn + 100)
    else:
        whose = "A model's" if labels.rests_on_a_model else "The stored"
        reason, total = f"{whose} labels cannot decide it.", dataset.stated.analysis.labels
    return NextStep(
        reason, f"feedaudit label {{}} --total {total} --unlabelled --out more.xlsx", total
    )
