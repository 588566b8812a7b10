"""The analysis of bare tables."""

import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedaudit as python
from farm.base.errors import InputError
from farm.base.inputs.table import read_table
from tests.command import as_json, feedaudit
from tests.releases import names, stored
from tests.studies import VECTOR, first, found, said, steps, write_csv


@pytest.fixture
def table(tmp_path):
    return lambda rows, **options: write_csv(tmp_path / "steps.csv", rows, **options)


def test_a_bare_table_gives_the_known_answer(table):
    path = table(steps()[::-1])
    (result,) = as_json("analyze", path)["comparisons"]
    assert (result["arm"], result["control"]) == ("driven", "control")
    figures = [result["amplification"][key] for key in ("ratio", "low", "high", "p")]
    assert figures == pytest.approx([3, 1.5614, 5.8, 2 / 70], abs=1e-4)
    assert result["drift"]["estimate"] == pytest.approx(0.004 * 99)
    assert result["robustness"]["verdict"] == "different"
    assert result["robustness"]["paper_verdict"] == "fail"
    assert "Verdict (exploratory): unconfirmed" in feedaudit("analyze", path).stdout
    text = feedaudit("analyze", path, "--primary", "amplification").stdout
    assert "3.00 times as much (95% CI 1.56 to 5.80, p = 0.0286)" in text
    assert "Verdict (exploratory): amplified" in text
    assert "The classifier is unvalidated for this topic" in text
    assert "imulated" not in text


def test_row_order_and_file_format_change_nothing(table, tmp_path):
    rows = steps()
    expected = found(table(rows))
    random.Random(0).shuffle(rows)
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "steps.parquet", row_group_size=70)
    assert found(table(rows, delimiter=";")) == found(tmp_path / "steps.parquet") == expected


def test_parquet_as_pandas_writes_it(tmp_path):
    rows = [row | {"account": index // 100} for index, row in enumerate(steps())]
    columns = pa.Table.from_pylist(rows)
    arms = columns["arm"].dictionary_encode().cast(pa.dictionary(pa.int8(), pa.large_string()))
    pq.write_table(columns.set_column(1, "Arm", arms), tmp_path / "steps.parquet")
    assert first(tmp_path / "steps.parquet")["amplification"]["ratio"] == pytest.approx(3)


def test_a_drive_begins_after_each_accounts_own_warm_up(table):
    expected, rows = first(table(steps()))["amplification"], []
    for index, row in enumerate(steps()):
        warm_up = 5 + 3 * (index // 100)
        if row["step"] < warm_up:
            rows.append(row | {"phase": "warmup"})
        rows.append(row | {"step": row["step"] + warm_up, "phase": "drive"})
    assert first(table(rows))["amplification"] == expected
    rows[0]["phase"] = ""
    with pytest.raises(InputError, match="line 2: phase is empty"):
        found(table(rows))


def test_ads_missing_scores_and_other_phases_are_left_out(table):
    rows = [row | {"kind": "video", "phase": "drive"} for row in steps()]
    rows += [row | {"step": row["step"] + 100, "phase": "exit"} for row in rows]
    for row in rows:
        if 90 <= row["step"] < 100:
            row |= {"kind": "ad", "topic": 1} if row["step"] % 2 else {"topic": ""}
    result = first(table(rows))["amplification"]
    assert (result["treated_rate"], result["control_rate"]) == pytest.approx((15 / 40, 5 / 40))


def test_a_goal_of_two_parts_needs_both_and_shows_topic_alone(table):
    assert first(table(steps()), goal="topic+positive")["topic_alone"]["ratio"] == pytest.approx(3)
    assert first(table(steps()), goal="topic+negative")["amplification"]["treated_rate"] == 0


def test_lost_accounts_are_named_by_arm_and_bounded(table):
    path = table([row for row in steps() if row["account"] != "driven0" or row["step"] < 70])
    assert found(path)["lost"] == {"control": [], "driven": ["driven0"]}
    assert first(path)["accounts"] == {"arm": 3, "control": 4}
    bounds = first(path)["bounds"]["lost"]
    assert (bounds["low"], bounds["high"]) == pytest.approx((46 / 20, 96 / 20))
    assert "with it, the ratio could be anything from 2.30 to 4.80" in said(path).splitlines()[-1]


def test_many_missing_scores_withhold_the_verdict(table):
    rows = steps()
    for row in rows:
        if row["arm"] == "control" and row["step"] >= 70:
            row["topic"] = ""
    text = said(table(rows))
    assert "Many scores are missing" in text
    assert "60.0% in control, 0.0% in driven" in text
    assert "none. No verdict is given" in text and "More than half of an arm's posts" in text


def test_a_learner_of_no_value_is_not_a_shared_one(table):
    assert not first(table([row | {"learner": "NA"} for row in steps()]))["shared_learner"]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (steps({"driven": [30], "control": [3]}), "With one account in an arm"),
        ([row | {"lab": row["arm"]} for row in steps()], "No lab, group or wave holds both"),
        ([row | {"wave": row["arm"]} for row in steps()], "No lab, group or wave holds both"),
        ([row | {"learner": "q" * (row["arm"] == "driven")} for row in steps()], "one unit"),
    ],
    ids=["one account an arm", "one arm a lab", "one arm a wave", "a shared learner"],
)
def test_no_p_is_given_where_none_is_valid(table, rows, reason):
    text = said(table(rows))
    assert reason in text.splitlines()[-1]
    assert "p =" not in text
    told = found(table(rows))["estimates"]
    assert {row["measure"] for row in told if "95%" in row["text"]} <= {"share"}
    result = first(table(rows))
    assert [result[test]["p"] for test in ("amplification", "drift", "robustness")] == [None] * 3
    assert result["amplification"]["ratio"] > 1


def test_several_arms_are_adjusted_before_the_verdict(table):
    path = table(steps(VECTOR | {"idle": [5, 4, 6, 5]}))
    assert first(path)["amplification"]["p_holm"] == pytest.approx(4 / 70)
    assert "p cannot fall below 0.0571" in said(path)


def test_the_primary_outcome_stands_alone_and_the_rest_are_adjusted(table):
    usual, other = first(table(steps())), first(table(steps()), primary="drift")
    assert usual["amplification"]["p_holm"] == other["drift"]["p_holm"] == pytest.approx(2 / 70)
    assert usual["drift"]["p_holm"] == other["amplification"]["p_holm"] >= 4 * 2 / 70
    assert [other["verdicts"][0][key] for key in ("outcome", "verdict")] == ["drift", "unconfirmed"]


def test_unequal_horizons_are_named_and_cut_to_the_shorter(table):
    rows = steps()
    expected = found(table(rows))["comparisons"]
    path = table(rows + [row | {"step": row["step"] + 100} for row in rows[400:]])
    assert "Unequal horizons: the drive lasted this many steps: 200 in control, 100" in said(path)
    assert found(path)["comparisons"] == expected
    assert found(path, steps=200)["lost"]["driven"] == [f"driven{n}" for n in range(4)]


def drives(*lengths):
    """Each arm has an account whose drive is of each length."""
    return [
        {"account": f"{arm}{number}", "arm": arm, "step": step, "topic": float(step % 5 == 0)}
        for arm in ("driven", "control")
        for number, length in enumerate(lengths)
        for step in range(length)
    ]


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize(
    ("lengths", "planned", "window"),
    [
        ((60, 60), None, (30, 59)),
        ((400, 400), None, (100, 399)),
        ((400, 400), 300, (100, 299)),
        ((400, 400), 150, (75, 149)),
        # The shorter drives have over half of this window, so nothing is gained by a cut.
        ((400, 400, 600, 600), None, (100, 599)),
        ((300, 300, 300, 600), None, (100, 299)),
    ],
)
def test_steps_from_elsewhere_count_after_the_usual_warm_up(
    table, tmp_path, imported, lengths, planned, window
):
    path = table(drives(*lengths))
    if imported:
        python.import_(path, tmp_path / "import")
        path = tmp_path / "import"
    result = found(path, steps=planned)
    assert (result["window"]["first"], result["window"]["last"]) == window
    assert not any(account["lost"] for account in result["accounts"])


@pytest.mark.parametrize("name", names("imports/logs"))
def test_an_import_from_before_the_warm_up_keeps_its_second_half(name):
    usual = found(stored(name))["window"]
    assert usual["first"] == (usual["last"] + 1) // 2
    assert found(stored(name), steps=400)["window"] == {"phase": "drive", "first": 200, "last": 399}


def grouped(lab=lambda group, number: "one"):
    hits = {"teen": ([40, 42, 38, 40], [5, 5, 4, 6]), "adult": ([20, 21, 19, 20], [9, 10, 11, 10])}
    return [
        row | {"account": group + row["account"], "group": group, "lab": lab(group, row["account"])}
        for group, (driven, control) in hits.items()
        for row in steps({"driven": driven, "control": control})
    ]


def test_groups_get_their_exposure_and_amplification_and_a_test_of_the_ratio(table):
    result = found(table(grouped()), primary="group_ratio")
    (comparison,) = result["comparisons"]
    ratios = {group: each["ratio"] for group, each in comparison["groups"].items()}
    assert ratios == pytest.approx({"teen": 8, "adult": 2})
    assert result["exposure"][0]["ratio"] == pytest.approx(0.5)
    assert comparison["group_ratios"][0]["ratio"] == pytest.approx(4)
    assert "teen accounts were pulled further into" in comparison["verdicts"][0]["text"]
    assert any("observational" in note for note in result["notes"])


def test_groups_that_are_labs_are_not_compared(table):
    result = found(table(grouped(lambda group, _: group)), primary="group_ratio")
    assert result["comparisons"][0]["group_ratios"][0]["p"] is None
    assert result["exposure"][0]["p"] is None
    assert "No lab holds both groups" in result["comparisons"][0]["verdicts"][0]["refusal"]


def test_labels_and_left_out_rows_reach_the_reader(table):
    rows = [
        row | {"simulated": 1.0, "phase": "drive" if row["step"] else "drvie"} for row in steps()
    ]
    assert "Verdict (simulated, exploratory)" in said(table(rows))
    assert "left out: 8 of 'drvie'" in said(table(rows))


def test_the_control_can_be_named(table):
    path = table(steps({"a": VECTOR["driven"], "b": VECTOR["control"]}))
    assert "the arms are a, b" in feedaudit("analyze", path, status=2).stderr
    assert "suppressed" in said(path, control="a")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"topic": 1.5}, "line 5: topic is outside 0 to 1"),
        ({"sentiment": -0.1}, "line 5: sentiment is outside 0 to 1"),
        ({"topic": "high"}, "line 5: topic 'high' is not a plain number"),
        ({"topic": "inf"}, "line 5: topic 'inf' is not a plain number"),
        ({"step": 2}, "line 5: account 'driven0' has step 2 twice, here and on line 4"),
        ({"step": 2.5}, "line 5: step '2.5' is not a whole number"),
        ({"arm": "control"}, "line 5: account 'driven0' is in arm 'control' here, and in 'driven'"),
        ({"account": ""}, "line 5: account is empty"),
    ],
)
def test_a_bad_row_is_named(table, change, message):
    rows = steps()
    rows[3] |= change
    with pytest.raises(InputError, match=f"steps.csv, {message}"):
        found(table(rows))


def test_several_bad_rows_are_named(table):
    rows = steps()
    with pytest.raises(InputError, match=r"line 802: .* fault: 3 \(also line 803, line 804\)"):
        found(table(rows + rows[:3]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("account,arm,step,topic\n", "the table has no rows"),
        ("arm,step,topic\na,0,1\n", "line 1: no column account. Its columns are: arm, step"),
        ("account,arm,step\na,control,0\nb,x,0\n", "no column topic or sentiment"),
        ("account,arm,step,topic\na,control,0,1\nb,x", "line 3: the file ends in the middle"),
    ],
)
def test_a_table_that_lacks_something_is_refused(tmp_path, text, message):
    (tmp_path / "steps.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        found(tmp_path / "steps.csv")


@pytest.mark.parametrize(
    "odd",
    ["x,0.5,y", "", ",,", "name,score,note", 'x, "0,5",y', '"x\ny",NA,y', "x,1", 'x,1e-1,"y" '],
)
def test_a_large_file_reads_as_a_small_one_does(tmp_path, odd):
    def last_rows(padding):
        filler = f"p,0,{'z' * 1000}\r\n" * padding
        text = f"A title\r\nname,score,note\r\n{filler}a,0.25,y\r\n{odd}\r\nb,1,y\r\n\r\n"
        (tmp_path / "t.csv").write_text(text, newline="")
        table = read_table(tmp_path / "t.csv", required=["name", "score"], repeated=["name"])
        rows = zip(
            table.lines, table.texts("name"), table.numbers("score", fractions=True), strict=True
        )
        return [(line - padding, name, str(score)) for line, name, score in rows][padding:]

    assert last_rows(1100) == last_rows(0)


def test_a_quote_left_open_in_a_large_file_swallows_no_rows(tmp_path):
    filler = f"p,{'z' * 1000}\n" * 1100
    (tmp_path / "t.csv").write_text(f'name,note\n{filler}a,"open\nb,x\nc,"quoted"\n')
    with pytest.raises(InputError, match="line 1102: cannot be read as CSV"):
        read_table(tmp_path / "t.csv", required=["name"])


@pytest.mark.parametrize("form", ["arrow", "frame", "indexed frame"])
def test_a_table_in_memory_gives_what_its_file_gives(table, form):
    rows = pa.Table.from_pylist(steps())
    if form != "arrow":
        rows = rows.to_pandas().rename(columns={"arm": "Arm"})
        rows["extra"] = [object()] * len(rows)
    result = python.analyze(rows.set_index(["account", "step"]) if "index" in form else rows)
    assert result.to_dict() == as_json("analyze", table(steps()))
    ratio = result.estimates.to_pylist()[0]
    assert (ratio["measure"], ratio["value"]) == ("amplification", pytest.approx(3))
    means = result.accounts.group_by("arm").aggregate([("rate", "mean")]).to_pydict()
    assert dict(zip(*means.values(), strict=True)) == pytest.approx({"control": 0.1, "driven": 0.3})


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (steps(), "Give a path, an Arrow table or a pandas frame, not a list"),
        (pa.Table.from_pylist(steps()).drop_columns("account"), "no column account"),
        (pa.Table.from_pylist(steps()).slice(0, 0), "the table has no rows"),
        (pa.Table.from_pylist(steps() * 2), "row 801: account 'driven0' has step 0 twice"),
        (pd.DataFrame(steps()).replace({"driven0": 0}), "column account mixes"),
    ],
)
def test_a_bad_table_in_memory_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        python.analyze(rows)
