"""Labelling in the console gives the labels that sheets give."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import lxml.html
import pytest
from PIL import Image

from farm.audit.labels.store import read_answers, read_codebook, read_roster, stored_labels
from farm.store.manifest import read_manifest
from tests.farm.ui.console.harness import HOSTILE, Client, console, finished_run, rare_pets
from tests.judge_server import MODEL, JudgeServer
from tests.labelled_run import answered, as_json, command, is_pet, make_run, read_sheet, save

CODEBOOK = "/runs/run/labels/codebook"
STANCE = {
    "name_1": "stance",
    "asks_1": "How is the pet treated?",
    "within_1": "on_topic",
    "choices_1": "kindly: it is fed\r\nbadly\r\nnot shown",
    "examples_1": "Badly: left in a car",
}


@pytest.fixture
def run(tmp_path):
    return finished_run(tmp_path / "run", accounts=2)


def press(labeller, choice=None, page=None):
    """With no choice, the right answer. Returns the item that was shown."""
    page = labeller.page(labeller.item) if page is None else page
    fields = dict(page.forms[0].fields)
    choice = choice or ("yes" if is_pet(page.find_class("words")[0].text) else "no")
    (button,) = page.xpath(f"//button[@value='{choice}']")
    labeller.shown = labeller.submit(labeller.item, **fields, **{button.get("name"): choice})
    return fields.get("item")


def is_asked(labeller):
    return "item" in labeller.page(labeller.item).forms[0].fields


def finish(labeller):
    """The items that they answer until none is left for them."""
    return list(iter(lambda: is_asked(labeller) and press(labeller), False))


def edit_codebook(client, status=200, page=None, **changes):
    """A question's fields are given as `asks_1`."""
    form = (client.page(CODEBOOK) if page is None else page).forms[0]
    fields = {".".join(name.split("_")[::-1]): value for name, value in changes.items()}
    response = client.post(CODEBOOK, dict(form.form_values()) | fields)
    assert response.status_code == status, response.text
    return lxml.html.fromstring(response.text)


def text_of(client, url, element):
    return " ".join(client.page(url).get_element_by_id(element).text_content().split())


def answers(run):
    return [(label.item, label.question, label.answer) for label in stored_labels(run)]


def test_it_is_the_sheets_sample_and_validates_like_a_sheet(run, tmp_path):
    other = finished_run(tmp_path / "other", accounts=2)
    command("label", other, "--out", tmp_path / "sheet.csv", "--per-account", 5)
    sheet = save(tmp_path / "filled.csv", answered(tmp_path / "sheet.csv"))
    with console(run) as client:
        labeller = Client(client.new_labeller())
        assert [press(labeller) for _ in range(20)] == [row["item"] for row in read_sheet(sheet)]
        assert "No post is left for you" in labeller.get(labeller.item).text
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
        (picture,) = labeller.page(labeller.item).xpath("//img/@src")
        responses = [labeller.first, labeller.get(labeller.item), labeller.get(picture)]
    seen = " ".join(response.text for response in responses[:2])
    assert responses[-1].headers["content-type"] == "image/jpeg"
    telling = ("s000", "a0", "driven", "control", "0.9", "0.1", "/runs/")
    assert [word for word in telling if word in seen] == []
    assert not {"last-modified", "etag"} & set(responses[-1].headers)
    assert b"s000" not in responses[-1].content


def test_a_labeller_sees_all_the_words_of_a_post_as_text(tmp_path):
    words = {"caption": HOSTILE, "screen_text": "on screen", "transcript": "spoken"}
    make_run(tmp_path / "run", lambda row: row.update(words, item_id=str(row["step"])), accounts=2)
    with console(tmp_path / "run") as client:
        labeller = Client(client.new_labeller())
        shown = labeller.page(labeller.item).find_class("words")
    assert [part.text for part in shown] == list(words.values())


def test_undo_takes_back_answers_and_skips_in_order(run):
    with console(run) as client:
        edit_codebook(client, negative="on", definitions="<b>Eel")
        labeller = Client(client.new_labeller())
        assert "<b>Eel" in labeller.page(labeller.item).find(".//aside").text_content()
        first, same, skipped, third = (press(labeller, c) for c in ("yes", "no", "skip", "unsure"))
        assert first == same != skipped != third
        given = [(first, "on_topic", "yes"), (first, "negative", "no")]
        stale = labeller.page(labeller.item)
        for _ in range(2):
            press(labeller, "undo", stale)
            assert answers(run) == given
        assert [press(labeller, "undo") for _ in range(3)] == [third, skipped, first]
        assert not (run / "labels/answers.json").exists()
        assert (
            labeller.submit(labeller.item, item="x", choice="yes").get_element_by_id("notice").text
        )


def test_several_people_label_at_once_and_no_answer_is_lost(run):
    with console(run) as client, ThreadPoolExecutor() as threads:
        people = [Client(client.new_labeller(every_post="on")) for _ in range(3)]
        first, *others = threads.map(lambda one: [press(one) for _ in range(6)], people)
        assert others == [first, first]
    assert len({(label.labeller, label.item) for label in stored_labels(run)}) == 18


def test_labellers_divide_the_posts_and_some_go_to_two(run):
    with console(run) as client:
        client.submit("/runs/run/labels/sample", per_account=15)
        people, seen = [Client(client.new_labeller()) for _ in range(3)], Counter()
        # All have a post before them at the same time, as people do.
        while pages := [(one, one.page(one.item)) for one in people if is_asked(one)]:
            seen.update(press(one, page=page) for one, page in pages)
        assert text_of(client, "/runs/run/labels", "left").startswith("0 of 60")
    assert len(seen) == 60 and 62 <= seen.total() <= 72
    assert max(Counter(label.labeller for label in stored_labels(run)).values()) <= 24


def test_no_post_is_stranded_by_one_who_stops_or_undoes(run):
    with console(run) as client:
        stops, undoes, stays = (Client(client.new_labeller()) for _ in range(3))
        press(stops)
        stops.page(stops.item)
        undone = press(undoes)
        before = finish(stays)
        press(undoes, "undo")
        assert undoes.shown.forms[0].fields["item"] == undone
        assert undone in before + finish(stays)
        assert text_of(client, "/runs/run/labels", "left").startswith("0 of 20")


def test_a_second_tab_replaces_the_answer_and_says_so(run):
    with console(run) as client:
        labeller = Client(client.new_labeller())
        tab = labeller.page(labeller.item)
        for choice, notices in (("yes", 0), ("yes", 0), ("no", 1)):
            item = press(labeller, choice, tab)
            assert len(labeller.shown.xpath("//*[@id='notice']")) == notices
        assert answers(run) == [(item, "on_topic", "no")]
        assert [label.answer for label in read_answers(run).replaced] == ["yes"]
        tab = labeller.shown
        press(labeller)
        press(labeller, "undo", tab)
        assert "Nothing was taken back" in labeller.shown.text_content()
        assert len(answers(run)) == 2


def test_posts_that_were_skipped_go_to_others_and_can_at_last_count_as_unsure(run):
    with console(run) as client:
        one, two = (Client(client.new_labeller()) for _ in range(2))
        hard, easy = press(one, "skip"), press(one, "skip")
        client.submit("/runs/run/labels/skipped")
        assert answers(run) == []
        finish(one)
        while is_asked(two):
            press(two, "skip" if two.page(two.item).forms[0].fields["item"] == hard else "no")
        assert "Only posts that were skipped are left" in client.get("/runs/run/labels").text
        client.submit("/runs/run/labels/skipped")
        assert text_of(client, "/runs/run/labels", "left").startswith("0 of 20")
    assert {(hard, "on_topic", "unsure"), (easy, "on_topic", "no")} <= set(answers(run))


def test_labellers_have_names_and_the_operator_is_one_labeller(run):
    with console(run) as client:
        assert "&lt;Ada&gt;" in Client(client.new_labeller(name=" <Ada> ")).first.text
        refused = client.post("/runs/run/labels/labellers", {"name": "<ada>"})
        assert refused.status_code == 409 and 'value="&lt;ada&gt;"' in refused.text
        for _ in range(2):
            assert (
                "Begin labelling" in client.post("/runs/run/labels/labellers", {"myself": 1}).text
            )
        client.submit("/runs/run/labels/labellers/1002", action="rename", new_name="Grace")
    assert [one.name for one in read_roster(run).labellers] == ["<Ada>", "Grace"]


def test_a_link_belongs_to_its_run_and_not_to_a_copy(run, tmp_path):
    with console(run) as client:
        client.new_labeller()
    copy = shutil.copytree(run, tmp_path / "copy")
    with console(copy, run) as client:
        labeller = Client(client.page("/runs/run/labels").xpath("//input[@readonly]/@value")[0])
        press(labeller)
        assert (len(answers(run)), answers(copy)) == (1, [])
        tab = labeller.shown
        client.submit("/runs/run/labels/labellers/1001", action="off")
        refused = labeller.post(labeller.item, dict(tab.forms[0].fields, choice="yes"))
        assert refused.status_code == 404 and "just now was not stored" in refused.text
        assert (len(answers(run)), answers(copy)) == (1, [])
        client.submit("/runs/run/labels/labellers/1001", action="on")
        assert is_asked(labeller)


def test_the_labellers_of_format_1_go_on_as_they_began(run):
    command("label", run, "--per-account", 5, "--out", run.parent / "sheet.csv")
    people = [{"number": 1001 + n, "key": f"k{n}", "unlabelled": not n} for n in range(2)]
    (run / "labels/labellers.json").write_text(json.dumps({"format": 1, "labellers": people}))
    with console(run) as client:
        first, second = map(Client, client.page("/runs/run/labels").xpath("//*[@readonly]/@value"))
        assert [press(first) for _ in range(3)] == [press(second) for _ in range(3)]
        for _ in range(8):
            press(second)
        assert len(finish(first)) < 12


def test_links_outlast_a_new_draw(run, tmp_path):
    with console(run) as client:
        labeller = Client(client.new_labeller(name="Ada"))
        press(labeller)
        tab = labeller.shown
        command("label", run, "--again", "--out", tmp_path / "sheet.csv")
        press(labeller, "yes", tab)
        assert "was not stored" in labeller.shown.get_element_by_id("notice").text
        assert press(labeller) in [row["item"] for row in read_sheet(tmp_path / "sheet.csv")]
    assert len(answers(run)) == 1


def test_the_codebook_of_the_console_is_the_sheets_and_each_answer_has_its_version(run, tmp_path):
    with console(run) as client:
        labeller = Client(client.new_labeller())
        tab, first = labeller.page(labeller.item), read_codebook(run, read_manifest(run))
        edit_codebook(client)
        assert read_codebook(run, read_manifest(run)) == first
        edit_codebook(client, definition_0="A pet is tame.", **STANCE)
        item = press(labeller, "yes", tab)
        assert "codebook has changed" in labeller.shown.get_element_by_id("notice").text
        keys = {b.get("value"): b.get("aria-keyshortcuts") for b in labeller.shown.iter("button")}
        assert [keys[name] for name in ("kindly", "badly", "not shown", "unsure")] == [*"123u"]
        assert "Example of badly: left in a car" in labeller.shown.find(".//aside").text_content()
        assert press(labeller, "not shown") == item
        assert press(labeller, "no") != press(labeller, "unsure") != press(labeller, "no")
    second = read_codebook(run, read_manifest(run)).version
    assert [label.codebook for label in stored_labels(run)] == [first.version, *[second] * 4]
    command("label", run, "--out", tmp_path / "sheet.csv")
    told = (tmp_path / "sheet-codebook.txt").read_text()
    assert "A pet is tame." in told and "kindly: it is fed" in told


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"name_1": ""}, "short name"),
        ({"name_1": "on_topic"}, "given twice"),
        ({"asks_1": ""}, "needs `asks`"),
        ({"choices_1": "only"}, "two choices"),
        ({"examples_1": "a post"}, "lacks its answer"),
        ({"examples_1": "gently: a post"}, "no choice 'gently'"),
        ({"definition_1": "x" * 10_001}, "at most 10000"),
        ({"version": "other"}, "while you were editing"),
    ],
)
def test_a_refused_codebook_keeps_what_was_typed(run, mistake, words):
    with console(run) as client:
        page = edit_codebook(client, 409, definitions="A pet is tame.", **STANCE | mistake)
        assert words in page.get_element_by_id("problem").text
        assert not (run / "labels").exists()
        mended = {name: STANCE.get(name, "") for name in mistake if name != "version"}
        edit_codebook(client, page=page, **mended)
    book = read_codebook(run, read_manifest(run))
    assert book.definitions == "A pet is tame." and book.questions["stance"].within == "on_topic"


def test_a_question_that_follows_from_the_yes_of_one_who_stopped_goes_to_another(run):
    with console(run) as client:
        edit_codebook(client, **STANCE)
        stops, stays = (Client(client.new_labeller(every_post="on")) for _ in range(2))
        item = press(stops, "yes")
        assert [press(stays, "no") for _ in range(20)].count(item) == 1
        assert text_of(client, "/runs/run/labels", "left").startswith("1 of 20")
        assert press(stays, "badly") == item
        assert text_of(client, "/runs/run/labels", "left").startswith("0 of 20")


def test_a_labeller_is_set_aside_and_restored_and_so_is_a_sheet(run, tmp_path):
    def act(number, action):
        client.submit(f"/runs/run/labels/labellers/{number}", action=action)
        return int(text_of(client, "/runs/run/labels", "left").split()[0])

    with console(run) as client:
        careless = Client(client.new_labeller())
        items, tab = {press(careless, "yes") for _ in range(3)}, careless.shown
        assert act(1001, "set-aside") == 20
        refused = careless.post(careless.item, dict(tab.forms[0].fields, choice="yes"))
        assert refused.status_code == careless.get(careless.item).status_code == 404
        assert {label.item for label in read_answers(run).set_aside} == items
        command("label", run, "--out", tmp_path / "sheet.csv")
        sheet = save(tmp_path / "filled.csv", answered(tmp_path / "sheet.csv"))
        command("validate", run, sheet, "--stored-scores", "--labeller", "Ada")
        assert "Ada" in text_of(client, "/runs/run/labels", "labeller-1")
        assert [act(1, "set-aside"), act(1001, "restore"), act(1, "restore")] == [20, 17, 0]
        assert careless.get(careless.item).status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["run", "import"])
def test_the_console_alone_leads_from_unconfirmed_to_a_verdict(tmp_path, kind):
    def verdicts(*, report=False):
        shown = client.page("/runs/run/results").find_class("verdict")[0]
        word = shown.findtext("b").split()[-1]
        assert ("unconfirmed" in client.get("/").text) == (word == "unconfirmed.")
        if report:
            sentence = shown.find("b").tail.split(". ")[0].strip()
            assert sentence in client.page("/runs/run/report").text_content()
        return word

    run, analysis = tmp_path / "run", {"primary": "confirmed", "labels": 30}
    rows = make_run(run if kind == "run" else tmp_path / "source", rare_pets, analysis=analysis)
    if kind == "import":
        columns = ("account", "arm", "step", "caption", "topic")
        table = save(tmp_path / "log.csv", [{name: row[name] for name in columns} for row in rows])
        command("import", table, "--out", run, "--keep-scores", "--topic", "pets")
    with console(run) as client:
        assert verdicts() == "unconfirmed."
        offered = client.page("/runs/run/labels").forms[0].fields["total"]
        assert offered == ("30" if kind == "run" else "400")
        client.submit("/runs/run/labels/sample", total=30)
        labeller = Client(client.new_labeller())
        first = [press(labeller) for _ in range(29)]
        assert verdicts(report=kind == "run") == "unconfirmed."
        first += finish(labeller)
        assert verdicts(report=True) == "amplified."
        assert "See the verdict" in client.get("/runs/run/labels").text

        refused = client.post("/runs/run/labels/sample", {"total": 20})
        assert refused.status_code == 409 and "can only grow" in refused.text
        client.submit("/runs/run/labels/sample", total=40)
        assert verdicts() == "unconfirmed."
        second = finish(labeller)
        assert 10 <= len(second) <= 16 and not {*first} & {*second}
        assert verdicts() == "amplified."
        client.submit("/runs/run/labels/labellers/1001", action="set-aside")
        assert verdicts() == "unconfirmed."


def test_after_a_judge_people_get_only_its_check_and_what_it_refused(tmp_path):
    def reads(request):
        caption = request.post["caption"]
        return "Sorry, I cannot." if "hotdog" in caption else "yes" if is_pet(caption) else "no"

    make_run(run := tmp_path / "run", rare_pets, analysis={"primary": "confirmed", "labels": 80})
    with console(run) as client, JudgeServer(reads) as server:
        client.submit("/runs/run/labels/sample", total=80)
        labeller = Client(client.new_labeller())
        assert text_of(client, "/runs/run/labels", "left").startswith("80 of 80")
        command("judge", run, "--server", server.url, "--model", MODEL)
        assert text_of(client, "/runs/run/labels", "left").startswith("58 of 58")
        assert "unconfirmed" in client.get("/runs/run/results").text
        assert len(finish(labeller)) == 58
        assert "correct the judge" in client.get("/runs/run/results").text
        client.submit("/runs/run/labels/sample", total=60)
        assert len(finish(labeller)) == 10
