"""What a judge's answers say by themselves. They never decide."""

from collections.abc import Iterator

import numpy as np

from farm.audit.analysis import fragility
from farm.audit.analysis.accounts import count
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, Rates, shares
from farm.audit.analysis.measure import Measure
from farm.audit.analysis.measures.confirmed import labelled_ratio


def _among_candidates(contrast: Contrast) -> Estimate[Rates] | None:
    judged = contrast.outcome.judged
    if judged is None or np.isnan(judged.posts(candidates=True)[0]).all():
        return None
    return labelled_ratio(contrast, judged)


def _among_all(contrast: Contrast) -> Estimate[Rates] | None:
    """If it has answered for most of the posts that are no candidates."""
    if (judged := contrast.outcome.judged) is None:
        return None
    others = judged.labels[~judged.draw.candidate]
    if 2 * np.isfinite(others).sum() <= len(others):
        return None
    return contrast.ratio(lambda account: count(account.counted(judged, judged.labels)))


def _sentences(ratio: Estimate[Rates], contrast: Contrast) -> Iterator[str]:
    judged = contrast.outcome.judged
    assert judged is not None
    yield shares(ratio, "By the judge's answers alone, which are model-labelled, the share")
    labels, _ = judged.posts(candidates=True)
    unanswered = contrast.gather(fragility.labelled_share(judged, judged.unsure))
    if unanswered and (posts := np.isnan(labels).sum()):
        treated, control = unanswered[1].means(np.array(unanswered[0]))
        yield (
            f"It gave no answer for {posts:,} of the {len(labels):,} candidates, which could add "
            f"up to {treated:.1%} in “{contrast.arm}” and {control:.1%} in “{contrast.control}”."
        )
    yield from (JUDGED_ALL.figures(own, contrast) for own in JUDGED_ALL.of(contrast))


JUDGED: Measure[Rates] = Measure(
    name="judged",
    title="the judge's answers alone",
    compute=_among_candidates,
    figures=lambda ratio, contrast: " ".join(_sentences(ratio, contrast)),
    basis="model-labelled",
    scopes=("own", "tracked"),
    check=True,
    prominence="appendix",
)
JUDGED_ALL: Measure[Rates] = Measure(
    name="judged_all",
    title="the judge's answers alone, for all posts",
    compute=_among_all,
    figures=lambda ratio, _: shares(ratio, "Among all posts that the judge answered, the share"),
    basis="model-labelled",
    scopes=("own", "tracked"),
    check=True,
    prominence="appendix",
)
