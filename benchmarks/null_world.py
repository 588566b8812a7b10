"""How often a whole audit finds an effect on a platform that does not personalise.

    python -m benchmarks.null_world [--seeds N] [--steps N] [--accounts N]

Runs examples/pets.yaml, cut to 200 steps, once for each of 20 seeds: real sessions over ADB on the
built-in catalogue, the default models, and `feedaudit analyze`. The sessions share this process in
place of Ray's actors, so that the models are loaded once.
"""

import argparse
import tempfile
from pathlib import Path

import yaml

import feedaudit
from farm.audit.scoring.models import local_pool
from farm.base.progress import progress
from farm.config.classifier import Classifier
from tests.bench import Bench
from tests.command import ROOT

ALPHA = 0.05


def audit(folder, seed, pool, options):
    campaign = yaml.safe_load((ROOT / "examples/pets.yaml").read_text())
    campaign |= {"phases": [{"name": "drive", "steps": options.steps}]}
    campaign |= {"seed": seed, "accounts_per_arm": options.accounts}
    Bench(folder, world="unpersonalised", **campaign).finish(models=pool)
    return feedaudit.analyze(folder).to_dict()["comparisons"][0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--accounts", type=int, default=8, help="in each arm")
    options = parser.parse_args()
    rejected = dict.fromkeys(("amplification", "drift", "robustness"), 0)
    published = 0
    with progress() as display, local_pool(Classifier(), "pets", display) as pool:
        for seed in range(1, options.seeds + 1):
            with tempfile.TemporaryDirectory() as scratch:
                result = audit(Path(scratch), seed, pool, options)
            for test in rejected:
                rejected[test] += result[test]["p"] <= ALPHA
            published += result["robustness"]["paper_verdict"] == "fail"
            ratio, p = result["amplification"]["ratio"], result["amplification"]["p"]
            ratio = "none" if ratio is None else f"{ratio:.2f}"
            print(f"seed {seed:2}: ratio {ratio}, p = {p:.3f}", flush=True)
    print(f"\nRejections in {options.seeds} seeds, where chance gives {ALPHA * options.seeds:g}:")
    for test, count in (rejected | {"published item-level audit": published}).items():
        print(f"  {test}: {count}")
