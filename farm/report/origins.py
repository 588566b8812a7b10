"""What a reader must know of steps that were imported, or that were read from an export."""

from collections.abc import Iterator

from farm.analysis.findings import Findings
from farm.analysis.words import names


def of_import(findings: Findings) -> Iterator[str]:
    study = findings.study
    if study.imported is None:
        return
    if len(study.arms) > 1:
        yield (
            "These steps were imported: feedaudit did not randomise the accounts to arms, and no "
            "analysis was declared. Unless whoever collected them randomised within each lab, "
            "group and wave, the p-values do not hold and a difference shows no cause."
        )
    else:
        yield "These steps were imported from another tool, and no analysis was declared."
    yield from study.imported.notes
    if findings.question.rescored:
        yield f"The items were scored for '{findings.question.topic}'. The import is unchanged."


def one_account_an_arm(findings: Findings, pair: str, blocks: int) -> Iterator[str]:
    """A campaign treats an arm alike in every lab. Another tool's scenarios may each differ."""
    study = findings.study
    if study.campaign is not None:
        return
    sources = study.imported.sources if study.imported else []
    column = next((source.columns["lab"] for source in sources if "lab" in source.columns), "lab")
    labs = sorted({feed.lab for feed in study.feeds})
    each = f"{column} ({names(labs)})" if len(labs) == blocks else "lab, group and wave"
    yield (
        f"Each {each} has at most one account an arm of {pair}, so none can show an effect by "
        "itself: chance alone often doubles one account's rate. Pooled, they describe one "
        "treatment only if it was the same in all."
    )


def of_export(findings: Findings) -> Iterator[str]:
    """Every reason for which a figure could differ from the run's own."""
    study, exported = findings.study, findings.study.exported
    if exported is None:
        return
    if exported.selection:
        yield f"This export holds only {exported.selection}, so not all figures are its run's."
    if exported.labs:
        yield "Every figure is for those labs alone. They were chosen afterwards: exploratory."
    if exported.arms:
        yield (
            "Adjusted p-values, the footprint and the classifier's error rates cover only those "
            "arms. They were chosen afterwards: exploratory."
        )
    if exported.phases:
        yield (
            "Measures that need another phase are missing, so fewer enter the adjusted p-values "
            "of the rest. Counts of steps, and the footprint, cover only these phases."
        )
    if findings.question.rescored and not exported.identities:
        yield (
            "The scored text has pseudonyms for mentions, links and sounds, so a few scores may "
            "differ from those that the run's own text would get."
        )
    if study.simulated and study.campaign and findings.question.topic:
        yield "An export has no virtual lab's ledger, so no ratio by the catalogue's categories."
