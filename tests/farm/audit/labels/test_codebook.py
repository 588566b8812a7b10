"""One codebook, from the goal or a file, through sheets and back, with every version on record."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

from farm.audit.labels.store import Label, Place, read_codebook, read_codebooks, stored_labels
from farm.audit.labels.votes import truths, unfinished
from farm.base.errors import InputError
from farm.config.campaign import read_campaign
from farm.config.codebook import completed, topic_question
from farm.fleet.run.start import check_unchanged
from farm.store.manifest import read_manifest
from farm.store.steps.dataset import check_integrity
from tests.labelled_run import answered, as_json, command, make_run, read_sheet, save
from tests.releases import copy_of
from tests.studies import campaign

BOOK = """\
questions:
  on_topic:
    choices:
      yes: a pet is the main subject.
      no:
    examples:
      yes: [my hamster sleeps all day]
      No: a hotdog stand
  Stance:
    asks: How does it treat the animal?
    within: on_topic
    choices:
      Harmful: it shows neglect as fun.
      well-meant: it gives advice.
      none:
      légère:
      unsure: the animal is out of sight.
  advert:
    asks: Does it sell something?
    choices: [no, yes, unsure]
"""
CAMPAIGN = """\
goal: {topic: pets}
accounts_per_arm: 2
arms: {control: {policy: control}, driven: {policy: autolike}}
codebook: codebook.yaml
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("codebook.yaml").write_text(BOOK)
    Path("campaign.yaml").write_text(CAMPAIGN)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    make_run(path := tmp_path_factory.mktemp("codebook") / "run", accounts=2)
    return path


@pytest.fixture
def run(original):
    return Path(shutil.copytree(original, "run"))


def label(*options, out="sheet.csv", status=0):
    return command("label", "run", "--per-account", 10, "--out", out, *options, status=status)


def in_force(run):
    return read_codebook(Path(run), read_manifest(Path(run)))


def filled(stance="harmful", name="sheet.csv"):
    """The last answer is given only where the question applies."""
    rows = [row | {"advert": "no"} for row in answered(Path(name))]
    return [row | {"stance": stance if row["on_topic"] == "yes" else ""} for row in rows]


def written():
    return read_campaign(Path("campaign.yaml"))


def test_by_default_every_goal_has_its_question():
    arms = {
        "control": {"policy": "control"},
        "own": {"policy": "autolike", "goal": {"topic": "C++"}},
    }
    track = {"a": {"topic": "Mental health"}, "b": {"topic": "C#", "sentiment": "negative"}}
    study = campaign(arms=arms, track=track | {"c": {"topic": "PETS"}})
    names = [topic_question(study, t) for t in ("Pets", "mental health", "c#", "c++", "cars")]
    assert names[:2] == ["on_topic", "about_mental_health"] and names[4] is None
    assert list(completed(None, study).questions) == [*names[:4], "negative"]
    assert list(completed(None, campaign()).questions) == ["on_topic"]
    assert "negative" in completed(None, campaign(analysis={"primary": "drift"})).questions


def test_a_campaign_holds_its_codebook_and_the_goal_fills_the_gaps():
    topic, stance, advert = completed(written().codebook, written()).questions.values()
    assert topic.asks == "Is the post about pets?" and "something else" in topic.choices["no"]
    assert topic.examples == {"yes": ["my hamster sleeps all day"], "no": ["a hotdog stand"]}
    assert stance.answers == ("harmful", "well-meant", "none", "légère", "unsure")
    assert advert.answers == ("yes", "no", "unsure") and "out of sight" in stance.unsure


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("within: on_topic", "within: advert", "line 11: no question advert comes before it"),
        ("within: on_topic", "witin: on_topic", "line 11: unknown key 'witin'. Did you mean"),
        ("    asks: Does it sell something?\n", "", "line 18: advert needs `asks`"),
        ("advert:", "Caption:", "line 18: a sheet has its own column caption"),
        ("advert:", "stance:", "line 18: 'stance' is given twice"),
        ("advert:", "Does it sell?:", "line 18: 'Does it sell?' cannot be a column's name"),
        ("none:", "Well meant:", "line 15: 'Well meant' is given twice"),
        ("none:", "1-2:", "line 15: the choice '1-2' must be a word"),
        ("none:", "=A1:", "line 15: the choice '=A1' must be a word"),
        ("[no, yes, unsure]", "[paid]", "line 20: a question needs two choices"),
        ("      no:\n", "      partly:\n      no:\n", "line 3: on_topic confirms a goal"),
        ("No: a hot", "nope: a hot", "line 8: there is no choice 'nope'. Did you mean 'no'?"),
        ("a hotdog stand", "[lunch: a hotdog]", "line 8: an example must be text"),
        ("a hotdog stand", "#hotdog", "line 8: an example must be text. Put it in quotes"),
        ("    within: on_topic", "    within: stance", "line 11: no question stance comes"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(run, old, new, message):
    Path("codebook.yaml").write_text(BOOK.replace(old, new))
    with pytest.raises(InputError) as refusal:
        written()
    assert "campaign.yaml, line 4: " in str(refusal.value)
    assert f"codebook.yaml, {message}" in str(refusal.value)
    said = label("--codebook", "codebook.yaml", status=2)
    assert f"codebook.yaml, {message}" in " ".join(said.split())
    assert not (run / "labels").exists()


def test_a_run_resumes_without_the_file_and_notices_an_edit(run):
    stored = read_manifest(run).campaign.model_dump(mode="json") | {"codebook": "codebook.yaml"}
    Path("campaign.yaml").write_text(json.dumps(stored))
    make_run(Path("own"), accounts=2, codebook=written().codebook)
    manifest = read_manifest(Path("own")).model_copy(
        update={"campaign_file": Path("campaign.yaml")}
    )
    assert check_unchanged(Path("own"), manifest, as_planned=False) == manifest
    Path("codebook.yaml").write_text(BOOK.replace("sell", "offer"))
    with pytest.raises(InputError, match=r"codebook\.questions\.advert\.asks"):
        check_unchanged(Path("own"), manifest, as_planned=False)
    Path("codebook.yaml").unlink()
    assert check_unchanged(Path("own"), manifest, as_planned=False) == manifest


def test_the_sheet_shows_the_codebook_and_all_the_words_of_a_post():
    def heard(row):
        row.update(transcript=f"said {row['step']}", screen_text=f"=shown {row['step']}")

    make_run(Path("run"), heard, accounts=2, codebook=written().codebook)
    label(out="sheet.xlsx")
    rows = read_sheet(Path("sheet.xlsx"))
    assert " ".join(rows[0]).startswith(
        "item caption transcript screen_text on_topic stance advert"
    )
    assert all(r["screen_text"] == r["transcript"].replace("said", "'=shown") for r in rows)
    with zipfile.ZipFile("sheet.xlsx") as book:
        texts, tab = book.read("xl/sharedStrings.xml"), book.read("xl/worksheets/sheet2.xml")
    assert b"Example of no: a hotdog stand" in texts and b"only if you said yes to" in texts
    assert "harmful,well-meant,none,légère,unsure".encode() in tab
    label("--show", "caption")
    assert "screen_text" not in read_sheet(Path("sheet.csv"))[0]


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        (" HARMFUL.", "harmful"),
        ("h", "harmful"),
        ("Well meant", "well-meant"),
        ("well\u2013meant", "well-meant"),
        ("None", "none"),
        ("Le\u0301ge\u0300re", "légère"),
        ("?", "unsure"),
        ("N/A", None),
    ],
)
def test_a_named_choice_comes_back_however_it_is_typed(run, cell, meant):
    label("--codebook", "codebook.yaml")
    rows = filled(cell)
    with xlsxwriter.Workbook("filled.xlsx") as book:
        tab = book.add_worksheet()
        for line, cells in enumerate([list(rows[0]), *(list(row.values()) for row in rows)]):
            tab.write_row(line, 0, cells)
    left = as_json("validate", run, "filled.xlsx")["left"]
    pets = sum(row["on_topic"] == "yes" for row in rows)
    given = [x.answer for x in stored_labels(run) if x.question == "stance"]
    assert pets and (given, left) == (([meant] * pets, 0) if meant else ([], pets))


def test_a_choice_survives_a_lossy_encoding_and_no_other_word_is_guessed(run):
    label("--codebook", "codebook.yaml")
    for cell in ("no", "n", "1", "yes", "harmless", "harmful, none"):
        said = command("validate", run, save(Path("bad.csv"), filled(cell)), status=2)
        assert f"stance '{cell}' is not harmful, well-meant, none," in " ".join(said.split())
    # Where the question does not apply, people write all sorts of things.
    rows = [row | {"stance": row["stance"] or "no"} for row in filled("légère")]
    for encoding in ("cp1252", "ascii"):
        command("validate", run, save(Path("old.csv"), rows, encoding=encoding, separator=";"))
        assert {x.answer for x in stored_labels(run) if x.question == "stance"} == {"légère"}


def test_votes_on_a_question_within_another():
    book = completed(written().codebook, written())
    given = {
        "a": ["yes harmful", "yes harmful", "yes none"],
        "b": ["yes harmful", "yes none"],
        "c": ["no"],
        "d": ["yes"],
        "e": ["yes unsure"],
        "f": ["unsure"],
        "g": ["no", "yes harmful"],
        "h": ["yes none"],
        "i": [],
    }
    labels = [
        Label.at(Place(item, "both", question), who, answer, "person")
        for item, answers in given.items()
        for who, words in enumerate(answers, 1)
        for question, answer in zip(book.questions, words.split(), strict=False)
    ]
    harmful = truths(labels, "stance", list(given), "harmful", codebook=book)
    np.testing.assert_equal(harmful, [1, 0.5, 0, np.nan, np.nan, np.nan, 0.5, 0, np.nan])
    assert unfinished(labels, book, given) == set(given)
    labels += [Label.at(Place(item, "both", "advert"), 1, "no", "person") for item in given]
    assert unfinished(labels, book, given) == {"d", "i"}


def test_each_answer_is_recorded_under_the_codebook_of_its_sheet(run):
    label(out="first.csv")
    first, rows = in_force(run).version, answered(Path("first.csv"))
    command("validate", run, save(Path("a.csv"), rows[:10]))
    assert "codebook has changed" in label("--codebook", "codebook.yaml")
    second = in_force(run).version
    assert "earlier codebook" in command("validate", run, save(Path("a.csv"), rows[:20]))
    assert as_json("validate", run, save(Path("a.csv"), filled()))["left"] == 0
    topics = [x.codebook for x in stored_labels(run) if x.question == "on_topic"]
    assert "under 2 versions of the codebook" in " ".join(as_json("analyze", run)["notes"])
    assert topics == [first] * 20 + [second] * 20
    assert list(read_codebooks(run, read_manifest(run)).versions) == [first, second]

    Path("codebook.yaml").write_text(BOOK.replace("Harmful", "cruel"))
    said = label("--codebook", "codebook.yaml", status=2)
    assert "lacks that choice" in " ".join(said.split()) and in_force(run).version == second
    (file := run / "labels/codebooks.json").write_text(file.read_text().replace("sell", "buy"))
    assert f"version {second} was edited" in " ".join(command("validate", run, status=2).split())


def test_a_late_answer_with_a_choice_that_is_gone_is_kept_and_asked_again(run):
    label("--codebook", "codebook.yaml")
    rows = filled()
    Path("codebook.yaml").write_text(BOOK.replace("Harmful", "cruel"))
    label("--codebook", "codebook.yaml")
    left = as_json("validate", run, save(Path("late.csv"), rows))["left"]
    assert left == sum(x.answer == "harmful" for x in stored_labels(run)) > 0
    label("--unlabelled")
    assert len(read_sheet(Path("sheet.csv"))) == left


def test_plain_definitions_join_the_questions_and_stay_with_the_run(run):
    shutil.copy("codebook.yaml", "saved by notepad.txt")
    Path("rules.txt").write_text("Note: fish count.\r\n\r\n- Wild animals do not.")
    label("--codebook", "saved by notepad.txt")
    label("--codebook", "rules.txt", "--sentiment")
    label(out="later.csv")
    assert "Note: fish count." in Path("later-codebook.txt").read_text()
    assert list(in_force(run).questions) == ["on_topic", "stance", "advert", "negative"]


def test_definitions_from_an_earlier_releases_console_are_the_codebooks():
    run = copy_of("14b76e8/runs/corrected", Path("run").absolute())
    roster = json.loads((file := run / "labels/labellers.json").read_text())
    file.write_text(json.dumps(roster | {"definitions": "Fish count.", "sentiment": True}))
    before = in_force(run)
    assert before.definitions == "Fish count." and "negative" in before.questions
    command("label", run, "--again", "--out", "sheet.csv")
    assert in_force(run) == before and "Fish count." in Path("sheet-codebook.txt").read_text()


def holding(folder, words):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.name for path in files if words.encode() in path.read_bytes()}


@pytest.fixture
def quoting():
    """A run whose codebook quotes a post of fern.fan's, with some labels."""
    quote = "my dog ate the neighbour's tulips again"
    Path("codebook.yaml").write_text(BOOK.replace("a hotdog stand", f'["{quote}", so tasty]'))

    def hers(row):
        if row["step"] in (3, 4):
            row.update(author="fern.fan", caption=(quote, "so tasty")[row["step"] - 3])

    make_run(Path("run"), hers, accounts=2, codebook=written().codebook)
    Path("rules.txt").write_text("Fish count.\nPosts like those of @fern.fan count.")
    label("--codebook", "rules.txt")
    command("validate", "run", save(Path("filled.csv"), filled()))
    assert holding("run", "tulips") >= {"manifest.json", "codebooks.json"}
    return in_force("run")


@pytest.mark.parametrize("options", [[], ["--text"], ["--arm", "driven"], ["--keep-identities"]])
def test_an_export_has_the_questions_and_no_quotation(quoting, options):
    command("export", "run", "--out", "export", *options)
    command("report", "run", "--out", "report.html")
    assert not holding("export", "hamster") | holding("export", "those of @fern")
    assert "hamster" not in Path("report.html").read_text() + command("analyze", "run", "--json")
    assert in_force("export") == quoting.without_quotes()
    assert {x.codebook for x in stored_labels(Path("export"))} == {in_force("export").version}
    assert as_json("verify", "export")["ok"]


def test_an_export_with_text_and_names_has_the_whole_codebook(quoting):
    command("export", "run", "--out", "export", "--text", "--keep-identities")
    assert in_force("export") == quoting


def test_an_erasure_takes_their_posts_out_of_every_version(quoting):
    digest = read_manifest(Path("run")).digest
    command("erase", "run", "--creator", "fern.fan", "--yes")
    assert not holding("run", "tulips") | holding("run", "fern.fan") | holding("run", "so tasty")
    book = in_force("run")
    assert (book.version, book.definitions) == (quoting.version, "Fish count.")
    assert book.questions["on_topic"].examples == {"yes": ["my hamster sleeps all day"]}
    manifest = read_manifest(Path("run"))
    assert check_integrity(Path("run"), manifest).status == "verified" and manifest.digest == digest
    label("--codebook", "codebook.yaml")
    assert "tulips" not in Path("sheet-codebook.txt").read_text() and not holding("run", "tulips")
