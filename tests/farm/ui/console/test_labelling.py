"""Labelling in the console gives the labels that sheets give."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from farm.audit.labels.store import stored_labels
from tests.farm.ui.console.harness import Client, console, finished_run
from tests.labelled_run import answered, as_json, command, is_pet, read_sheet, save


@pytest.fixture
def run(tmp_path):
    return finished_run(tmp_path / "run", accounts=2)


def press(labeller, choice=None, page=None):
    """With no choice, the right answer. Returns the item that was shown."""
    page = labeller.page("/label/item") if page is None else page
    fields = dict(page.forms[0].fields)
    choice = choice or ("yes" if is_pet(page.find_class("words")[0].text) else "no")
    labeller.submit("/label/item", **fields, choice=choice)
    return fields.get("item")


def answers(run):
    return [(label.item, label.question, label.answer) for label in stored_labels(run)]


def test_it_is_the_sheets_sample_and_validates_like_a_sheet(run, tmp_path):
    other = finished_run(tmp_path / "other", accounts=2)
    command("label", other, "--out", tmp_path / "sheet.csv", "--per-account", 5)
    sheet = save(tmp_path / "filled.csv", answered(tmp_path / "sheet.csv"))
    with console(run) as client:
        labeller = Client(client.new_labeller())
        assert [press(labeller) for _ in range(20)] == [row["item"] for row in read_sheet(sheet)]
        assert "Every item is labelled" in labeller.get("/label/item").text
    flag = "--stored-scores"
    assert as_json("validate", run, flag) == as_json("validate", other, sheet, flag)
    assert as_json("validate", run, sheet, flag)["labellers"] == 2


def test_a_labeller_learns_nothing_of_accounts_arms_or_scores(run):
    for session in range(1, 5):
        (folder := run / f"evidence/s000{session}").mkdir(parents=True)
        for step in range(160):
            Image.new("RGB", (4, 8)).save(folder / f"{step:06}.jpg", comment="s000")
    with console(run) as client:
        labeller = Client(client.new_labeller())
        assert "Content warning" in labeller.first.text
        assert 'class="words"' not in labeller.first.text
        (picture,) = labeller.page("/label/item").xpath("//img/@src")
        responses = [labeller.first, labeller.get("/label/item"), labeller.get(picture)]
    seen = " ".join(response.text for response in responses[:2])
    assert responses[-1].headers["content-type"] == "image/jpeg"
    telling = ("s000", "a0", "driven", "control", "0.9", "0.1", "/runs/")
    assert [word for word in telling if word in seen] == []
    assert not {"last-modified", "etag"} & set(responses[-1].headers)
    assert b"s000" not in responses[-1].content


def test_undo_takes_back_answers_and_skips_in_order(run):
    with console(run) as client:
        client.submit(
            "/runs/run/labels/sample", per_account=5, sentiment="on", definitions="<b>Eel"
        )
        labeller = Client(client.new_labeller())
        assert "<b>Eel" in labeller.page("/label/item").find(".//aside").text_content()
        first, same, skipped, third = (press(labeller, c) for c in ("yes", "no", "skip", "unsure"))
        assert first == same != skipped != third
        given = [(first, "on_topic", "yes"), (first, "negative", "no")]
        stale = labeller.page("/label/item")
        for _ in range(2):
            press(labeller, "undo", stale)
            assert answers(run) == given
        assert [press(labeller, "undo") for _ in range(3)] == [third, skipped, first]
        assert not (run / "labels/answers.json").exists()
        stale = labeller.page("/label/item")
        for choice in ("yes", "no"):
            press(labeller, choice, stale)
        assert answers(run) == given[:1]
        assert labeller.post("/label/item", {"item": "x", "choice": "yes"}).status_code == 404


def test_several_people_label_at_once_and_no_answer_is_lost(run):
    with console(run) as client, ThreadPoolExecutor() as threads:
        people = [Client(client.new_labeller()) for _ in range(3)]
        first, *others = threads.map(lambda one: [press(one) for _ in range(6)], people)
        assert others == [first, first]
        assert press(Client(client.new_labeller(unlabelled="on"))) not in first
    assert len({(label.labeller, label.item) for label in stored_labels(run)}) == 19


def test_a_link_ends_when_it_is_turned_off_or_the_sample_is_drawn_again(run, tmp_path):
    with console(run) as client:
        one, two = (Client(client.new_labeller()) for _ in range(2))
        press(one)
        client.submit("/runs/run/labels/labellers/1001", off="yes")
        assert [person.get("/label/item").status_code for person in (one, two)] == [404, 200]
        assert len(answers(run)) == 1
        command("label", run, "--again", "--out", tmp_path / "sheet.csv")
        assert "no longer works" in two.get("/label/item").text
