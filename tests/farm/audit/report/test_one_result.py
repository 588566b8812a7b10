"""The terminal, the JSON, the report and the console tell one result."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lxml import html

import feedaudit
from farm.store.folder import RunFolder
from tests.farm.ui.console.harness import console
from tests.studies import campaign, seal_as_it_is, write_run

TRAITS = ("unfinished", "edited", "grouped", "partly scored", "own goal", "tracked", "exit", "lost")


def drawn_study(path, seed):
    """Study n has trait n, and each other trait by chance."""
    rng = np.random.default_rng(seed)
    has = {trait for trait in TRAITS if trait != "edited" and rng.random() < 0.25}
    has.add(TRAITS[seed % len(TRAITS)])
    keys = {"accounts_per_arm": int(rng.choice([1, 4, 5, 6], p=[0.1, 0.3, 0.3, 0.3]))}
    keys["phases"] = [{"name": "drive", "steps": 60}, {"name": "exit", "steps": 40}]
    keys["phases"] = keys["phases"][: 1 + ("exit" in has)]
    keys["arms"] = {"driven": {"policy": "threshold"}, "control": {"policy": "control"}}
    primaries = ["amplification", "amplification", "speed", "drift"]
    if "grouped" in has:
        keys |= {"compare_groups": "age", "allot": {"age": ["adult", "teen"]}}
        primaries.append("group_ratio")
    if "own goal" in has:
        keys["arms"]["driven"]["goal"] = {"topic": "food"}
    if "tracked" in has:
        keys["track"] = {"meals": {"topic": "food"}}
    keys["analysis"] = {"primary": str(rng.choice(primaries)), "margin_ratio": 3}
    effect = rng.choice([1, 1.5, 4])

    def pathway(assignment):
        treated = assignment.arm == "driven"
        rate = 0.15 * (effect if treated else 1)
        steps = sum(phase["steps"] for phase in keys["phases"])
        steps = 52 if "unfinished" in has else steps
        for step in range(20 if "lost" in has and assignment.account == "a01" else steps):
            scored = not ("partly scored" in has and rng.random() < (0.4 if treated else 0.1))
            topic, food = (float(rng.random() < rate) if scored else None for _ in range(2))
            yield {
                "phase": "drive" if step < 60 else "exit",
                "kind": "ad" if step % 7 == 6 else "video",
                "topic": topic,
                "sentiment": rng.random() if scored else None,
                "dimensions": [("about food", food)],
                "author": f"creator {rng.integers(40)}",
            }

    manifest, folder = write_run(path, campaign(**keys), pathway), RunFolder(path)
    state = "unfinished" if "unfinished" in has else "finished"
    folder.seal.unlink(missing_ok=True)
    seal_as_it_is(folder.path, manifest.model_copy(update={"state": state}))
    if "edited" in has:
        (part,) = folder.steps.iterdir()
        rows = pq.read_table(part)
        forged = pa.array([float(arm == "driven") for arm in rows["arm"].to_pylist()])
        pq.write_table(rows.set_column(rows.column_names.index("topic"), "topic", forged), part)
    return has


def plain(text):
    return " ".join(text.replace("`", "").split())


def words_of(element):
    return plain(" ".join(html.fromstring(html.tostring(element)).xpath("string()").split()))


def figures_in(text):
    """Every interval and p-value that a reader is given."""
    return set(re.findall(r"(?:95% CI \S+ to [^\s,)]+|95% limit [^\s,)]+|p = [^\s,)]+)", text))


@pytest.mark.parametrize("seed", range(len(TRAITS)))
@pytest.mark.slow
def test_all_four_places_give_the_same_word_caveats_and_figures(tmp_path, seed):
    has = drawn_study(run := tmp_path / "run", seed)
    result = feedaudit.analyze(run, details=True)
    facts = result.to_dict()
    with console(run, blind=False) as client:
        shown = words_of(client.page("/runs/run/results").find(".//main"))
        report = client.page("/runs/run/report")
    first_screen = words_of(report.get_element_by_id("findings"))
    places = [plain(str(result)), words_of(report.find(".//main")), shown]

    verdicts = [verdict for one in facts["comparisons"] for verdict in one["verdicts"]]
    assert verdicts
    for verdict in verdicts:
        heading = re.compile(rf"Verdict( \([^)]*\))?: {verdict['verdict']}\b")
        for place in (*places, first_screen):
            assert heading.search(place) and plain(verdict["text"]) in place
    told = [*facts["notes"], *(row["text"] for row in facts["estimates"])]
    for place in places:
        assert [text for text in told if plain(text) not in place] == []
        assert figures_in(place) == figures_in(" ".join(told))

    for row in facts["estimates"]:
        if row["measure"] == "amplification" and row["value"] is not None:
            interval = r"(95% CI|lower 95% limit|no interval can be given)"
            assert re.search(rf"{row['value']:.2f} times as much \({interval}", row["text"])
    words = {verdict["verdict"] for verdict in verdicts}
    if "edited" in has:
        assert (words, facts["estimates"], facts["accounts"], result.ok) == (
            {"none"},
            [],
            [],
            False,
        )
        assert all("integrity check failed" in place and "%" not in place for place in places)
        assert "afterwards" not in first_screen and not report.xpath("//figure")
    elif "unfinished" in has:
        assert words == {"interim"}
