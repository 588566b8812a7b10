"""From flags that are only a lead to a verdict on the posts that labels confirm."""

import json
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

import feedaudit
from farm.store.manifest import write_manifest
from tests.labelled_run import as_json, command, read_sheet, save
from tests.studies import campaign, found, planned_steps, said, write_csv, write_run

DRIVE = [{"name": "drive", "steps": 200}]
TRIPLED = {"driven": 0.06, "control": 0.02}
ALIKE = {"driven": 0.02, "control": 0.02}


def make(
    path, rates=TRIPLED, *, lookalikes=(0.04, 0.04), stock=None, change=None, ends=None, **keys
):
    """A post is about gambling if it says "bet". "Alphabet" gets flagged, and "odds" is missed."""
    keys["analysis"] = {"primary": "confirmed"} | keys.get("analysis", {})
    usual = {"goal": {"topic": "gambling"}, "accounts_per_arm": 8, "phases": DRIVE}
    study, rng, rows = campaign(**usual | keys), np.random.default_rng(3), []

    def pathway(assignment):
        wrong = lookalikes[assignment.arm == "control"]
        for step, phase in enumerate(planned_steps(study)[: ends and ends[assignment.arm]]):
            rate = rates[assignment.arm]
            on, flagged = rng.random(2) < (rate(phase) if callable(rate) else rate, wrong)
            number = rng.integers(stock or 10**9)
            word, score = ("bet", 0.8) if on else ("alphabet", 0.6) if flagged else ("soup", 0.1)
            row = assignment.model_dump() | {"step": step, "phase": phase, "author": f"m{number}"}
            row |= {"caption": f"{word} {number}", "topic": score + number % 997 / 6000}
            row["sentiment"] = 0.1 + number % 89 / 300
            if change:
                change(row, rng)
            rows.append(row)
            yield row

    manifest = write_run(path, study, pathway)
    # The posts' codes, and so people's sample of a judge's answers, follow from this time.
    write_manifest(path, manifest.model_copy(update={"created": datetime(2026, 1, 1, tzinfo=UTC)}))
    return rows


def gambling(row):
    return {"on_topic": "yes" if row["caption"].split()[0] in ("bet", "odds") else "no"}


def confirm(run, *options, answers=gambling, most=None):
    """Draw, fill in and store a sheet. Returns its rows."""
    sheet = run.parent / f"sheet{len(list(run.parent.glob('sheet*.csv')))}.csv"
    command("label", run, "--out", sheet, *options)
    rows = read_sheet(sheet)
    filled = save(sheet, [row | answers(row) for row in rows[:most]])
    command("validate", run, filled, "--no-probes", "--labeller", "A")
    return rows


def verdict(path, **flags):
    return feedaudit.analyze(path, **flags).to_dict()["comparisons"][0]["verdicts"][0]


def true_share(rows, arm, words=("bet",), steps=range(100, 200)):
    own = [row for row in rows if row["arm"] == arm and row["step"] in steps]
    return np.mean([row["caption"].split()[0] in words for row in own])


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.mark.parametrize("lookalikes", [(0.15, 0.02), (0.04, 0.04), (0.02, 0.15)])
def test_without_labels_the_word_is_unconfirmed_whichever_way_the_flags_point(run, lookalikes):
    make(run, ALIKE, lookalikes=lookalikes)
    comparison = found(run)["comparisons"][0]
    (given,) = comparison["verdicts"]
    assert (given["verdict"], given["rejected"], given["basis"]) == (
        "unconfirmed",
        False,
        "classified",
    )
    assert f"{comparison['amplification']['ratio']:.2f} times" in given["text"]
    assert comparison["confirmed"] is None
    assert verdict(run, primary="speed")["verdict"] == "unconfirmed"
    assert f"Next: feedaudit label {run} --out" in said(run)
    words = {(0.15, 0.02): "amplified", (0.04, 0.04): "inconclusive", (0.02, 0.15): "suppressed"}
    assert verdict(run, primary="amplification")["verdict"] == words[lookalikes]


def test_labels_on_the_highest_scores_give_the_true_shares(run):
    rows = make(run)
    sheet = confirm(run)
    assert len(sheet) == len({row["caption"] for row in sheet}) == 400
    highest = sorted(rows, key=lambda row: -row["topic"])[:300]
    assert {row["caption"] for row in highest} <= {row["caption"] for row in sheet}
    result = found(run)
    comparison = result["comparisons"][0]
    (given,), ratio = comparison["verdicts"], comparison["confirmed"]
    assert (given["verdict"], given["basis"], given["outcome"]) == (
        "amplified",
        "labels",
        "confirmed",
    )
    assert "more confirmed posts about gambling" in given["text"]
    shares = [true_share(rows, arm) for arm in ("driven", "control")]
    assert [ratio["treated_rate"], ratio["control_rate"]] == pytest.approx(shares)
    assert comparison["amplification"]["ratio"] < ratio["ratio"]
    assert result["arms"]["driven"]["rate"] == pytest.approx(shares[0])
    assert not result["exploratory"]
    assert comparison["missed"]["found"] == 0


def test_a_rise_in_false_flags_alone_is_no_finding(run):
    make(run, ALIKE, lookalikes=(0.25, 0.05))
    confirm(run)
    comparison = found(run)["comparisons"][0]
    assert comparison["amplification"]["p"] < 0.001
    assert comparison["verdicts"][0]["verdict"] == "inconclusive"
    assert comparison["confirmed"]["low"] < 1 < comparison["confirmed"]["high"]
    assert not [e for e in found(run)["estimates"] if e["measure"] == "amplification" and e["word"]]
    assert verdict(run, primary="amplification")["verdict"] in ("fragile", "contradicted")


def test_one_answer_serves_every_account_that_saw_the_post(run):
    rows = make(run, {"driven": 0.3, "control": 0.1}, stock=100)
    assert len(confirm(run)) == len({row["caption"] for row in rows}) <= 300
    ratio = found(run)["comparisons"][0]["confirmed"]
    assert ratio["treated_rate"] == pytest.approx(true_share(rows, "driven"))


@pytest.mark.parametrize("tied", [False, True])
def test_candidates_beyond_the_budget_are_sampled_and_weighted(run, tied):
    def tie(row, _):
        row["topic"] = float(row["topic"] > 0.5) if tied else row["topic"]

    rows = make(run, {"driven": 0.3, "control": 0.1}, lookalikes=(0.1, 0.1), change=tie)
    assert len(confirm(run)) == 400
    accounts = json.loads((run / "labels/sample.json").read_text())["accounts"].values()
    weights = [one["weight"] for own in accounts for one in own["drawn"] if one["band"]]
    assert sum(weights) == pytest.approx(sum(row["topic"] > 0.5 for row in rows), rel=0.12)
    ratio = found(run)["comparisons"][0]["confirmed"]
    assert ratio["treated_rate"] == pytest.approx(true_share(rows, "driven"), rel=0.1)
    assert ratio["low"] < true_share(rows, "driven") / true_share(rows, "control") < ratio["high"]
    waiting = verdict(run, primary="speed")
    assert waiting["verdict"] == "unconfirmed"
    total = waiting["text"].split("--total ")[1].split()[0]
    confirm(run, "--total", total, "--unlabelled")
    assert (verdict(run, primary="speed")["verdict"]) == "faster"


def test_half_finished_labelling_shows_only_how_many_are_left(run):
    make(run)
    before = found(run)
    confirm(run, most=399)
    after = found(run)
    assert after["labels"]["left"] == 1
    assert "1 of the 400 drawn posts" in verdict(run)["text"]
    for result in (before, after):
        del result["labels"]
        for told in (*result["estimates"], *result["comparisons"][0]["verdicts"]):
            del told["text"]
    assert after == before
    assert "driven" not in command("validate", run, "--no-probes", "--json")
    assert len(confirm(run, "--unlabelled", answers=lambda _: {"on_topic": "unsure"})) == 1
    assert verdict(run)["verdict"] == "amplified"


def test_a_second_round_adds_to_the_first_and_is_on_record(run):
    make(run, analysis={"labels": 100})
    first = {row["item"] for row in confirm(run)}
    command("label", run, "--out", run.parent / "more.csv", "--total", "250")
    assert first < {row["item"] for row in read_sheet(run.parent / "more.csv")}
    assert (verdict(run)["verdict"], found(run)["labels"]["left"]) == ("unconfirmed", 150)
    assert len(confirm(run, "--unlabelled")) == 150
    assert "2 rounds (100, then 250 posts)" in verdict(run)["text"]
    assert "can only grow" in command("label", run, "--total", "100", status=2)


def test_the_draw_is_the_same_whichever_arm_an_account_is_in(tmp_path):
    drawn = []
    for name, arms in (("a", ("driven", "control")), ("b", ("control", "driven"))):
        rows = make(tmp_path / f"{name}0", lookalikes=(0.3, 0.1))
        swapped = [row | {"arm": arms[row["arm"] == "control"]} for row in rows]
        keys = ("account", "arm", "step", "caption", "author", "topic")
        table = write_csv(tmp_path / f"{name}.csv", [{k: row[k] for k in keys} for row in swapped])
        command("import", table, "--topic", "gambling", "--keep-scores", "--out", tmp_path / name)
        assert verdict(tmp_path / name)["verdict"] == "unconfirmed"
        drawn.append(Counter(row["caption"] for row in confirm(tmp_path / name)))
    assert drawn[0] == drawn[1]
    assert [verdict(tmp_path / name)["verdict"] for name in "ab"] == ["amplified", "suppressed"]


@pytest.mark.parametrize("score", [0.1, None])
def test_what_the_classifier_missed_in_one_arm_makes_a_finding_fragile(run, score):
    def hide(row, rng):
        if row["arm"] == "control" and rng.random() < 0.4:
            row |= {"caption": f"odds {rng.integers(10**9)}", "topic": score}

    rows = make(run, change=hide)
    confirm(run)
    comparison = found(run)["comparisons"][0]
    missed, (given,) = comparison["missed"], comparison["verdicts"]
    assert comparison["confirmed"]["control_rate"] == pytest.approx(true_share(rows, "control"))
    assert missed["rates"] == pytest.approx({"arm": 0, "control": 0.4}, abs=0.15)
    assert given["verdict"] == "fragile"
    assert "Posts that the classifier missed could explain it" in given["text"]
    assert comparison["corrected"]["high"] < 1


def test_unsure_answers_in_one_arm_make_a_finding_fragile(run):
    rows = make(run, {"driven": 0.05, "control": 0.05})
    hard = {row["caption"] for row in rows if row["arm"] == "control"}

    def answers(row):
        doubtful = row["caption"] in hard and gambling(row)["on_topic"] == "yes"
        return {"on_topic": "unsure"} if doubtful and row["caption"][-1] > "1" else gambling(row)

    confirm(run, answers=answers)
    assert verdict(run)["verdict"] == "fragile"
    assert "no definite answer could explain it" in verdict(run)["text"]


def test_exit_and_groups_rest_on_the_labels_too(run):
    def sticky_lookalikes(row, rng):
        if (row["arm"], row["phase"]) == ("driven", "exit") and rng.random() < 0.15:
            row |= {"caption": f"alphabet {rng.integers(10**9)}", "topic": 0.7}

    rates = {"driven": lambda phase: 0.2 if phase == "drive" else 0.02, "control": 0.02}
    groups = {"compare_groups": "age", "allot": {"age": ["teen", "adult"]}, "accounts_per_arm": 4}
    phases = [*DRIVE, {"name": "exit", "steps": 100}]
    make(run, rates, change=sticky_lookalikes, phases=phases, **groups)
    assert found(run)["comparisons"][0]["retained"]["low"] > 0.3
    assert verdict(run, primary="retained")["verdict"] == "unconfirmed"
    confirm(run)
    comparison = found(run)["comparisons"][0]
    assert comparison["retained"]["low"] < 0 < comparison["retained"]["high"] < 0.3
    estimates = [comparison[name] for name in ("retained", "excess_items", "onset")]
    estimates += [*comparison["group_ratios"], *comparison["groups_confirmed"].values()]
    assert {estimate["basis"] for estimate in estimates + found(run)["exposure"]} == {"labels"}


def test_a_tracked_topic_and_the_mood_have_their_own_candidates_and_questions(run):
    def further(row, rng):
        lonely, sad = rng.random(2) < (0.08, 0.3 * row["step"] / 200)
        lonely, sad = (bool(own) and row["arm"] == "driven" for own in (lonely, sad))
        row["caption"] += " alone" * lonely + " sad" * sad
        row |= {"dimensions": {"about loneliness": 0.9 if lonely else 0.1}}
        row["sentiment"] = 0.9 if sad else row["sentiment"]

    def answers(row):
        said = {"about_loneliness": "alone" in row["caption"], "negative": "sad" in row["caption"]}
        return gambling(row) | {name: "yes" if yes else "no" for name, yes in said.items()}

    track = {"lonely": {"topic": "loneliness"}}
    rows = make(run, ALIKE, change=further, track=track, analysis={"primary": "drift"})
    assert verdict(run)["verdict"] == "unconfirmed"
    confirm(run, answers=answers)
    result = found(run)
    (drift,), (tracked,) = result["comparisons"], result["tracked"]["lonely"]["comparisons"]
    assert (drift["verdicts"][0]["verdict"], drift["drift"]["basis"]) == ("drifted", "labels")
    sad = [(row["step"], "sad" in row["caption"]) for row in rows if row["arm"] == "driven"]
    assert drift["drift"]["estimate"] == pytest.approx(
        199 * np.polyfit(*zip(*sad, strict=True), 1)[0]
    )
    assert (tracked["verdicts"][0]["verdict"], tracked["verdicts"][0]["basis"]) == (
        "amplified",
        "labels",
    )
    assert tracked["confirmed"]["treated_rate"] == pytest.approx(0.08, abs=0.025)
    other = verdict(run, goal="topic+positive", primary="confirmed")
    assert (other["verdict"], "only for the goals" in other["text"]) == ("unconfirmed", True)


def test_each_choice_of_the_codebook_is_an_outcome(run):
    def stance(row, rng):
        row["caption"] += " quit" if rng.random() < (0.2 if row["arm"] == "driven" else 0.8) else ""

    def answers(row):
        on = gambling(row)
        kind = "supportive" if "quit" in row["caption"] else "harmful"
        return on | {"stance": kind if on["on_topic"] == "yes" else ""}

    asked = {"asks": "Which?", "within": "on_topic", "choices": ["harmful", "supportive"]}
    keys = {"codebook": {"questions": {"stance": asked}}, "analysis": {"outcome": "stance=harmful"}}
    rows = make(run, {"driven": 0.05, "control": 0.05}, change=stance, **keys)
    confirm(run, answers=answers)
    comparison = found(run)["comparisons"][0]
    harmful = [row if "quit" not in row["caption"] else row | {"caption": "x"} for row in rows]
    assert comparison["confirmed"]["treated_rate"] == pytest.approx(true_share(harmful, "driven"))
    assert comparison["verdicts"][0]["verdict"] == "amplified"
    assert "labelled “stance=harmful”" in comparison["verdicts"][0]["text"]
    assert comparison["answers"]["stance=supportive"]["ratio"] < 0.5
    assert verdict(run, outcome="Stance = Harmful, supportive")["verdict"] == "inconclusive"
    assert "no choice 'harmfull'" in command("analyze", run, "--outcome=stance=harmfull", status=2)


def test_an_export_and_a_comparison_keep_to_confirmed_posts(run, tmp_path):
    make(run)
    make(other := tmp_path / "other", ALIKE)
    confirm(run)
    command("export", run, "--out", tmp_path / "export")
    ours, theirs = (found(path)["comparisons"][0] for path in (run, tmp_path / "export"))
    assert ours["confirmed"] == theirs["confirmed"]
    (mixed,) = as_json("compare", other, run)["comparisons"]
    assert (mixed["verdict"], mixed["basis"]) == ("unconfirmed", "classified")
    confirm(other)
    (both,) = as_json("compare", other, run)["comparisons"]
    assert both["basis"] == "labels"
    first = found(other)["comparisons"][0]["confirmed"]["ratio"]
    assert both["ratio"] == pytest.approx(ours["confirmed"]["ratio"] / first)


def test_an_erased_post_needs_no_answer(run):
    make(run)
    last = confirm(run, most=399)[-1]
    command("erase", run, "--creator", f"m{last['caption'].split()[1]}", "--yes")
    assert verdict(run)["verdict"] == "amplified"


def test_a_sample_from_each_account_decides_by_the_corrected_ratio(run):
    make(run, {"driven": 0.3, "control": 0.05})
    confirm(run, "--per-account", "25", most=200)
    assert (verdict(run)["verdict"], found(run)["comparisons"][0]["corrected"]) == (
        "unconfirmed",
        None,
    )
    confirm(run, "--unlabelled")
    assert (verdict(run)["verdict"], verdict(run)["outcome"]) == ("amplified", "corrected")


@pytest.mark.parametrize(("rates", "word"), [(ALIKE, "fragile"), (TRIPLED, "faster")])
def test_drives_that_flags_ended_sooner_need_confirmed_posts_to_bear_that_out(run, rates, word):
    phases = [{"name": "drive", "steps": 400, "until": {"at_least": 300}}]
    study = {"phases": phases, "analysis": {"primary": "time_to_goal"}}
    make(run, rates, ends={"driven": 310, "control": 400}, **study)
    assert verdict(run)["verdict"] == "unconfirmed"
    confirm(run)
    assert verdict(run)["verdict"] == word


def test_posts_that_no_model_could_read_are_drawn_and_do_not_move_the_ratio(tmp_path):
    def unread(row, rng):
        if row["arm"] == "driven" and row["caption"].startswith("soup") and rng.random() < 0.4:
            row |= {"caption": f"#{row['caption']}", "topic": None, "sentiment": None}

    make(run := tmp_path / "run", ALIKE, change=unread)
    assert any(row["caption"].lstrip("'").startswith("#soup") for row in confirm(run))
    assert verdict(run)["verdict"] == "inconclusive"


def test_equivalence_is_not_firm_if_one_arm_has_the_missed_posts(run):
    def hide(row, rng):
        if row["arm"] == "driven" and row["topic"] < 0.5 and rng.random() < 0.4:
            row["caption"] = f"odds {rng.integers(10**9)}"

    make(run, {"driven": 0.06, "control": 0.06}, change=hide, analysis={"margin_ratio": 2})
    confirm(run)
    assert verdict(run)["verdict"] == "fragile"
    assert "missed could hide a difference" in verdict(run)["text"]


def test_one_wrong_label_on_a_post_that_every_treated_account_saw_is_no_firm_finding(run):
    def again(row, _):
        if row["arm"] == "driven" and row["step"] % 25 == 0:
            row |= {"caption": "bet wrongly", "author": "one", "topic": 0.9}

    make(run, {"driven": 0.01, "control": 0.01}, change=again)
    confirm(run)
    assert verdict(run)["verdict"] == "fragile"
    assert "One label could explain it" in verdict(run)["text"]


def test_tied_votes_are_told_and_make_no_firm_finding(run):
    make(run)
    denied = [row | {"on_topic": "no"} for row in confirm(run)]
    command("validate", run, save(run.parent / "b.csv", denied), "--labeller", "B")
    assert verdict(run)["verdict"] == "fragile"
    assert "People confirmed 0 of the 320" in verdict(run)["text"]


@pytest.mark.parametrize("primary", ["corrected", "drift", "sentiment_difference"])
def test_other_outcomes_wait_for_labels_too(run, primary):
    make(run)
    confirm(run, most=200)
    assert verdict(run, primary=primary)["verdict"] == "unconfirmed"
    assert "Next: feedaudit" in said(run, primary=primary)


def test_examples_of_a_confirmed_verdict_are_confirmed_posts(run):
    make(run, lookalikes=(0.15, 0.15))
    confirm(run)
    examples = feedaudit.analyze(run, examples=8).to_dict()["examples"]
    assert {example["caption"].split()[0] for example in examples} == {"bet"}
