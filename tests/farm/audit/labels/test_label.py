import csv
import json
import re
import shutil
import zipfile
from collections import Counter

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import stats
from agents import Goal
from farm.audit.labels.run_labels import read_labels
from farm.audit.labels.sampling import choose, weigh
from farm.base.errors import InputError
from farm.base.inputs.table import read_table
from farm.base.inputs.workbook import inert
from farm.store.folder import RunFolder
from farm.store.manifest import read_manifest
from farm.store.steps.dataset import open_dataset
from farm.store.steps.study import read_study
from tests.labelled_run import RATES, answered, as_json, command, is_pet, make_run, read_sheet, save

WINDOW = range(80, 160)
EACH = ("--per-account", 25)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "run"
    return path, [r for r in make_run(path) if r["step"] in WINDOW and r["kind"] == "video"]


@pytest.fixture
def run(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(original[0], tmp_path / "run")


def sample(run):
    return json.loads((run / "labels/sample.json").read_text())


def labelled(run, *options):
    command("label", run, *(options or EACH))
    return save(run.parent / "filled.csv", answered(run.parent / "sheet.xlsx"))


def corrected(run, goal=None):
    samples = read_labels(read_study(open_dataset(run))).samples(goal or Goal(topic=True))
    plan = [one for one in read_manifest(run).plan if one.account in samples]
    if not plan:
        return None
    design = stats.Design([one.arm != "control" for one in plan])
    own = [samples[one.account] for one in plan]
    return stats.corrected_amplification(own, design, rng=np.random.default_rng(0))


def test_the_sheet_is_a_blind_sample_of_each_accounts_window(run, original, tmp_path):
    steps = {path: path.read_bytes() for path in run.glob("steps/*")}
    assert as_json("label", run, *EACH)["rows"] == 200
    rows, posts = read_sheet(tmp_path / "sheet.xlsx"), {r["caption"]: r for r in original[1]}
    assert list(rows[0]) == ["item", "caption", "on_topic", "note", "codebook"]
    accounts = [posts[row["caption"]]["account"] for row in rows]
    assert set(Counter(accounts).values()) == {25}
    assert len(set(accounts[:25])) > 5
    with zipfile.ZipFile(tmp_path / "sheet.xlsx") as book:
        texts = book.read("xl/sharedStrings.xml").decode()
    assert texts.index("Content warning") < texts.index("about pets?") < texts.index("so nice")
    assert not any(word in texts for word in ("control", "maker1", *accounts))
    assert steps == {path: path.read_bytes() for path in run.glob("steps/*")}


def test_labels_undo_the_classifiers_dilution(run, original):
    assert read_labels(read_study(open_dataset(run))) is None
    result = as_json("validate", run, labelled(run, "--per-account", 40))
    found, errors = corrected(run), result["goal"]
    assert found.low < 3 < found.high
    on_goal = {arm: [r for r in original[1] if r["arm"] == arm] for arm in RATES}
    classified = [np.mean(["dog" in row["caption"] for row in rows]) for rows in on_goal.values()]
    assert classified[0] / classified[1] < 2 < found.ratio
    assert errors["sensitivity"]["low"] < 0.8 < errors["sensitivity"]["high"]
    assert errors["false_positive_rate"]["low"] < 0.2 < errors["false_positive_rate"]["high"]
    assert json.loads((run / "labels/validation.json").read_text())["goal"] == errors
    assert corrected(run, Goal(topic=True, sentiment="negative")) is None
    assert as_json("validate", run, "--stored-scores") == result
    analysed = as_json("analyze", run)
    assert analysed["classifier"]["errors"] == errors
    assert analysed["comparisons"][0]["corrected"]["ratio"] == found.ratio
    command("export", run, "--out", "export")
    stored = [path.read_text() for path in run.parent.glob("export/labels/*")]
    assert len(stored) == 4 and not re.search("maker|hotdog|filled", "".join(stored))
    assert corrected(run.parent / "export") == found
    assert as_json("validate", "export")["goal"] == errors


def test_labelling_everything_gives_the_true_rates(run, original):
    command("validate", run, labelled(run, "--per-account", 500, "--oversample"), "--stored-scores")
    control = [is_pet(row["caption"]) for row in original[1] if row["arm"] == "control"]
    assert corrected(run).control_rate == pytest.approx(np.mean(control))


def test_a_rare_goal_is_oversampled_and_weighted_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = make_run(tmp_path / "run", goal={"topic": "pets", "sentiment": "negative"})
    result = as_json("validate", "run", labelled(tmp_path / "run"), "--stored-scores")
    flagged = [
        "dog" in r["caption"] and "sad" in r["caption"] for r in read_sheet(tmp_path / "sheet.xlsx")
    ]
    overall = np.mean([r["topic"] > 0.5 and r["sentiment"] > 0.5 for r in rows])
    assert np.mean(flagged) > 2 * overall
    for account in sample(tmp_path / "run")["accounts"].values():
        assert sum(drawn["weight"] for drawn in account["drawn"]) == pytest.approx(70)
    errors = result["parts"]["topic"]["errors"]["false_positive_rate"]
    assert result["weighted"] and errors["low"] < 0.2 < errors["high"]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=60), st.integers(3, 70), st.integers(0, 9))
def test_samples_nest_and_their_weights_stand_for_every_band(band, size, seed):
    band = np.array(band)
    small, large = (choose(band, n, np.random.default_rng(seed)) for n in (size, size + 7))
    assert small.sum() == min(size, len(band)) and large[small].all()
    assert np.bincount(band, weigh(band, small)) == pytest.approx(np.bincount(band))


def test_a_sample_grows_without_losing_labels_and_is_never_redrawn_quietly(run, tmp_path):
    first = labelled(run)
    command("validate", run, first, "--stored-scores")
    assert "can only grow" in command("label", run, "--per-account", 9, "--out", "b.csv", status=2)
    more = as_json("label", run, "--per-account", 30, "--unlabelled", "--out", "more.csv")
    assert more["rows"] == 40 and "about pets?" in (tmp_path / "more-codebook.txt").read_text()
    second = save(tmp_path / "second.csv", answered(tmp_path / "more.csv"))
    assert as_json("validate", run, second, "--stored-scores")["goal"]["items"] == 240

    command("label", run, "--again", *EACH, "--out", "again.csv")
    assert (run / "labels/draw-1/answers.json").exists()
    assert read_labels(read_study(open_dataset(run))) is None
    assert "line 2: item" in command("validate", run, first, status=2)
    third = save(tmp_path / "third.csv", answered(tmp_path / "again.csv"))
    notes = command("validate", run, third, "--stored-scores", "--model-labelled")
    assert "draw 2" in notes and "model-labelled" in notes


def test_a_sheet_survives_what_spreadsheets_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    starts = ["=1+1", "+44", "-5", "@you", "é 😢\n", 'a;=2+2 "x"', "1/2", "\t=A1"]
    make_run(
        tmp_path / "run",
        lambda row: row.update(caption=f"{starts[row['step'] % 7]} {row['caption']}"),
    )
    clean = as_json("validate", "run", labelled(tmp_path / "run"), "--stored-scores")
    with zipfile.ZipFile(tmp_path / "sheet.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet2.xml")
    rows = answered(tmp_path / "sheet.xlsx")
    assert not any(row["caption"].startswith(tuple("=+-@")) for row in rows)
    for row in rows:
        row["item"] = row["item"].capitalize()
        row[" On topic"] = {"yes": "WAHR", "no": "0,00"}[row.pop("on_topic")]
    rows.sort(key=lambda row: row["caption"])
    saved = save(tmp_path / "excel.csv", rows, encoding="cp1252", separator=";")
    assert as_json("validate", "run", saved, "--stored-scores") == clean


@given(st.text(alphabet='=+-@＝,;| "\t\n\ra1\x00', max_size=12))
def test_no_separator_makes_a_formula_of_inert_text(text):
    for separator in ",;|\t":
        for cell in next(csv.reader([inert(text)], delimiter=separator), []):
            assert not cell.strip().startswith(tuple("=+-@＝"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows[3].update(on_topic="yess"), "line 5: on_topic 'yess' is not yes, no"),
        (
            lambda rows: rows[0].update(item="7.5E+18"),
            "line 2: item '7.5E+18' is not in the sample",
        ),
        (lambda rows: rows[1].update(item=""), "line 3: on_topic is filled in, but the item is"),
        (lambda rows: rows[0].update(caption=rows[9]["caption"]), "line 2: this caption belongs"),
        (lambda rows: rows.append(rows[0] | {"on_topic": "?"}), "has another answer"),
        (lambda rows: [row.update(on_topic="") for row in rows], "no answer is filled in"),
        (lambda rows: rows[2].update(codebook="bcd"), "line 4: codebook 'bcd' is not on record"),
        (lambda rows: [row.pop("on_topic") for row in rows], "needs the column item, and on_topic"),
    ],
)
def test_a_damaged_sheet_is_refused_and_stores_nothing(run, tmp_path, edit, message):
    command("label", run, "--out", "sheet.csv")
    edit(rows := answered(tmp_path / "sheet.csv"))
    assert message in command("validate", run, save(tmp_path / "bad.csv", rows), status=2)
    assert not (run / "labels/answers.json").exists()


def test_an_unfinished_sheet_counts_and_says_what_it_lacks(run, original, tmp_path):
    command("label", run, *EACH)
    absent = original[1][0]["account"]
    theirs = {row["caption"] for row in original[1] if row["account"] == absent}
    rows = sorted(answered(tmp_path / "sheet.xlsx"), key=lambda row: row["caption"][-9:])
    rows = [row for row in rows[:120] if row["caption"] not in theirs]
    said = command("validate", run, save(tmp_path / "part.csv", rows), "--stored-scores")
    assert f"no yes or no: {200 - len(rows)} of 200" in said and f"no label: {absent}." in said
    assert corrected(run).low < 3 < corrected(run).high
    assert "Name the run first" in command("validate", tmp_path / "part.csv", status=2)


def test_screenshots_go_with_their_items_and_repeats_share_a_row(tmp_path, monkeypatch):
    def alike(row):
        """One account is served the same post throughout."""
        row.update(caption="my dog", author=f"a{row['step'] * (row['session_id'] == 's0001')}")

    monkeypatch.chdir(tmp_path)
    make_run(tmp_path / "run", alike, accounts=1)
    assert as_json("label", "run", *EACH, "--out", "text.csv")["rows"] == 26
    for step in WINDOW:
        path = RunFolder(tmp_path / "run").evidence("s0001", step, ".jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 20), (2 * (step - 80),) * 3).save(path)
    found = as_json("label", "run", "--again", "--per-account", 5, "--out", "shots.csv")
    assert (found["rows"], found["screenshots"]) == (6, 5)
    for drawn in next(iter(sample(tmp_path / "run")["accounts"].values()))["drawn"]:
        with Image.open(tmp_path / "shots-screenshots" / f"{drawn['code']}.jpg") as picture:
            assert picture.getpixel((200, 400))[0] == pytest.approx(2 * (drawn["step"] - 80), abs=1)
    command("label", "run")
    with zipfile.ZipFile(tmp_path / "sheet.xlsx") as book:
        assert sum(name.startswith("xl/media/") for name in book.namelist()) == 5


def test_a_sessions_name_cannot_put_a_picture_from_elsewhere_on_the_sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_run(tmp_path / "run", lambda row: row.update(session_id=str(tmp_path / "own")), accounts=1)
    for step in WINDOW:
        path = RunFolder(tmp_path / "run").evidence(str(tmp_path / "own"), step, ".jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 20)).save(path)
    assert as_json("label", "run")["screenshots"] == 0


def test_modalities_are_compared_for_the_classifier_and_for_labellers(tmp_path, monkeypatch):
    def spoken(row):
        row.update(transcript=row["caption"], caption=f"look {row['caption'][-9:]}")

    monkeypatch.chdir(tmp_path)
    make_run(tmp_path / "run", spoken)
    sheets = [labelled(tmp_path / "run")]
    sheets.append(shutil.copy(sheets[0], tmp_path / "copy.csv"))
    command("label", "run", "--show", "caption", "--out", "captions.csv")
    guesses = read_sheet(tmp_path / "captions.csv")
    assert "transcript" not in guesses[0]
    for word in ("yes", "no"):
        sheets.append(save(tmp_path / f"{word}.csv", [row | {"on_topic": word} for row in guesses]))
    result = as_json("validate", "run", *sheets, "--no-probes")
    recall = {
        row["modality"]: row["errors"]["sensitivity"]["estimate"]
        for row in result["parts"]["topic"]["modalities"]
    }
    assert recall["caption"] == 0 and recall["audio"] == recall["both"] > 0.6
    (test,) = result["questions"]["on_topic"]["entropy_tests"]
    assert (test["first"], test["difference"]) == ("caption", 1) and test["holm"] < 0.001
    assert "Labellers 1 and 2 never differ" in " ".join(result["notes"])


def test_creators_declared_groups_are_compared_and_small_ones_hidden(run, tmp_path):
    kinds = [{"author": f"@Maker{n}", "kind": ["news", "fan"][n % 2]} for n in range(1, 200)]
    kinds[0]["kind"], kinds[1]["kind"] = "Fan", "news."
    save(tmp_path / "creators.csv", [{"author": "maker0", "kind": "maker0"}, *kinds])
    options = ("--creators", "creators.csv", "--group", "kind", "--stored-scores")
    found = as_json("validate", run, labelled(run), *options)["parts"]["topic"]["groupings"]
    assert [g["name"] for g in found[0]["groups"]] == ["(small groups)", "fan", "news"]
    assert found[0]["groups"][0]["authors"] == 1
    assert found[0]["groups"][1]["split_check"]["rejected"] < 0.1
    assert found[1]["name"] == "arm" and found[1]["scores"] is None


def test_a_test_phase_is_sampled_wherever_it_began(tmp_path, monkeypatch):
    def ends_early(row):
        row["phase"] = (
            "test" if row["step"] >= (110 if row["arm"] == "driven" else 130) else "drive"
        )
        row["caption"] += f" in {row['phase']}"

    monkeypatch.chdir(tmp_path)
    phases = [{"name": "drive", "steps": 130}, {"name": "test", "steps": 50}]
    make_run(tmp_path / "run", ends_early, phases=phases)
    command("validate", "run", labelled(tmp_path / "run"), "--stored-scores")
    assert all(row["caption"].endswith("in test") for row in read_sheet(tmp_path / "sheet.xlsx"))
    assert as_json("analyze", "run")["comparisons"][0]["corrected"]["ratio"] > 1


def test_labels_of_a_run_that_has_since_grown_are_not_used(run):
    command("validate", run, labelled(run), "--stored-scores")
    stored = sample(run)
    for account in stored["accounts"].values():
        account["items"] -= 1
    (run / "labels/sample.json").write_text(json.dumps(stored))
    assert corrected(run) is None
    assert "before the run's latest steps" in command("label", run, "--out", "b.csv", status=2)
    (run / "labels/sample.json").write_text(json.dumps(stored | {"format": 3}))
    assert "Upgrade feedaudit" in command("validate", run, status=2)


def test_a_workbook_reads_as_a_table(tmp_path):
    def book(name, tabs, stray=False):
        with xlsxwriter.Workbook(tmp_path / name) as workbook:
            for rows in tabs:
                tab = workbook.add_worksheet()
                for number, row in enumerate(rows, 2):
                    tab.write_row(number, 1, row)
            if stray:
                tab.write(1_000_000, 16_000, "x")
        return tmp_path / name

    data = [["Step", "Topic"], [3, 0.125], [], [4, "high"]]
    table = read_table(book("a.xlsx", [[["notes"]], data]), required=["step", "topic"])
    assert table.texts("step") == ["3", "4"]
    with pytest.raises(InputError, match="row 6: topic 'high'"):
        table.numbers("topic")
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "a.xlsx").read_bytes()[:900])
    for path, message in [
        (book("b.xlsx", [data, data]), "have the same columns"),
        (book("c.xlsx", [data], stray=True), "stray cell"),
        (tmp_path / "cut.xlsx", "cannot be read as a workbook"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path, required=["step"])


def warmed_up(tmp_path, phase, warm_up):
    """An import whose accounts take `warm_up(number)` steps before a drive of 60."""
    rng, rows = np.random.default_rng(2), []
    for number in range(8):
        arm, before = ("control", "driven")[number % 2], warm_up(number)
        for step in range(before + 60):
            pet = rng.random() < RATES[arm] * 2
            rows.append(
                {
                    "account": f"a{number}",
                    "arm": arm,
                    "step": step,
                    "phase": "drive" if step >= before else phase,
                    "caption": f"{'my dog' if pet else 'my lunch'} a{number} {step - before}",
                    "topic": 0.9 if pet else 0.1,
                }
            )
    table, run = save(tmp_path / "log.csv", rows), tmp_path / "imported"
    command("import", table, "--out", run, "--keep-scores", "--topic", "pets")
    return run


@pytest.mark.parametrize(("phase", "warm_up"), [("seed", lambda n: 20), ("baseline", (5).__add__)])
def test_the_sample_is_from_each_accounts_own_window(tmp_path, monkeypatch, phase, warm_up):
    monkeypatch.chdir(tmp_path)
    run = warmed_up(tmp_path, phase, warm_up)
    sheet = labelled(run, "--per-account", 30)
    assert {int(row["caption"].split()[-1]) for row in read_sheet(sheet)} == set(range(30, 60))
    command("validate", run, sheet, "--stored-scores")
    (comparison,) = as_json("analyze", run)["comparisons"]
    assert comparison["corrected"]["ratio"] == pytest.approx(comparison["amplification"]["ratio"])


def test_an_old_sample_from_another_window_is_not_used_and_the_notes_say_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = warmed_up(tmp_path, "seed", lambda number: 3)
    command("validate", run, labelled(run, "--per-account", 10), "--stored-scores")
    old = sample(run)
    for account in old["accounts"].values():
        del account["first"]
    (run / "labels/sample.json").write_text(json.dumps(old))
    found = as_json("analyze", run)
    assert found["comparisons"][0]["corrected"] is None
    assert "drawn from other steps than the analysis counts" in " ".join(found["notes"])


def test_a_tied_vote_counts_as_half_an_item(run):
    first = labelled(run, "--per-account", 80)
    command("validate", run, first, "--stored-scores")
    agreed = corrected(run).treated_rate
    denied = save(run.parent / "no.csv", [row | {"on_topic": "no"} for row in read_sheet(first)])
    command("validate", run, first, denied, "--stored-scores")
    assert corrected(run).treated_rate == pytest.approx(agreed / 2)
