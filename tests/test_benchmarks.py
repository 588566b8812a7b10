"""Every script in benchmarks/ runs at a tiny size, so that none falls behind the code.

Small models stand in for large ones, and the virtual lab's posts for real data.
"""

import csv
import multiprocessing
import os
import re
import runpy
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, chdir, nullcontext, redirect_stdout
from functools import cache
from io import StringIO
from unittest.mock import patch

import numpy as np
import pytest

from classifiers import checkpoints
from classifiers.known import ANY_SIMILARITY, BART, ENGLISH_SIMILARITY
from farm.virtual import read_catalogue
from farm.virtual.pictures import picture_of
from tests.command import ROOT, SMALL_TEXT_MODEL
from tests.farm.device.phones.dumps import tiktok, tiktok_post, written

SOURCES = {path.stem: path.read_text() for path in sorted(ROOT.glob("benchmarks/*.py"))}
SCRIPTS = [name for name, source in SOURCES.items() if '__name__ == "__main__"' in source]
SMALLER = {BART: SMALL_TEXT_MODEL, ANY_SIMILARITY: ENGLISH_SIMILARITY}

# For each script: the arguments of each of its runs, and a pattern that the output must hold.
PLAIN = {
    "analysis_scale": {"--steps 4000 --accounts 20": r"4,000( +[\d.]+){5} +[23]\.\d\d"},
    "autolike": {"1 sad-pets": r"\| sad-pets \| [\d.]+ \| \d+% \| \d+% \|"},
    "bias_tests": {"2": r"0.25 sd apart \| 100.0%(?s:.*)A/A check"},
    "calibration": {"--studies 1 --real controls.csv": r"real accounts: pets +[\d.]+% of 1"},
    "dumps": {"dumps": r"^ +2 read (?s:.*) 0 unknown"},
    "erase": {"--steps 40 200 --accounts 2": r"200 steps: .* erased [12]\d steps, \d+ mentions"},
    "export_scale": {"csv --steps 800 --accounts 20 --text": r"800 steps(?s:.*)csv: 0\.\d+ GB"},
    "harsh_phone": {
        "steps --per-arm 3 --count 4 --look-s 0.5 --dump-s 0.05": r"24 steps for 24 items shown",
    },
    "import_scale": {"--accounts 40 --steps 5 --turns 1": r"400 +5( +[\d.]+ s \( *[\d.]+\)){3}"},
    "label_correction": {"2": r"\| 5%, no effect \|( [\d.]+%? \|){8}"},
    "phone_step": {"--steps 8 --rounds 1": r"feedaudit +\d (?s:.*)selectors +10 "},
    "policies": {"pets --sets 2 --steps 20 40": r"\| frozen \| [\d.]+ ± (?s:.*)frozen has"},
    "real_power": {
        "rehearsed --studies 1": r"default errors, 8 \+ 8: power \d+%",
        "designs controls.csv --studies 2": r"long: [\d.]+ accounts an arm",
    },
    "realism": {"controls.csv --fleets 2 --accounts 2": r"Spread, steps 100-199( +\d\.\d\d){5}"},
    "rehearsal": {
        "campaign.yaml --campaigns 2 --most-accounts 4 --accounts 1 --steps 5": (
            r"2 campaigns and all else: (?s:.*) 10 steps over ADB"
        )
    },
    "search": {"1 --only fresh.*with.s|teens$": r"with search \| 1 \|.*\n\| examples/teens \| 1 "},
    "steering": {
        "2 --accounts 1": r"\| 10%, 4.0% \|( [\d.]+ ± [\d.]+; [1-9]\d* \|){2}",
        "2 --accounts 1 --scored scored.csv": r"10%, real scores \|( [\d.]+ ± .*; \d+ \|){2}",
    },
    "whole_command": {"--version": r"[\d.]+ s, in 0\.\d\d GB"},
}
WITH_MODELS = {
    "accuracy": {
        "posts.csv --topics pets --others 8 --ways exact,light": r"light less exact: recall",
        "few.csv --calibrate": r"shift -?\d\.\d\d",
    },
    "confirming": {
        "posts.csv --topics pets --others 20 --studies 2": r"pets +both +(0\.[6-9]|1\.0)",
    },
    "detector": {"posts.csv --topics pets --others 8": r"detector: (0\.[5-9]|1\.0)"},
    "gpu": {"--tiny": r"packed: True(?s:.*)4 of 4 the same(?s:.*)largest cosine distance"},
    "languages": {
        "--table languages.csv --ways multilingual": r"negative(\n  .. +recall [\d.]+.*){3}",
    },
    "null_world": {"--seeds 1 --steps 20 --accounts 2": r"seed  1: (?s:.*)item-level audit: [01]"},
    "pictures": {"covers.csv": r"2 posts of 2 creators(?s:.*)both +recall 1\.00"},
    "pictures_in_a_run": {"covers.csv": r"[12] of 2 covers were shown; 0 gave no frame"},
    "scoring": {
        "posts.csv --captions 1 --ways paper,detector": r"pipeline's scores: .*e-0[5-9]",
    },
    "sentiment": {"moods.csv --ways three_way": r"three_way, whole: precision 100%"},
    "speech": {
        "clips.csv --model tiny --wordless 1": r"batched .* word errors(?s:.*)invented on 0 of 2",
    },
}
WITH_A_BROWSER = {
    "console": {"--phones 20 --seconds 1 --reloads 1": r"the console: [\d.]+% of a core"},
}
ON_RAY = {
    "actor_start": {"--phones 1": r"ours: +[\d.]+ core-seconds, [1-9]\d+ MB"},
    "collector": {"--sessions 4 --rounds 2": r"after 160 rows: [1-9]\d+ MB"},
    "thousand": {"--sessions 4 --labs 2 --steps 20 --look-s 0.1": r"p99 \d+ ms(?s:.*)dispatcher"},
}
# It kills the processes of its run, so it cannot share a Ray.
WITH_OWN_RAY = {
    "chaos": {"1 1 --no-pictures --no-small-disk": r"0 lost, 0 repeated\n0 rows differ"}
}
TINY = PLAIN | WITH_MODELS | WITH_A_BROWSER | ON_RAY | WITH_OWN_RAY


def cases(table):
    return pytest.mark.parametrize(
        ("name", "arguments", "pattern"),
        [
            pytest.param(name, arguments, pattern, id=f"{name}-{number}")
            for name, runs in table.items()
            for number, (arguments, pattern) in enumerate(runs.items())
        ],
    )


def run(name, arguments, folder):
    """What `python -m benchmarks.NAME` prints in that folder, without a new process's imports."""
    with (
        patch.object(sys, "argv", [name, *arguments.split()]),
        patch.dict(os.environ),
        chdir(folder),
        redirect_stdout(StringIO()) as output,
    ):
        try:
            runpy.run_path(str(ROOT / f"benchmarks/{name}.py"), run_name="__main__")
        except SystemExit as stop:
            assert not stop.code, output.getvalue()
    return output.getvalue()


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, posts = tmp_path_factory.mktemp("benchmarks"), read_catalogue()
    topical = [post for post in posts if post.category in ("pets", "food")]
    rows = [(post.caption, post.category, f"maker{n}") for n, post in enumerate(topical)]
    write(folder / "posts.csv", "caption category creator", rows)
    write(folder / "few.csv", "caption category", [(row[0], "other") for row in rows[:3]])
    rows = [(n, p.caption, p.category, int(p.category == "pets")) for n, p in enumerate(posts)]
    write(folder / "scored.csv", "item_id caption category topic", rows)

    moods = [[post for post in posts if post.mood == mood][:3] for mood in ("happy", "sad")]
    rows = [(post.caption, sad) for sad, own in enumerate(moods) for post in own]
    write(folder / "moods.csv", "caption negative", rows)

    with (ROOT / "benchmarks/data/languages.csv").open() as file:
        header, *rows = csv.reader(file)
    # Each language has 64 rows, of which the fourth and the sixth are a happy and a sad one.
    rows = [row for number, row in enumerate(rows) if number % 64 in (2, 3, 4, 5)]
    write(folder / "languages.csv", " ".join(header), rows)

    covers = [next(post for post in posts if post.category == topic) for topic in ("pets", "food")]
    for number, post in enumerate(covers):
        picture_of(post).reduce(4).save(folder / f"{number}.jpg")
    rows = [(p.caption, f"{n}.jpg", p.category, f"maker{n}") for n, p in enumerate(covers)]
    write(folder / "covers.csv", "caption picture topic creator", rows)

    with (ROOT / "farm/virtual/posts.csv").open() as file:
        clip = next(row for row in csv.DictReader(file) if row["media"].endswith("04.ogg"))
    rows = [(ROOT / "farm/virtual" / clip["media"], clip["speech"])]
    write(folder / "clips.csv", "media speech", rows)

    served = np.random.default_rng(0).choice(["pets", "food"], (4, 600), p=[0.2, 0.8])
    rows = [(account, step, "video", kind) for (account, step), kind in np.ndenumerate(served)]
    write(folder / "controls.csv", "account step kind category", rows)

    (folder / "dumps").mkdir()
    for caption in ("Bread", "Soup"):
        dump = written("tiktok", *tiktok(tiktok_post(caption=caption)))
        (folder / f"dumps/{caption}.xml").write_text(dump)

    (folder / "campaign.yaml").write_text(
        "{name: tiny, goal: {topic: pets}, accounts_per_arm: 4, phases: [{name: drive, steps: 20}],"
        " arms: {driven: {policy: qlearning}, control: {policy: control}}}"
    )
    return folder


@pytest.fixture(scope="module")
def small_models():
    """Each is loaded once for all the scripts."""
    from classifiers import nli, vision

    def smaller(name, fetch=checkpoints.fetch, **options):
        own = fetch(SMALLER.get(name, name), **options)
        return checkpoints.Checkpoint(name, own.revision, own.folder)

    loaders = {role: cache(kind) for role, kind in nli._KINDS.items()}
    entailment, small = loaders["text"], checkpoints.fetch(SMALL_TEXT_MODEL)
    loaders["text"] = lambda _, device: entailment(small, device)
    with (
        patch.object(checkpoints, "fetch", smaller),
        patch("farm.audit.scoring.models.fetch", smaller),
        patch.dict(nli._KINDS, loaders),
        patch.object(vision, "PictureModel", cache(vision.PictureModel)),
    ):
        yield


_shared = ExitStack()


def start_ray():
    from farm.fleet.cluster import start

    _shared.enter_context(start.embedded_ray())
    _shared.enter_context(patch.object(start, "embedded_ray", lambda *_: nullcontext()))


def stop_ray():
    _shared.close()


@pytest.fixture(scope="module")
def ray_driver():
    """One Ray for all the scripts, in a process that has not imported it too early."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as driver:
        driver.submit(start_ray).result()
        yield driver
        driver.submit(stop_ray).result()


def test_no_file_is_forgotten():
    assert sorted(TINY) == SCRIPTS
    imports = " ".join(re.findall(r"from benchmarks.*", "".join(SOURCES.values())))
    assert SOURCES.keys() - set(SCRIPTS) <= set(re.findall(r"\w+", imports))


@pytest.mark.slow
@cases(PLAIN)
def test_a_benchmark(name, arguments, pattern, inputs):
    assert re.search(pattern, output := run(name, arguments, inputs)), output


@pytest.mark.heavy
@cases(WITH_MODELS)
def test_a_benchmark_of_models(name, arguments, pattern, inputs, small_models):
    assert re.search(pattern, output := run(name, arguments, inputs)), output


@pytest.mark.heavy
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
@cases(WITH_A_BROWSER)
def test_a_benchmark_in_a_browser(name, arguments, pattern, inputs):
    assert re.search(pattern, output := run(name, arguments, inputs)), output


@pytest.mark.heavy
@cases(ON_RAY)
def test_a_benchmark_on_ray(name, arguments, pattern, inputs, ray_driver):
    output = ray_driver.submit(run, name, arguments, inputs).result()
    assert re.search(pattern, output), output


@pytest.mark.heavy
@cases(WITH_OWN_RAY)
def test_a_benchmark_of_a_whole_run(name, arguments, pattern, inputs):
    assert re.search(pattern, output := run(name, arguments, inputs)), output
