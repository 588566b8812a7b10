"""The verdict's word, where the test alone would claim too much."""

import json

import numpy as np
import pytest

from farm.audit.analysis.declaration import declared_test, describe, read_declared, simulated_feed
from farm.audit.analysis.simulated_labels import Truth
from farm.base.errors import InputError
from farm.config.digest import study_digest
from farm.store.manifest import write_manifest
from tests.labelled_run import answered, as_json, command, confirmed_import, make_run, save
from tests.studies import campaign, first, found, said, write_csv, write_run

ON, OFF, AD, UNSCORED = {"topic": 1}, {"topic": 0}, {"kind": "ad"}, {"topic": ""}


def stretch(length, hits, *others, **cells):
    """Steps with evenly spaced hits. Each of `others` is an item and how often it comes."""
    rest = [item for item, times in others for _ in range(times)]
    rest += [OFF] * (length - hits - len(rest))
    places = set(np.linspace(0, length, hits, endpoint=False).astype(int))
    return [(ON if step in places else rest.pop()) | cells for step in range(length)]


@pytest.fixture
def table(tmp_path):
    """`pathway(treated, n)` gives the steps of account n of an arm."""

    def write(pathway, each=6):
        rows = [
            {"account": f"{arm}{n}", "arm": arm, "step": step, "kind": "", "topic": ""} | row
            for arm in ("driven", "control")
            for n in range(each)
            for step, row in enumerate(pathway(arm == "driven", n))
        ]
        return write_csv(tmp_path / "steps.csv", rows)

    return write


def verdict(path, **flags):
    return first(path, **flags)["verdicts"][0]


def test_without_labels_a_verdict_speaks_of_flagged_items(table):
    path = table(lambda treated, n: stretch(100, n + (25 if treated else 5)) * 2)
    given = verdict(path)
    assert (given["verdict"], given["basis"], given["rejected"]) == (
        "amplified",
        "classified",
        True,
    )
    assert "more items that the classifier flags" in given["text"]
    assert "6 of 6 accounts in “driven” were above the highest in “control”" in given["text"]
    assert "null hypothesis" in said(path) and "not to affect each other" in said(path)
    asked = verdict(path, primary="corrected")
    assert (asked["verdict"], asked["basis"]) == ("unconfirmed", "classified")
    assert "times as much" in asked["text"] and "feedaudit import" in asked["text"]


@pytest.mark.parametrize(
    ("item", "shares", "hits", "cause"),
    [
        (AD, (25, 2), (20, 20), "Ads could"),
        (UNSCORED, (25, 2), (20, 20), "Unscored posts could"),
        (UNSCORED, (2, 18), (22, 8), "Unscored posts could"),
        (AD, (25, 2), (40, 10), None),
        (UNSCORED, (25, 2), (40, 10), None),
        (UNSCORED, (20, 20), (12, 4), None),
    ],
)
def test_a_finding_is_fragile_if_uncounted_steps_could_explain_it(table, item, shares, hits, cause):
    def pathway(treated, n):
        return stretch(100, hits[not treated] + n % 2, (item, shares[not treated])) * 2

    given = verdict(table(pathway))
    assert given["p"] < 0.01
    assert (given["verdict"], given["rejected"]) == ("fragile" if cause else "amplified", not cause)
    assert [text[: len(cause)] for text in given["causes"]] == ([cause] if cause else [])
    assert all(text in given["text"] for text in given["causes"])


@pytest.mark.parametrize(("unread", "word"), [((40, 5), "fragile"), ((20, 20), "more negative")])
def test_a_mood_is_fragile_if_posts_with_no_sentiment_could_explain_it(table, unread, word):
    def pathway(treated, n):
        mood = OFF | {"sentiment": 0.2 + 0.05 * treated + n / 1000}
        missing = unread[not treated]
        return ([OFF | {"sentiment": ""}] * missing + [mood] * (100 - missing)) * 2

    estimates = found(table(pathway))["estimates"]
    assert [e["word"] for e in estimates if e["measure"] == "sentiment_difference"] == [word]


@pytest.mark.parametrize(("hits", "word"), [(12, "fragile"), (60, "amplified")])
def test_a_finding_is_fragile_if_a_lost_account_could_reverse_it(table, hits, word):
    def pathway(treated, n):
        return (stretch(100, n % 2 + (hits if treated else 4)) * 2)[: 200 if treated or n else 20]

    assert verdict(table(pathway))["verdict"] == word


def test_an_unfinished_run_is_interim(tmp_path):
    manifest = write_run(tmp_path, campaign(), lambda a: stretch(190, 9 + 50 * (a.arm == "driven")))
    write_manifest(tmp_path, manifest.model_copy(update={"state": "unfinished"}))
    given = verdict(tmp_path)
    assert (given["verdict"], given["rejected"], given["p"] < 0.05) == ("interim", False, True)


def label(run, *options, change=lambda rows: rows):
    command("label", run, "--out", run.parent / "sheet.csv", *options)
    rows = change(answered(run.parent / "sheet.csv"))
    command("validate", run, save(run.parent / "filled.csv", rows), "--stored-scores")


@pytest.mark.parametrize(("pets", "word"), [(20, "contradicted"), (9, "fragile"), (3, "amplified")])
def test_labels_must_bear_a_finding_out(tmp_path, pets, word):
    """One step in `pets` of the treated arm is on topic, and half of the others are mistaken."""

    def caption(row):
        treated, own = row["arm"] == "driven", int(row["account"][1:]) % 3
        pet = row["step"] % (pets if treated else 9 + own) == 1
        subject = "my dog" if pet else "a hotdog" if treated and row["step"] % 2 else "my lunch"
        row["caption"] = f"{subject} {row['caption'][-9:]}"

    make_run(tmp_path / "run", caption)
    label(tmp_path / "run", "--per-account", 80)
    assert verdict(tmp_path / "run")["verdict"] == word
    by_labels = verdict(tmp_path / "run", primary="corrected")
    assert by_labels["basis"] == "labels" and "flags" not in by_labels["text"]
    assert (by_labels["verdict"] == "amplified") == (word == "amplified")


def test_an_unsure_answer_drops_no_account(tmp_path):
    def one_flagged_item(row):
        if row["account"] == "a00":
            row["caption"] = "my dog, maybe" if row["step"] == 100 else f"lunch {row['step']}"

    def unsure(rows):
        assert sum("maybe" in row["caption"] for row in rows) == 1
        return [r | {"on_topic": "unsure"} if "maybe" in r["caption"] else r for r in rows]

    make_run(tmp_path / "run", one_flagged_item)
    label(tmp_path / "run", "--oversample", change=unsure)
    assert "leaves out" not in said(tmp_path / "run")
    assert first(tmp_path / "run")["corrected"]["smallest_p"] == pytest.approx(2 / 70)


def test_a_rehearsal_labels_a_sample_where_the_verdict_rests_on_labels(tmp_path):
    study = campaign(analysis={"primary": "corrected"})
    plan = write_run(tmp_path, study, lambda a: [OFF]).plan
    steps = {"phase": ["drive"] * 200, "post": [True] * 200, "sentiment": [np.nan] * 200}
    flagged = {a.account: np.arange(200) % (2 if a.arm == "driven" else 10) == 0 for a in plan}
    feeds = [simulated_feed(a, topic=flagged[a.account], **steps) for a in plan]
    flat = {account: np.arange(200) % 10 == 0 for account in flagged}
    truths = Truth(lambda goal: flagged), Truth(lambda goal: flat), None
    words = [declared_test(study, feeds, truth)[0].estimate.word for truth in truths]
    assert words == ["amplified", "inconclusive", "unconfirmed"]


def two_groups(teen, adult, *later):
    """Each group's treated and control hits in 100 steps; then each group's treated exit hits."""

    def pathway(treated, n):
        group, cells = int(n >= 6), {"group": "adult" if n >= 6 else "teen"}
        hits = (teen, adult)[group]
        steps = stretch(100, hits[not treated] + n % 3, phase="drive", **cells) * 2
        if later:
            left = later[group] if treated else hits[1]
            steps += stretch(100, left + n % 2, phase="exit", **cells)
        return steps

    return pathway


def test_groups_differ_only_if_no_false_positive_rate_could_explain_it(table):
    pathway = two_groups((6, 4), (39, 15))
    path = table(lambda treated, n: pathway(treated, n % 12), 24)
    (given,) = (row for row in found(path)["estimates"] if row["measure"] == "group_ratio")
    assert (given["word"], given["p_holm"] < 0.05) == ("fragile", True)
    assert "false-positive rate of 4.0%" in given["text"]
    assert verdict(path, primary="group_ratio")["verdict"] == "unconfirmed"
    # Here the labels find no false positive, which settles it.
    assert verdict(confirmed_import(path), primary="group_ratio")["verdict"] == "groups differ"
    path = confirmed_import(table(two_groups((40, 5), (10, 5)), 12))
    assert verdict(path, primary="group_ratio")["verdict"] == "groups differ"


@pytest.mark.parametrize(("hits", "word"), [(33, "fragile"), (45, "groups differ")])
def test_a_difference_of_groups_must_hold_for_each_step_at_its_adjusted_level(table, hits, word):
    """With 33, the ratio for each step has p = 0.02, which its family of tests raises past 0.05."""

    def pathway(treated, n):
        group = "teen" if n < 6 else "adult"
        own, ads = {"teen": (hits, 20), "adult": (20, 0)}[group] if treated else (10, 0)
        steps = stretch(100, own + n % 3, (AD, ads), group=group) * 2
        return [step | {"category": "pets" if step.get("topic") else "food"} for step in steps]

    estimates = found(table(pathway, 12), outcome="pets")["estimates"]
    (ratio,) = (row for row in estimates if row["measure"] == "group_ratio")
    assert ratio["word"] == word and ("Ads could" in ratio["text"]) == (word == "fragile")


def test_speed_and_exit_are_given_for_each_group_and_compared(table):
    result = first(table(two_groups((60, 5), (30, 5), 60, 5), 12))
    assert result["groups_speed"]["teen"]["arrived"] == {"arm": 6, "control": 0}
    assert result["groups_speed"]["adult"]["arrived"] == {"arm": 0, "control": 0}
    shares = {group: own["estimate"] for group, own in result["groups_retained"].items()}
    assert shares == pytest.approx({"teen": 1, "adult": 0}, abs=0.03)
    (speed,), (kept,) = result["group_speed_differences"], result["group_retained_differences"]
    assert speed["estimate"] < -180
    assert kept["estimate"] == pytest.approx(shares["teen"] - shares["adult"]) and kept["p"] < 0.01


def test_equivalence_needs_the_ratio(table):
    def scores(treated, n):
        steps = stretch(100, 1 + n % 2 if treated else int(n == 0)) * 2
        return [
            {"topic": 0.51 if row["topic"] else (i * 7 % 40 + n) / 100}
            for i, row in enumerate(steps)
        ]

    rare = first(table(scores), primary="robustness", margin=0.05)
    assert rare["amplification"]["ratio"] > 5 and rare["verdicts"][0]["verdict"] == "inconclusive"
    alike = table(lambda treated, n: stretch(200, 50 + n) * 2)
    assert verdict(alike, primary="robustness", margin=0.05)["verdict"] == "equivalent"
    words = [verdict(alike, margin_ratio=margin)["verdict"] for margin in (1.25, 1.02, None)]
    assert words == ["equivalent", "inconclusive", "inconclusive"]


def leaving(drive, *exit):
    """The treated hits in 100 steps of drive, and in each (steps, hits) of the exit phase."""

    def pathway(treated, n):
        steps = stretch(100, (drive if treated else 2) + n % 2, phase="drive") * 2
        for length, hits in exit:
            steps += stretch(length, hits if treated else length // 50, phase="exit")
        return steps

    return pathway


def test_a_small_gap_that_stays_is_retained_and_has_no_exit_time(table):
    result = first(table(leaving(6, (12, 0), (100, 6))))
    assert result["retained"]["estimate"] == pytest.approx(1)
    assert (result["exit_time"]["steps"], result["exit_time"]["censored"]) == (None, True)


def test_a_prefetched_batch_is_not_persistence(table):
    result = first(confirmed_import(table(leaving(50, (12, 6), (100, 2)))), primary="excess_items")
    assert result["verdicts"][0]["verdict"] == "inconclusive"
    assert result["retained"]["estimate"] == 0 and result["exit_time"]["steps"] < 25
    short = verdict(confirmed_import(table(leaving(50, (16, 8)))), primary="excess_items")
    assert short["verdict"] == "fragile" and "Prefetched" in short["text"]


def test_nothing_is_said_of_leaving_a_feed_that_was_never_entered(table):
    result = first(table(leaving(2, (100, 30))), primary="excess_items")
    assert (result["retained"], result["exit_time"]) == (None, None)
    assert "leaving cannot be measured" in result["verdicts"][0]["refusal"]


def test_a_fast_feed_meets_the_early_goal_in_items_and_minutes(table):
    def pathway(treated, n):
        steps = [OFF] * 12 + [ON if treated else OFF] * 108
        return [row | {"dwell_s": 30 if row["topic"] else 5} for row in steps]

    result = first(table(pathway))
    assert result["speed"]["means"] == {"arm": 20, "control": 120}
    assert result["speed"]["minutes"] == {"arm": 5, "control": None}
    assert result["time_to_goal"]["means"]["arm"] == 100


def test_an_uneven_table_keeps_the_most_evidence(table):
    path = table(
        lambda treated, n: stretch(300, 120 if treated else 30)[: 300 if n == 5 else 60 + n]
    )
    assert first(path)["accounts"] == {"arm": 6, "control": 6}
    assert "keeps the most evidence" in said(path)
    assert first(path, steps=300)["accounts"] == {"arm": 1, "control": 1}


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("2026-03-0{}T09:00:00", "48 hours apart"),
        (" 2026-03-0{} 09:00:00.5+01:00", "48 hours apart"),
        ("0{}/03/2026 09:00", "it was not checked"),
    ],
)
def test_arms_that_ran_days_apart_are_named_in_a_text_file(table, form, note):
    assert note in said(table(lambda t, n: stretch(20, 4, time=form.format(3 if t else 1))))


def test_a_declared_window_and_direction_decide(tmp_path):
    study = campaign(analysis={"window": [20, 99], "direction": "up"})

    def pathway(assignment):
        return [OFF] * 20 + stretch(80, 32 if assignment.arm == "driven" else 8) + [ON] * 100

    write_run(tmp_path, study, pathway)
    result = as_json("analyze", tmp_path)
    assert result["window"] == {"phase": "drive", "first": 20, "last": 99}
    ratio = result["comparisons"][0]["amplification"]
    assert (ratio["ratio"], ratio["p"]) == pytest.approx((4, 1 / 70))
    assert not result["exploratory"] and not found(tmp_path, window=(20, 99))["exploratory"]
    assert "steps 20 to 99 of the drive" in describe(study) and "one-sided" in describe(study)
    other = as_json("analyze", tmp_path, "--window", "100-199")
    assert other["exploratory"] and other["comparisons"][0]["amplification"]["ratio"] == 1
    assert verdict(tmp_path, direction="down")["verdict"] == "inconclusive"
    assert study_digest(study, []) != study_digest(campaign(), [])


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ({"window": [100, 200]}, "must end by step 199"),
        ({"window": [50, 20]}, "first step, then the last"),
        ({"window": "100-199"}, r"like \[100, 599\]"),
        ({"direction": "upward"}, "direction"),
        ({"margin_ratio": 0.8}, "margin.ratio.* 1"),
        ({"primary": "robustness", "direction": "up"}, "has no direction"),
    ],
)
def test_a_design_that_cannot_be_is_refused(tmp_path, table, analysis, message):
    keys = campaign().model_dump(mode="json", exclude_defaults=True) | {"analysis": analysis}
    (tmp_path / "c.yaml").write_text(json.dumps(keys))
    with pytest.raises(InputError, match=message):
        read_declared(tmp_path / "c.yaml")
    if analysis != {"window": "100-199"}:
        with pytest.raises(InputError, match=message):
            found(table(lambda treated, n: stretch(200, 20), 2), **analysis)
