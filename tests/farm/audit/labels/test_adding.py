"""Labels add up: no sheet, command or damaged file sets an answer aside unless the user asks."""

import json
import os
import random
import shlex
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import pytest
import xlsxwriter

from farm.audit.labels import labellers, validation
from farm.audit.labels.store import Place, read_answers, read_roster, stored_labels
from farm.audit.labels.teaching import run_training_set, table_training_set
from farm.audit.scoring.classify import Selection
from farm.base.errors import InputError
from farm.config.classifier import Classifier
from farm.exchange.export.dataset import export_run
from farm.store.manifest import Exported
from farm.ui import api
from tests.command import in_this_process
from tests.farm.ui.console.harness import Client, console
from tests.labelled_run import answered, as_json, command, make_run, read_sheet, save
from tests.releases import copy_of, stored

PER_ACCOUNT = ["--per-account", 25]
OTHER = {"yes": "no", "no": "yes"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    place = tmp_path_factory.mktemp("adding")
    make_run(place / "run", accounts=2)
    command("label", place / "run", "--out", place / "blank.csv", "--per-account", 10)
    return place


@pytest.fixture
def run(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(original / "run", tmp_path / "run")


@pytest.fixture
def rows(original):
    """The 40 rows of the sample's sheet, with the right answers."""
    return answered(original / "blank.csv")


def sheet(name, rows, **how):
    Path(name).parent.mkdir(exist_ok=True)
    return save(Path(name), rows, **how)


def flipped(rows, *which):
    return [r | {"on_topic": OTHER[r["on_topic"]]} if n in which else r for n, r in enumerate(rows)]


def give(*words, run="run", status=0):
    return " ".join(command("validate", run, *words, "--stored-scores", status=status).split())


def counts(run):
    return dict(Counter(label.labeller for label in stored_labels(run)))


def label_files(run):
    return {path: path.read_bytes() for path in (run / "labels").rglob("*") if path.is_file()}


def console_answer(run, item, answer="yes"):
    if not read_roster(run).labellers:
        labellers.add_labeller(run)
    key = read_roster(run).labellers[0].key
    labellers.answer(run, key, Place(item, "both", "on_topic"), answer)


def test_sheets_on_two_days_give_what_they_give_together(run, rows, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    first, second = sheet("first.csv", rows[:30]), sheet("second.csv", flipped(rows[10:], 0, 1))
    give(first)
    assert "second.csv: 30 new answers from labeller 2." in give(second)
    together = as_json("validate", other, first, second, "--stored-scores")
    assert as_json("validate", run, "--stored-scores") == together
    assert (together["labellers"], together["goal"]["items"]) == (2, 40)
    before = label_files(run)
    for again in ([first], [second], [second, first]):
        assert "0 new answers from labeller" in give(*again)
        assert label_files(run) == before


@pytest.mark.parametrize("later", ["first.csv", "later/first.csv", "renamed.csv"])
def test_a_sheet_that_was_filled_further_adds_its_new_answers(run, rows, later):
    give(sheet("first.csv", rows[:15] + [row | {"on_topic": ""} for row in rows[15:]]))
    said = give(sheet(later, rows))
    assert "25 new answers from labeller 1" in said
    assert ("counts as a sheet of labeller 1" in said) == (later != "first.csv")
    give("first.csv", *{later} - {"first.csv"})
    assert counts(run) == {1: 40}


def test_an_emptied_cell_takes_no_answer_back(run, rows):
    give(sheet("first.csv", rows[:30]))
    give(sheet("first.csv", rows[2:]))
    assert counts(run) == {1: 40}


@pytest.mark.parametrize("name", ["a/sheet.csv", "b/sheet.csv"])
def test_another_persons_sheet_of_the_same_name_is_never_taken_for_a_correction(run, rows, name):
    give(sheet("a/sheet.csv", rows))
    before = label_files(run)
    said = give(sheet(name, flipped(rows, 3, 9)), status=2)
    assert "line 5" in said and "change 2 answers" in said and "--labeller NAME" in said
    assert label_files(run) == before
    assert "from labeller 2 (second)" in give(name, "--labeller", "second")
    assert "0 new answers from labeller 2 (second)" in give(name)
    assert counts(run) == {1: 40, 2: 40}


def test_sheets_that_are_named_together_are_two_labellers_even_if_alike(run, rows):
    give(first := sheet("a/sheet.csv", rows))
    second = sheet("b/sheet.csv", rows)
    assert "--labeller NAME" in give(second)
    assert counts(run) == {1: 40}
    give(second, first)
    assert counts(run) == {1: 40, 2: 40}
    give(sheet(second, flipped(rows, 0)), "--replace")
    assert [label.labeller for label in read_answers(run).replaced] == [2]


def test_a_changed_answer_needs_the_users_word_and_stays_on_record(run, rows):
    give(sheet("first.csv", rows[:30]))
    assert "--replace" in give(sheet("first.csv", flipped(rows, 4)), status=2)
    assert counts(run) == {1: 30}
    assert "10 new answers and 1 replaced" in give("first.csv", "--replace")
    answers = read_answers(run)
    (earlier,) = answers.replaced
    (now,) = (label for label in answers.labels if label.item == rows[4]["item"])
    assert (earlier.item, earlier.answer) == (now.item, rows[4]["on_topic"])
    assert now.answer == OTHER[earlier.answer]
    assert "replaced after they were stored: 1." in " ".join(as_json("analyze", run)["notes"])
    give(sheet("other-name.csv", rows), "--labeller", 1, "--replace")
    assert counts(run) == {1: 40} and len(read_answers(run).replaced) == 2
    assert "cannot be from labeller 7" in give("first.csv", "--labeller", 7, status=2)


def test_a_name_is_one_labeller_in_any_file(run, rows):
    give(sheet("monday.csv", rows[:10]))
    once = [row | {"labeller": "" if n else "First"} for n, row in enumerate(rows[:20])]
    give(sheet("monday.csv", once))
    give(sheet("friday.csv", rows[20:]), "--labeller", "ＦIRST.")
    give(sheet("friday-too.csv", [row | {"labeller": "second"} for row in rows]))
    assert counts(run) == {1: 40, 2: 40}
    command("export", run, "--out", "export")
    shared = b"".join(label_files(Path("export")).values()).lower()
    assert b"on_topic" in shared and b"friday" not in shared and b"second" not in shared


def test_labellers_side_by_side_stay_apart(run, rows):
    pairs = zip(rows, flipped(rows, 1, 2), strict=True)
    wide = [one | {"on_topic_2": other["on_topic"]} for one, other in pairs]
    give(sheet("both.csv", wide[:20]))
    give(sheet("both.csv", wide))
    assert counts(run) == {1: 40, 2: 40}


def test_each_label_keeps_its_own_source(run, rows):
    give(sheet("person.csv", rows))
    console_answer(run, rows[0]["item"])
    assert "3 labellers (partly model-labelled)" in give(
        sheet("model.csv", rows[:20]), "--model-labelled"
    )
    give("person.csv", sheet("model.csv", rows))
    sources = {(label.labeller, label.source) for label in stored_labels(run)}
    assert sources == {(1, "person"), (1001, "person"), (2, "model")}
    assert "Of 81 answers, 40 are model-labelled" in " ".join(as_json("analyze", run)["notes"])
    assert "stored as a person's" in give("person.csv", "--model-labelled", status=2)
    give("person.csv", "--model-labelled", "--replace")
    assert [label.labeller for label in stored_labels(run) if label.source == "person"] == [1001]


def test_a_careless_labeller_is_set_aside_on_record_and_can_be_restored(run, rows):
    alone = as_json("validate", run, sheet("first.csv", rows))
    said = give(sheet("hasty.csv", flipped(rows, *range(15))), "--labeller", "Hasty Hal")
    assert "2 (Hasty Hal): 40 answers. Others disagree on 15 of the 40" in said
    both = stored_labels(run)
    assert "1, 2 (Hasty Hal)" in give("--set-aside", "Hal", status=2)
    assert as_json("validate", run, "--set-aside", "hasty hal")["goal"] == alone["goal"]
    assert counts(run) == {1: 40} and read_answers(run).set_aside == both[40:]
    assert "do not count: 40, of 1 labeller." in " ".join(as_json("analyze", run)["notes"])
    assert "are set aside, so it does not count" in give("first.csv", "hasty.csv")
    assert "--restore 2" in give(sheet("hasty.csv", rows), "--replace", status=2)
    give(sheet("third.csv", flipped(rows, 39)))
    assert counts(run) == {1: 40, 3: 40}
    assert "Restored 40 answers" in give("--restore", 2)
    assert set(both) <= set(stored_labels(run)) and not read_answers(run).set_aside


def test_trial_answers_make_room_for_the_real_ones_in_the_same_file(run, rows):
    give(sheet("sheet.csv", flipped(rows[:5], 0, 1)))
    console_answer(run, rows[0]["item"])
    assert "40 posts still need an answer" in give("--set-aside", 1, "--set-aside", 1001)
    assert "--labeller NAME" in give(sheet("sheet.csv", rows), status=2)
    give("sheet.csv", "--labeller", "Ana")
    assert "0 new answers from labeller 2 (Ana)" in give("sheet.csv")
    assert counts(run) == {2: 40} and len(read_answers(run).set_aside) == 6


def printed_command(said):
    return shlex.split(" ".join(said.split()).rpartition(": feedaudit ")[2])


def test_each_step_ends_with_the_next_command(run, rows):
    said = give(sheet("first.csv", rows[:28]))
    assert "12 posts still need an answer" in said
    words = printed_command(command(*printed_command(said)))
    assert words == ["validate", "run", "rest.csv"]
    rest = answered(Path("rest.csv"))
    assert [row["item"] for row in rest] == [row["item"] for row in rows[28:]]
    sheet("rest.csv", rest[:-1])
    assert printed_command(command(*words))[-1] == "rest2.csv"
    sheet("rest.csv", rest)
    assert printed_command(command(*words)) == ["analyze", "run"]


@pytest.mark.parametrize(("people", "overlap"), [(2, 10), (3, 25), (4, 0), (3, 100), (40, 10)])
def test_labellers_divide_the_posts_with_an_overlap(run, rows, people, overlap):
    options = ("--labellers", people, "--overlap", overlap, "--out", "s.csv")
    words = printed_command(command("label", "run", *options))
    shares = [answered(Path(name)) for name in words[2:]]
    times = Counter(row["item"] for share in shares for row in share)
    assert len(shares) == people and times.keys() == {row["item"] for row in rows}
    assert sum(times.values()) == 40 + 40 * overlap // 100 and max(times.values()) <= 2
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    for name, share in zip(words[2:], shares, strict=True):
        sheet(name, share)
    give(words[-1])
    result = as_json(*words)
    assert result["left"] == 0 and sorted(counts(run).values()) == sorted(map(len, shares))
    agreed = result["questions"].get("on_topic", {"agreement": {"both": {"items": 0}}})
    assert agreed["agreement"]["both"]["items"] == 40 * overlap // 100


def test_answers_are_stored_without_a_model_and_whatever_they_are(run, rows):
    def broken(*_, **__):
        raise InputError("model 'm' cannot be loaded")

    with patch("farm.audit.scoring.models.score_texts", broken):
        unsure = sheet("unsure.csv", [row | {"on_topic": "unsure"} for row in rows[:9]])
        assert api.validate([run, unsure]).to_dict()["left"] == 31
        assert api.validate([run, sheet("first.csv", rows[:20])]).to_dict()["goal"]["items"] == 20
        stock = Path(validation.__file__).with_name("probes.yaml")
        result = api.validate([run, sheet("second.csv", rows[20:])], probes=stock)
    assert not result.ok and "cannot be loaded" in str(result) and "analyze" in str(result)
    assert counts(run) == {1: 9, 2: 20, 3: 20}


def test_a_released_run_takes_more_sheets_and_its_console_labels_are_peoples(tmp_path):
    run = copy_of("14b76e8/runs/corrected", tmp_path / "run")
    before, old = stored_labels(run), stored("14b76e8/sheets/runs-corrected-1.csv")
    assert {(x.labeller, x.source) for x in before} == {
        (1, "model"),
        (1001, "person"),
        (1002, "person"),
    }
    give(old, "--model-labelled", run=run)
    assert stored_labels(run) == before
    give(save(tmp_path / "new.csv", flipped(read_sheet(old), 0)), run=run)
    assert stored_labels(run)[: len(before)] == before and counts(run)[2] == 60


def as_workbook(name, rows):
    with xlsxwriter.Workbook(name) as book:
        tab = book.add_worksheet()
        tab.write_row(0, 0, ["Labels, 3 May"])
        for line, cells in enumerate([list(rows[0]), *(list(row.values()) for row in rows)], 2):
            tab.write_row(line, 0, cells)
    return name


def with_title_and_empty_rows(name, rows):
    lines = sheet(name, rows, separator=";").read_text().splitlines()
    Path(name).write_text(
        "\r\n".join(["My labels;;;", "", *lines[:9], ";;;", *lines[9:], "Done;;;;"])
    )
    return name


@pytest.mark.parametrize("name", ["first", "Copy of first"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda name, rows: as_workbook(f"{name}.xlsx", rows),
        lambda name, rows: with_title_and_empty_rows(f"{name}.csv", rows),
        lambda name, rows: sheet(f"{name}.txt", rows[::-1], separator="\t", encoding="utf-16"),
        lambda name, rows: sheet(
            f"{name}.csv", [{k.upper(): v.upper() for k, v in row.items()} for row in rows]
        ),
    ],
)
def test_a_sheet_that_was_saved_again_is_the_same_sheet(run, rows, name, saved):
    clean = as_json("validate", run, sheet("first.csv", rows), "--stored-scores")
    before = label_files(run)
    assert as_json("validate", run, saved(name, rows), "--stored-scores") == clean
    assert label_files(run) == before


def test_two_forms_of_one_file_are_one_labeller(run, rows):
    give(sheet("first.csv", rows), as_workbook("first.xlsx", rows))
    assert counts(run) == {1: 40}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("answers", '"format": 2', '"format": 3', "Upgrade feedaudit"),
        ("answers", '"yes"', '"yess"', "damaged at labels."),
        ("answers", '"replaced"', '"replacd"', "damaged at replacd"),
        ("answers", '"labeller": 2', '"labeller": 1', "twice"),
        ("answers", "},", "}", "damaged"),
        ("validation", '"format": 1', '"format": 2', "Upgrade feedaudit"),
        ("validation", '"parts"', '"prats"', "damaged"),
        ("labellers", '"format": 2', '"format": 3', "Upgrade feedaudit"),
        ("labellers", '"from_sheets"', '"from_shets"', "damaged"),
        ("sample", '"format": 2', '"format": 3', "Upgrade feedaudit"),
    ],
)
def test_a_stored_file_that_cannot_be_read_stops_every_change(run, rows, name, old, new, message):
    give(sheet("first.csv", rows[:20]), sheet("second.csv", rows[:20]))
    file = run / f"labels/{name}.json"
    file.write_text(file.read_text().replace(old, new, 1))
    before = label_files(run)
    said = give(sheet("third.csv", rows[20:]), status=2)
    assert f"{name}.json" in said and message in said
    assert message in command("label", run, "--again", status=2)
    with pytest.raises(InputError, match=message):
        labellers.add_labeller(run)
    assert label_files(run) == before and not Path("sheet.xlsx").exists()


def test_a_misspelt_item_in_the_stored_answers_is_refused(run, rows):
    give(sheet("first.csv", rows))
    file = run / "labels/answers.json"
    file.write_text(file.read_text().replace(rows[3]["item"], "typo"))
    assert "labels.3.item: 'typo' is not in the sample" in give("first.csv", status=2)


def test_one_faulty_sheet_among_several_stores_nothing(run, rows):
    bad = sheet("bad.csv", [*rows[:5], rows[5] | {"on_topic": "yess"}])
    give(sheet("good.csv", rows), bad, status=2)
    assert {path.name for path in label_files(run)} == {"sample.json", "codebooks.json"}


def test_drawing_again_keeps_all_that_it_puts_aside(run, rows):
    give(sheet("first.csv", rows))
    console_answer(run, rows[0]["item"])
    give()
    key, before = read_roster(run).labellers[0].key, label_files(run)
    (run / "labels/draw-1").mkdir()
    (run / "labels/draw-1/answers.json").write_text("kept")
    said = " ".join(command("label", run, "--again").split())
    assert "with its 41 stored answers" in said and "links in the console" in said
    assert len(before) == 5 and not stored_labels(run)
    for path, content in before.items():
        assert (run / "labels/draw-1-2" / path.name).read_bytes() == content
    assert (run / "labels/draw-1/answers.json").read_text() == "kept"
    with pytest.raises(InputError, match="drawn again"):
        labellers.answer(run, key, Place(rows[1]["item"], "both", "on_topic"), "yes")


def test_a_read_only_run_gives_its_result_and_stores_nothing(run, rows, tmp_path):
    first, other = sheet("first.csv", rows), shutil.copytree(run, tmp_path / "other")
    before = sorted(run.rglob("*"))
    # Permissions do not stop root, as whom tests often run.
    with patch.object(os, "access", lambda path, mode: (path, mode) != (run, os.W_OK)):
        result = api.validate([run, first], stored_scores=True)
        command("label", run, "--out", "same.csv")
        assert "read-only" in command("label", run, "--again", status=2)
    assert "Nothing was stored" in str(result) and "are stored in" not in str(result)
    assert result.to_dict() == as_json("validate", other, first, "--stored-scores")
    assert sorted(run.rglob("*")) == before and not Path("sheet.xlsx").exists()


def meanwhile(action):
    """Do something between `validate`'s reading and its writing."""
    measure = validation.validate
    return patch.object(validation, "validate", lambda *given: (action(), measure(*given))[1])


def test_an_answer_that_arrives_while_validate_works_is_kept(run, rows):
    with meanwhile(lambda: console_answer(run, rows[0]["item"])):
        assert "validate again" in give(sheet("first.csv", rows))
    assert counts(run) == {1001: 1, 1: 40} and not (run / "labels/validation.json").exists()


def test_a_sheet_is_not_stored_under_a_sample_that_was_drawn_meanwhile(run, rows):
    with meanwhile(lambda: api.label(run, Path("new.csv"), again=True)):
        assert "drawn again meanwhile" in give(sheet("first.csv", rows), status=2)
    assert not stored_labels(run)


def test_commands_and_the_console_take_turns(run, rows):
    labellers.add_labeller(run)
    parts = [sheet(f"{n}.csv", rows[n::4]) for n in range(4)]
    with ThreadPoolExecutor(8) as threads:
        jobs = [threads.submit(api.validate, [run, part], stored_scores=True) for part in parts]
        jobs += [threads.submit(console_answer, run, row["item"]) for row in rows[:12]]
        [job.result() for job in jobs]
    assert counts(run) == {1: 10, 2: 10, 3: 10, 4: 10, 1001: 12}


def test_a_sheet_that_holds_an_answer_is_replaced_only_by_force(run):
    for _ in range(2):
        command("label", run, "--out", "sheet.csv")
    filled = sheet("sheet.csv", answered(Path("sheet.csv"))).read_bytes()
    assert "--force" in command("label", run, "--out", "sheet.csv", "--again", status=2)
    assert Path("sheet.csv").read_bytes() == filled and not (run / "labels/draw-1").exists()
    command("label", run, "--out", "sheet.csv", "--force")
    assert not any(row["on_topic"] for row in read_sheet(Path("sheet.csv")))
    Path("sheet.csv").unlink()
    command("label", run, "--out", "sheet.csv")
    Path("empty.txt").touch()
    assert "is empty" in command("label", run, "--codebook", "empty.txt", status=2)
    book = ("--codebook", "sheet-codebook.txt", "--force")
    assert "is an input" in command("label", run, "--out", "sheet.csv", *book, status=2)
    assert "among the data" in command("label", run, "--out", run / "steps/s.csv", status=2)
    assert "among the data" in give("--out", run / "labels/answers.json", "--force", status=2)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_commands_loses_an_answer(run, rows, seed):
    rng, refused = random.Random(seed), 0
    people = [flipped(rows, *rng.sample(range(40), rng.choice([0, 1, 6]))) for _ in range(3)]
    for turn in range(25):
        before, given = stored_labels(run), []
        kind = rng.choice(["sheet", "sheet", "sheet", "console", "label", "validate"])
        if kind == "console":
            console_answer(run, rng.choice(rows)["item"], rng.choice(["yes", "no", "unsure"]))
        elif kind == "label":
            command("label", run, "--per-account", 10 + turn, "--out", "more.csv")
        else:
            names = rng.sample(["a/sheet.csv", "b/sheet.csv", "x.csv", "y.csv"], rng.randint(1, 2))
            for name in names if kind == "sheet" else ():
                own = rng.choice(people)[rng.choice([0, 0, 20]) :][: rng.randint(1, 40)]
                given.append((sheet(name, rng.sample(own, len(own))), own))
            flags = rng.choice([[], [], [], ["--model-labelled"], ["--labeller", "first"]])
            words = ["validate", str(run), *(str(path) for path, _ in given), *flags]
            files = label_files(run)
            if status := in_this_process([*words, "--stored-scores"]).returncode:
                assert status == 2 and label_files(run) == files
                refused, given = refused + 1, []
        now = stored_labels(run)
        if kind == "console":
            before = [x for x in before if x in now or x != read_answers(run).replaced[-1]]
        assert now[: len(before)] == before
        held = [{(x.item, x.answer) for x in now if x.labeller == n} for n in counts(run)]
        for _, own in given:
            assert any({(r["item"], r["on_topic"]) for r in own} <= theirs for theirs in held)
    assert len(counts(run)) > 2 and refused < 15


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Of 40 posts, four are by fern.fan, one names them, and one shares a short caption."""
    monkeypatch.chdir(tmp_path)
    words = [
        f"{'my dog' if n % 3 else 'my lunch'} {'abcdefgh'[n % 8]}{'vwxyz'[n // 8]}"
        for n in range(40)
    ]
    words[4], words[5] = "my dog with @fern.fan", words[0]
    steps = [
        {
            "account": f"a{n % 4}",
            "arm": ("control", "driven")[n % 2],
            "step": n // 4 + half,
            "author": "fern.fan" if n < 4 else f"maker{n}",
            "item_id": "" if n < 3 or n == 4 else f"p{n}",
            "caption": words[n] if half else "early",
            "topic": 0.9 if n % 3 else 0.1,
        }
        for half in (0, 10)
        for n in range(40)
    ]
    command("import", sheet("log.csv", steps), "--out", "run", "--keep-scores", "--topic", "pets")
    return Path("run")


def erase(run):
    command("erase", run, "--creator", "fern.fan", "--yes")


# The posts to confirm also come from before the window, where two posts have no other view.
@pytest.mark.parametrize(("options", "erased", "others"), [([], 5, 37), (PER_ACCOUNT, 4, 36)])
def test_a_sheet_from_before_an_erasure_counts_for_every_other_post(
    imported, options, erased, others
):
    command("label", imported, "--out", "blank.csv", *options)
    rows = answered(Path("blank.csv"))
    give(sheet("first.csv", rows))
    before = as_json("analyze", imported)["comparisons"][0]["corrected"]
    erase(imported)
    assert as_json("analyze", imported)["comparisons"][0]["corrected"] == before
    assert "0 new answers from labeller 1" in give("first.csv")
    said = give(sheet("second.csv", flipped(rows, *range(20))))
    assert f"second.csv: passed over {erased} rows of erased posts." in said
    assert counts(imported) == {1: erased + others, 2: others}
    swapped = [
        row | {"caption": other["caption"]} for row, other in zip(rows, rows[::-1], strict=True)
    ]
    assert "out of step" in give(sheet("sorted.csv", swapped), status=2)


@pytest.mark.parametrize("options", [[], ["--again"], ["--useful", 99], ["--show", "caption"]])
@pytest.mark.parametrize(("kind", "others"), [([], 37), (PER_ACCOUNT, 36)])
def test_an_erased_post_is_put_to_no_labeller(imported, options, kind, others):
    command("label", imported, "--out", "before.csv", *kind)
    erase(imported)
    export_run(imported, Path("export"), Exported(text=True))
    for place in (imported, "export"):
        command("label", place, "--out", "after.csv", *options, *kind * ("--again" in options))
        captions = [row["caption"] for row in read_sheet(Path("after.csv"))]
        assert len(captions) == others and all(captions)


def test_an_open_console_stops_showing_an_erased_post(imported):
    with console(imported) as client:
        client.submit("/runs/run/labels/sample", per_account=25)
        labeller = Client(client.new_labeller())
        assert "At most 40 more" in labeller.get(labeller.item).text
        erase(imported)
        assert "At most 36 more" in labeller.get(labeller.item).text


def test_useful_posts_from_before_an_erasure_still_teach(imported):
    command("label", imported, "--useful", 99, "--out", "blank.csv")
    filled = sheet("filled.csv", answered(Path("blank.csv")))
    erase(imported)
    given = run_training_set(imported, [filled], "pets")
    assert (given.labels >= 0).sum() == len(given.posts) == 36
    assert given.notes == ["filled.csv: passed over 4 rows of erased posts."]


def test_a_stored_sheet_gets_no_second_vote_when_it_teaches(run, rows):
    first = sheet("first.csv", rows)
    give(first, sheet("second.csv", flipped(rows, 0, 1, 2)))
    before = label_files(run)
    for sheets in ([], [first]):
        assert (run_training_set(run, sheets, "pets").labels >= 0).sum() == 37
    with pytest.raises(InputError, match=r"change 1 answer of theirs.*`validate`"):
        run_training_set(run, [sheet(first, flipped(rows, 5))], "pets")
    assert label_files(run) == before


def test_an_export_of_one_arm_holds_no_replaced_answer_of_another(run, rows):
    give(sheet("first.csv", rows))
    give(sheet("first.csv", flipped(rows, *range(40))), "--replace")
    export_run(run, Path("export"), Exported(arms=["driven"], text=False))
    answers = json.loads(Path("export/labels/answers.json").read_text())
    assert len(answers["labels"]) == len(answers["replaced"]) == 20


def test_several_labellers_rows_teach_as_one_post(run):
    votes = [["yes", "yes", "no"]] * 4 + [["no", "no"]] * 5 + [["yes", "no"]]
    rows = [
        {"id": item, "annotator": who, "on_topic": answer, "caption": f"post {item}"}
        for item, answers in enumerate(votes)
        for who, answer in enumerate(answers)
    ]
    given = table_training_set(sheet("studio.csv", rows), [], Selection(), "pets", Classifier())
    assert given.labels[:9].tolist() == [1] * 4 + [0] * 5 and not given.labels[9] >= 0
    assert [post.text for post in given.posts] == [f"post {item}" for item in range(10)]
