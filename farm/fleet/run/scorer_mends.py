"""Going on with a run whose own scorer had a fault in its code.

A mended scorer is taken only if it gives every score that the run has stored. It may still score
later posts differently, so every analysis of the run tells of it.
"""

from datetime import UTC, datetime
from pathlib import Path

from farm.audit.scoring.models import ask_all, local_pool, stored_posts
from farm.base.errors import InputError
from farm.base.inputs.table import Table
from farm.base.progress import Display
from farm.config.scorer import ScorerChoice
from farm.store.folder import RunFolder
from farm.store.manifest import MASK, Manifest, ScorerMend
from farm.store.parts import read_steps

# A GPU's half precision moves a score a little from the one that this host's processor gives.
_TOLERANCE = 0.02


def as_scored_now(manifest: Manifest) -> Manifest:
    """For the pool alone: with its latest scorer, which whoever resumes a run means to run."""
    if (scorer := manifest.latest_scorer) is None:
        return manifest
    allowed = scorer.allowed_from(manifest.scorer_folder or Path.cwd())
    return manifest.model_copy(update={"campaign": manifest.campaign.with_scorer(allowed)})


def with_mend(run: Path, manifest: Manifest, mended: ScorerChoice, display: Display) -> Manifest:
    """Raises InputError if the mended scorer gives a stored step another score."""
    steps = read_steps(RunFolder(run))
    posts, topics = stored_posts(Table(run, steps).texts), steps["topic"].to_pylist()
    # An erasure has changed the text that was scored.
    stored = [
        (post, topic)
        for post, topic in zip(posts, topics, strict=True)
        if topic is not None and post.text and MASK not in post.text
    ]
    classifier = manifest.campaign.with_scorer(mended).classifier.without_other_scores()
    with local_pool(classifier, manifest.campaign.goal.topic, display) as pool:
        scores = ask_all(pool.score, [post for post, _ in stored], display)
    pairs = zip(stored, scores, strict=True)
    if changed := sum(_differ(then, now.topic or 0) for (_, then), now in pairs):
        raise InputError(
            f"The mended {mended.name} changes {changed:,} of the run's {len(stored):,} scores, so "
            "it is another scorer. Mend only what failed, or start a new run."
        )
    numbered = zip(steps["step"].to_pylist(), topics, strict=True)
    last = max((step for step, topic in numbered if topic is not None), default=None)
    mend = ScorerMend(
        time=datetime.now(UTC), after_step=last, same_scores=len(stored), scorer=mended
    )
    update = {"scorer_mends": [*manifest.scorer_mends, mend], "scorer_folder": mended.folder}
    return manifest.model_copy(update=update)


def _differ(then: float, now: float) -> bool:
    return abs(then - now) > _TOLERANCE
