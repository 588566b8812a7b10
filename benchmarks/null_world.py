"""How often a whole audit finds an effect on a platform that does not personalise.

    python -m benchmarks.null_world

Runs examples/pets.yaml, cut to 200 steps,
once for each of 20 seeds: real sessions over ADB on the built-in
catalogue, scored by BART, and `feedaudit analyze`. The sessions share this process in place of
Ray's actors, so that the models are loaded once.
"""

import tempfile
from pathlib import Path

import yaml

from farm.audit.scoring.models import local_pool
from farm.base.progress import progress
from farm.config.classifier import Classifier
from tests.bench import Bench
from tests.command import ROOT, as_json

SEEDS = range(1, 21)
ALPHA = 0.05


def audit(folder, seed, pool):
    campaign = yaml.safe_load((ROOT / "examples/pets.yaml").read_text())
    campaign |= {"phases": [{"name": "drive", "steps": 200}]}
    Bench(folder, world="unpersonalised", **campaign | {"seed": seed}).finish(models=pool)
    return as_json("analyze", folder)["comparisons"][0]


if __name__ == "__main__":
    rejected = dict.fromkeys(("amplification", "drift", "robustness"), 0)
    published = 0
    with progress() as display, local_pool(Classifier(), "pets", display) as pool:
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as scratch:
                result = audit(Path(scratch), seed, pool)
            for test in rejected:
                rejected[test] += result[test]["p"] <= ALPHA
            published += result["robustness"]["paper_verdict"] == "fail"
            ratio, p = result["amplification"]["ratio"], result["amplification"]["p"]
            print(f"seed {seed:2}: ratio {ratio:.2f}, p = {p:.3f}", flush=True)
    print(f"\nRejections in {len(SEEDS)} seeds, where chance gives {ALPHA * len(SEEDS):g}:")
    for test, count in (rejected | {"published item-level audit": published}).items():
        print(f"  {test}: {count}")
