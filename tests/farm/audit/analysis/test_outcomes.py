"""Given categories, named outcomes, contrasts of any two arms, and the rows that count."""

import numpy as np
import pandas as pd
import pytest

import feedaudit
from tests.farm.audit.analysis.test_confirmed import confirm, gambling, make, true_share
from tests.labelled_run import as_json, command

CATEGORIES = ["Pro Blue", "Anti Red", "Pro Red", "Anti Blue", "Neutral"]
SHARES = {
    "blue": [0.15, 0.1, 0.05, 0.08, 0.62],
    "red": [0.02, 0.03, 0.15, 0.25, 0.55],
    "neither": [0.01, 0.01, 0.02, 0.03, 0.93],
}
SIDES = ["Red=Pro Red,Anti Blue", "Blue=Pro Blue,Anti Red"]
RED, BLUE = ["Pro Red", "Anti Blue"], ["Pro Blue", "Anti Red"]


def logs(*, gaps=False, lengths=None, seed=0):
    rng, frames = np.random.default_rng(seed), []
    for arm, shares in SHARES.items():
        for number in range(6):
            rows = rng.integers(*(lengths or {}).get(arm, (150, 260)))
            steps = np.sort(rng.choice(1500, rows, replace=False)) if gaps else np.arange(rows)
            own = {"account": f"{arm}{number}", "arm": arm, "step": steps}
            frames.append(pd.DataFrame(own | {"category": rng.choice(CATEGORIES, rows, p=shares)}))
    return pd.concat(frames, ignore_index=True)


def share(table, arm, categories):
    own = table[table.arm == arm]
    return own.category.isin(categories).groupby(own.account).mean().mean()


def analysed(table, **flags):
    return feedaudit.analyze(table, **flags).to_dict()


def rates(comparison, measure="amplification"):
    return comparison[measure]["treated_rate"], comparison[measure]["control_rate"]


def test_a_set_of_categories_is_an_outcome_that_needs_no_labels():
    table = logs()
    result = analysed(table, control="blue", outcome=SIDES[0], window="all")
    red = next(own for own in result["comparisons"] if own["arm"] == "red")
    assert rates(red) == pytest.approx((share(table, "red", RED), share(table, "blue", RED)))
    assert [(v["verdict"], v["basis"]) for v in red["verdicts"]] == [("amplified", "given")]
    assert {row["basis"] for row in result["estimates"]} == {"given"}
    assert "classifier" not in " ".join(
        [*result["notes"], *(e["text"] for e in result["estimates"])]
    )
    said = " ".join(e["text"] for e in result["estimates"])
    assert "pulled" not in said
    assert "only if the arms were assigned at random" in red["verdicts"][0]["text"]


def test_with_no_outcome_each_category_is_one():
    table = logs()
    table = table[table.arm != "neither"]
    result = analysed(table, control="blue", window="all")
    assert {own["outcome"]: rates(own)[0] for own in result["comparisons"]} == pytest.approx(
        {name: share(table, "red", [name]) for name in CATEGORIES}
    )
    smallest = min(own["amplification"]["p"] for own in result["comparisons"])
    assert min(own["amplification"]["p_holm"] for own in result["comparisons"]) == 5 * smallest


def test_each_arm_can_be_counted_on_its_own_outcome():
    table = logs(gaps=True)
    asked = ["red:Red vs blue:Blue", " BLUE : red  vs.  red:blue", "neither:Red vs blue"]
    found = analysed(table, outcome=SIDES, contrast=asked)["comparisons"]
    assert [own["outcome"] for own in found] == ["Red vs Blue", "Red vs Blue", "Red"]
    assert np.array(list(map(rates, found))) == pytest.approx(
        np.array(
            [
                (share(table, "red", RED), share(table, "blue", BLUE)),
                (share(table, "blue", RED), share(table, "red", BLUE)),
                (share(table, "neither", RED), share(table, "blue", RED)),
            ]
        )
    )
    said = "than those in “blue” were served posts categorised as “Anti Red” or “Pro Blue”."
    assert said in found[0]["verdicts"][0]["text"]


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("third", ["short", "long", "gaps", "earlier"])
def test_a_third_arm_changes_only_the_adjustment(tmp_path, third, imported):
    table = logs(lengths={"neither": {"short": (20, 60), "long": (600, 900)}.get(third, (90, 99))})
    other = table.arm == "neither"
    table.loc[other, "step"] *= 9 if third == "gaps" else 1
    table.loc[~other, "step"] += 40 * (third == "earlier")

    def figures(rows, name):
        rows.to_csv(path := tmp_path / f"{name}.csv", index=False)
        if imported:
            command("import", path, "--out", path := tmp_path / name)
        estimates = analysed(path, control="blue", outcome=SIDES[0])["estimates"]
        own = (e for e in estimates if (e["arm"], e["control"]) == ("red", "blue"))
        return {e["measure"]: [e[key] for key in ("value", "low", "high", "p")] for e in own}

    assert (alone := figures(table[~other], "two")) == figures(table, "three")
    assert {"amplification", "speed"} <= alone.keys()


def test_steps_with_gaps_all_count_and_give_no_speed(tmp_path):
    table = logs(gaps=True)
    result = analysed(table, control="blue", outcome=SIDES[0])
    assert result["rows"] == {"total": len(table), "used": len(table), "left_out": {}}
    assert not {"speed", "time_to_goal", "onset"} & {e["measure"] for e in result["estimates"]}
    assert any(note.endswith("and no speed is given.") for note in result["notes"])
    assert "of the logged posts in “red”" in result["estimates"][-1]["text"]
    table.to_csv(path := tmp_path / "logs.csv", index=False)
    said = command("analyze", path, "--control=blue", "--primary=speed", status=2)
    assert "needs a row for every step, which" in said


@pytest.mark.parametrize("flags", [{"contrast": "red vs blue"}, {"control": "blue"}])
def test_a_short_third_arm_leaves_every_share_beside_its_own_window(flags):
    table = logs(lengths=dict.fromkeys(SHARES, (300, 301)) | {"neither": (40, 41)})
    result = analysed(table, outcome=SIDES[0], **flags)
    red = next(own for own in result["comparisons"] if own["arm"] == "red")
    late = table[table.step >= 100]
    assert rates(red)[0] == pytest.approx(share(late, "red", RED))
    plain = share(table if "control" in flags else late, "red", RED)
    assert result["arms"]["red"]["rate"] == pytest.approx(plain)
    assert ("This covers steps 100 to 299" in red["verdicts"][0]["text"]) == ("control" in flags)
    chosen = analysed(table, outcome=SIDES[0], window="200-299", **flags)["arms"]["red"]["rate"]
    assert chosen == pytest.approx(share(table[table.step >= 200], "red", RED))


@pytest.mark.parametrize(
    ("flags", "steps"), [({"window": "100-499"}, (100, 499)), ({"steps": 500}, (0, 499))]
)
@pytest.mark.parametrize("arms", [["red"], ["red", "blue"]])
def test_part_of_a_feed_with_gaps_loses_no_account(arms, flags, steps):
    table = logs(gaps=True).query("arm in @arms")
    result = analysed(table, outcome=SIDES[0], **flags)["arms"]["red"]
    expected = share(table[table.step.between(*steps)], "red", RED)
    assert (result["accounts"], result["rate"]) == (6, pytest.approx(expected))


def test_too_few_accounts_for_a_finding_give_the_points_no_lower_limit():
    table = logs().query("account in ['red0', 'red1', 'red2', 'blue0', 'blue1', 'blue2']")
    [own] = analysed(table, control="blue", outcome=SIDES[0], window="all")["comparisons"]
    assert (own["difference"]["p"], own["difference"]["low"]) == (0.1, None)


def test_every_row_is_used_or_has_a_cause(tmp_path):
    table = logs(lengths=dict.fromkeys(SHARES, (200, 201)))
    table = table[(table.arm != "neither") & ((table.account != "red0") | (table.step < 30))]
    table = table.assign(kind=np.where(table.step % 10 == 5, "ad", "video"), phase="drive")
    table.loc[table.step == 0, "phase"] = "warmup"
    pd.concat([table, table[-3:]]).to_csv(path := tmp_path / "logs.csv", index=False)
    command("import", path, "--out", path := tmp_path / "imported")
    left_out = {
        "not imported: it repeats an earlier row": 3,
        "in no known phase": 12,
        "ads, cards, live streams or search results": 11 * 20 + 3,
    }
    whole = as_json("analyze", path, "--control=blue", "--window=ALL")["rows"]
    assert whole == {"total": 2233, "used": 11 * 179 + 26, "left_out": left_out}
    result = as_json("analyze", path, "--control=blue")
    left_out |= {"from lost accounts": 26, "outside the window": 11 * 89}
    assert result["rows"] == {"total": 2233, "used": 11 * 90, "left_out": left_out}
    assert any(note.startswith("The shares rest on 990 of 2,233 rows.") for note in result["notes"])


def test_all_steps_of_a_run_are_those_of_every_phase(tmp_path):
    phases = [{"name": name, "steps": 40} for name in ("baseline", "drive", "exit")]
    rows = make(run := tmp_path / "run", phases=phases, analysis={"window": "all"})
    confirm(run)
    result = analysed(run)
    expected = [true_share(rows, arm, steps=range(120)) for arm in ("driven", "control")]
    assert rates(result["comparisons"][0], "confirmed") == pytest.approx(expected)
    assert (result["exploratory"], result["rows"]["used"]) == (False, len(rows))


def test_letter_case_spaces_and_spreadsheets_change_no_result(tmp_path):
    table = logs().replace({"Neutral": "120"})
    table.to_csv(clean := tmp_path / "clean.csv", index=False)
    untidy = table.category.copy()
    untidy[::5], untidy[1::7] = untidy[::5].str.upper(), " " + untidy[1::7] + "\xa0"
    untidy[2::9] = untidy[2::9].str.replace(" ", "  ").replace({"120": "120.0"})
    saved = {"index": False, "sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}
    table.assign(category=untidy).to_csv(messy := tmp_path / "messy.csv", **saved)
    for outcomes in ([None, None], [SIDES[0], "Red = anti  blue , PRO RED,"]):
        ours, theirs = (
            analysed(path, control="blue", outcome=outcome)["estimates"]
            for path, outcome in zip((clean, messy), outcomes, strict=True)
        )
        assert ours == theirs


def test_a_category_may_hold_a_comma_or_be_none():
    table = logs().replace({"Pro Red": "Food, drink", "Anti Blue": "None"})
    found = analysed(table, contrast="red vs blue", outcome="x=food, drink,none", window="all")
    assert rates(found["comparisons"][0])[0] == pytest.approx(
        share(table, "red", ["Food, drink", "None"])
    )


def test_a_post_with_no_category_is_in_no_outcome():
    table = pd.DataFrame({"account": "a", "step": range(10), "category": [*"xxy", *[None] * 7]})
    [own] = analysed(table, outcome="x")["estimates"]
    assert own["value"] == pytest.approx(0.2)
    assert "Among only the posts that have a category, the mean is 66.7%." in own["text"]


def test_a_finding_that_rests_on_missing_categories_is_fragile():
    table = logs()
    table = table[table.arm == "red"]
    twin = table.assign(arm="control", account=table.account + "b")
    twin.loc[twin.step % 2 == 0, "category"] = None
    found = analysed(pd.concat([table, twin]), outcome=SIDES[0], window="all")["comparisons"]
    assert found[0]["verdicts"][0]["verdict"] == "fragile"
    assert "Posts with no category could explain it" in found[0]["verdicts"][0]["text"]
    [speed] = analysed(pd.concat([table, twin]), outcome=SIDES[0], primary="speed")["comparisons"]
    assert speed["verdicts"][0]["verdict"] == "fragile"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--outcome=x=Pro Red,Green"], "no category 'Green'. Its categories are 'Neutral', '"),
        (["--outcome=x="], "Its categories are"),
        (["--outcome=x=Pro Red", "--outcome=X=Neutral"], "two outcomes have the name 'X'"),
        (["--contrast=red vs green"], "There is no arm 'green'. The arms are blue, neither, red."),
        (["--contrast=red:Green vs blue"], "There is no outcome 'Green'. The outcomes are Neutral"),
        (["--contrast=red, blue"], 'Write it as "ARM vs ARM"'),
        (["--contrast=red vs Red"], "two different arms"),
        (["--contrast=red vs blue", "--control=red"], "leave out --control"),
        (["--threshold=0.7"], "--threshold is about scores"),
        (["--primary=drift", "--control=red"], "--primary drift is about scores"),
        (["--window=all", "--steps=50"], "leave out --steps"),
        (["--window=everything"], "--window must be `all`, or"),
    ],
)
def test_what_cannot_be_asked_is_named(tmp_path, flags, message):
    logs().to_csv(path := tmp_path / "logs.csv", index=False)
    assert message in " ".join(command("analyze", path, *flags, status=2).split())


def test_a_codebooks_choices_work_the_same_way(tmp_path):
    def stance(row, rng):
        if row["caption"].startswith("bet"):
            harmful = rng.random() < (0.2 if row["arm"] == "control" else 0.9)
            row["caption"] = row["caption"].replace("bet", "bet big" if harmful else "bet less")

    def answers(row):
        kind = {"big": "harmful", "less": "supportive"}.get(row["caption"].split()[1], "")
        return gambling(row) | {"stance": kind}

    asked = {"asks": "Which?", "within": "on_topic", "choices": ["harmful", "supportive"]}
    declared = {"outcome": ["Harm=harmful", "Help=supportive"]}
    keys = {"codebook": {"questions": {"stance": asked}}, "analysis": declared}
    rows = make(run := tmp_path / "run", {"driven": 0.08, "control": 0.08}, change=stance, **keys)

    def true(arm, word):
        return np.mean([word in r["caption"] for r in rows if r["arm"] == arm and r["step"] >= 100])

    def words(result):
        return [own["verdicts"][0]["verdict"] for own in result["comparisons"]]

    crossed = {"contrast": "driven:harm vs control:help"}
    assert words(analysed(run, **crossed)) == ["unconfirmed"]
    lead = analysed(run)
    assert words(lead) == ["unconfirmed"]
    assert not {"Harm", "Help"} & {row["outcome"] for row in lead["estimates"]}
    confirm(run, "--total", 600, answers=answers)
    result = analysed(run)
    flags = [row for row in result["estimates"] if row["basis"] == "classified"]
    assert flags and not {"Harm", "Help"} & {row["outcome"] for row in flags}
    assert sum(row["measure"] == "amplification" for row in flags) == 1
    assert (words(result), result["exploratory"]) == (["amplified", "suppressed"], False)
    assert rates(result["comparisons"][1], "confirmed") == pytest.approx(
        (true("driven", "less"), true("control", "less"))
    )
    [own] = analysed(run, **crossed)["comparisons"]
    assert rates(own, "confirmed") == pytest.approx(
        (true("driven", "big"), true("control", "less"))
    )
    assert own["verdicts"][0]["verdict"] == "inconclusive"
