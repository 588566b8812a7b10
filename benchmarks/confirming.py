"""What 400 labels find of a rare topic, beside flags and beside a label for every post.

    python -m benchmarks.confirming POSTS [--topics games,food] [--mode fast] [--studies N]

POSTS has real posts: `caption`, and the `category` that counts as the truth. The captions are
scored as a phone shows them. Each study serves them to 8 + 8 accounts of 400 posts, whose rates
vary as real ones do. The topic is 0.5% of a control's feed, and three times that of a treated one.
No post counts as served twice, so a label never serves two accounts, as it would in a real audit.
The judge is simulated, and right on 90% of each class.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.accuracy import on_a_phone, sample
from benchmarks.simulated_study import by_arm, simulate
from classifiers.senses import Post
from farm.audit.scoring.models import score_texts
from farm.base.inputs.table import read_table
from farm.config.classifier import Classifier

STEPS, SPREAD = 400, 0.45
JUDGE = "judge and 100 labels"
WAYS = {"as flagged": False, "400 labels": True, JUDGE: True, "all labelled": 16 * STEPS}


def studies(scores, truth, count, direction):
    """For each way, each study's ratio, whether it was found, and whether its interval held 3."""
    results = {way: [] for way in WAYS}
    for seed in range(count):
        rng = np.random.default_rng(seed)
        study = simulate(rng, 0.005, phases={"drive": STEPS})
        # In real feeds, a post says nothing of the next one.
        rates = by_arm(0.015, 0.005) * rng.gamma(SPREAD**-2, SPREAD**2, (16, 1))
        study.truth = rng.random(study.truth.shape) < rates
        served = (rng.choice(scores[truth == on], study.truth.shape) for on in (True, False))
        study.topic = np.where(study.truth, *served)
        said = study.truth ^ (rng.random(study.truth.shape) < 0.1)
        for way, labelled in WAYS.items():
            flags = {"window": (0, STEPS - 1), "direction": direction}
            study.judged = said if way == JUDGE else None
            found = study.verdict(labelled=labelled, **flags).decision
            ratio = np.inf if found.value is None else found.value
            holds = (found.low or 0) <= 3 <= (found.high or np.inf)
            results[way].append((ratio, found.word == "amplified", holds))
    return {way: np.array(own).T for way, own in results.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("posts", type=Path)
    parser.add_argument("--topics", default="games,food,beauty,anime,music,sports")
    parser.add_argument("--mode", default="light")
    parser.add_argument("--others", type=int, default=1_500, help="off-topic posts to score")
    parser.add_argument("--studies", type=int, default=400)
    given = parser.parse_args()
    table = read_table(given.posts, required=["caption", "category"])
    rows = list(zip(table.texts("caption"), table.texts("category"), strict=True))
    classifier = Classifier(mode=given.mode, sentiment="none")
    print(f"{'':14}{'recall':>7}{'FPR':>6}", *(f"{way:>24}" for way in WAYS), " share of the power")
    for topic in given.topics.split(","):
        on = sample([text for text, category in rows if category == topic], 150, topic)
        off = sample([text for text, category in rows if category != topic], given.others, topic)
        posts = [Post(on_a_phone(caption)) for caption in on + off]
        scored = score_texts(posts, topic=topic, classifier=classifier)
        scores, truth = np.array([s.topic for s in scored], float), np.arange(len(posts)) < len(on)
        rates = f"{(scores[truth] > 0.5).mean():7.2f}{(scores[~truth] > 0.5).mean():6.1%}"
        for direction in ("up", "both"):
            results = studies(scores, truth, given.studies, direction)
            cells = (
                f"{found.mean():4.0%}, {np.median(ratios):.2f}, covers {holds.mean():.0%}".rjust(24)
                for ratios, found, holds in results.values()
            )
            share = results["400 labels"][1].mean() / results["all labelled"][1].mean()
            print(f"{topic:8}{direction:6}{rates}", *cells, f"{share:8.0%}", flush=True)
