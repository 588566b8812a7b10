"""The console in a real browser, by keyboard alone, at a phone's width."""

from urllib.parse import urlsplit

import pytest
from PIL import Image
from playwright.sync_api import expect

from farm.audit.labels.store import stored_labels
from farm.fleet.run import control
from farm.store.folder import RunFolder
from farm.store.status import read_status
from tests.chaos import eventually
from tests.farm.ui.console.browser import CHROMIUM, chromium
from tests.farm.ui.console.harness import (
    ARMS,
    HOSTILE,
    LiveBench,
    console,
    finished_run,
    rare_pets,
    report_status,
)
from tests.labelled_run import as_json, is_pet, make_run

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH: apt install chromium"),
]
expect.set_options(timeout=60_000)

NOTIFICATIONS = """
window.notified = [];
window.Notification = class {
  static permission = "granted";
  constructor(title, options) { notified.push(options.body); }
};
"""
PRESS = """
action => document.body.appendChild(
  Object.assign(document.createElement("form"), { method: "post", action })).submit()
"""
CYRILLIC_Y_TWICE = """
for (const wait of [0, 150]) setTimeout(() => document.body.dispatchEvent(
  new KeyboardEvent("keydown", { key: "\\u043d", code: "KeyY", bubbles: true })), wait);
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Afterwards, nothing has come from elsewhere, no script has failed, and the page fits."""
    with browser.new_context(viewport={"width": 375, "height": 740}) as context:
        page, hosts, errors = context.new_page(), set(), []
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert (hosts, errors) == ({"127.0.0.1"}, [])
        assert page.evaluate("[window.hacked, document.documentElement.scrollWidth]") == [None, 375]


def reach(page, target):
    """Tab to it."""
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail("the keyboard does not reach it")


def press(page, role, name):
    reach(page, page.get_by_role(role, name=name, exact=True).first)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_a_watcher_clears_a_challenge_pauses_and_notices_a_dead_console(page, tmp_path):
    bench = LiveBench(tmp_path / "run", steps=2000, arms=ARMS)
    page.add_init_script(NOTIFICATIONS)
    with bench.live() as running:
        with console(tmp_path / "run") as client:
            page.goto(client.new_watcher("Night shift").link)
            expect(page.locator(".tile.working")).to_have_count(2)
            reach(page, other := page.get_by_role("link", name="VIRTUAL0001"))
            bench.lab.cover("VIRTUAL0002", "challenge")
            held = page.locator(".tile").first
            expect(held).to_contain_text("asks for proof")
            expect(held.locator("img")).not_to_have_js_property("naturalWidth", 0)
            expect(held.get_by_role("button")).to_have_text(["Try again", "Pause"])
            expect(page).to_have_title("(1) Rack · feedaudit")
            expect(other).to_be_focused()
            notified = page.evaluate("notified")
            assert notified[0].startswith("Phone VIRTUAL0002 in lab lab: The app asks for proof")

            bench.lab.cover("VIRTUAL0002", None)
            press(page, "button", "Try again")
            assert "Needs a person" not in held.inner_text()
            expect(page.locator(".tile.working")).to_have_count(2)
            press(page, "button", "Pause")
            expect(page.locator(".tile.paused")).to_have_count(2)
            expect(page.locator(".log")).to_contain_text("Night shift paused the run")
            expect(page.locator("main").get_by_role("button")).to_have_count(0)
        expect(page.get_by_role("alert")).to_contain_text("Contact is lost")
        assert running.is_alive()


def test_a_paused_phone_outlasts_the_runs_pause_and_a_double_click(page, tmp_path):
    def steps():
        return [phone.steps for phone in read_status(tmp_path / "run").phones]

    bench = LiveBench(tmp_path / "run", steps=2000, arms=ARMS, watch_s=6)
    with bench.live(), console(tmp_path / "run") as client:
        page.goto(client.link)
        press(page, "link", "VIRTUAL0001")
        press(page, "button", "Pause")
        press(page, "button", "Give the account up…")
        expect(page.locator("main")).to_contain_text("will count it as lost")
        press(page, "link", "No, go back")
        press(page, "button", "Pause")
        expect(page.locator(".tile.paused")).to_have_count(2)
        paused_at = steps()
        page.get_by_role("button", name="Resume").dblclick(delay=300)
        expect(page.locator(".tile.working")).to_have_count(1)
        eventually(lambda: steps()[1] > paused_at[1])
        assert steps()[0] == paused_at[0]

        # A press on a page that is out of date.
        control.pause(tmp_path / "run", [])
        page.evaluate(PRESS, "/runs/run/orders/pause")
        expect(page.locator("#refusal")).to_contain_text("Nothing was changed")
        client.submit("/runs/run/orders/resume")
        expect(page.locator(".tag.running")).to_be_visible()


def test_a_negative_pathway_is_blurred_until_asked_for(page, tmp_path):
    run = finished_run(tmp_path / "run", accounts=2, goal={"sentiment": "negative"})
    (run / "evidence/s0001").mkdir(parents=True)
    Image.new("RGB", (90, 200), "teal").save(run / "evidence/s0001/000000.jpg")
    with console(run) as client:
        page.goto(client.link)
        press(page, "link", "Pathways")
        press(page, "link", "a00")
        expect(page.locator(".strip").first.locator("a")).to_have_count(160)
        first, second = (page.locator(".item").nth(number) for number in (0, 1))
        expect(first.locator(".words").first).to_contain_text(HOSTILE)
        for part in (first.locator("img"), first.locator(".post > div")):
            expect(part).not_to_have_css("filter", "none")
        reach(page, first.get_by_role("checkbox"))
        page.keyboard.press("Space")
        for part in (first.locator("img"), first.locator(".post > div")):
            expect(part).to_have_css("filter", "none")
        expect(second.locator(".post > div")).not_to_have_css("filter", "none")

        page.reload()
        reach(page, page.get_by_label("Words"))
        page.keyboard.type("my ferret")
        press(page, "button", "Filter")
        captions = page.locator(".words[dir]").all_inner_texts()
        assert captions and all("my ferret" in caption for caption in captions)
        page.get_by_role("link", name="Report").click()
        expect(page.locator("body")).to_contain_text("Verdict")


def begin(page, link):
    page.goto(link)
    expect(page.locator("main")).to_contain_text("Content warning")
    press(page, "link", "Begin labelling Enter")


def has_labelled(page, count):
    expect(page.locator("#count")).to_contain_text(f"You have labelled {count}.")


def test_no_answer_is_lost_doubled_or_given_to_another_labeller(page, tmp_path):
    def long_posts(row):
        row["caption"] += " and so on" * 300

    def stored():
        return [(label.labeller, label.answer) for label in stored_labels(run)]

    make_run(run := tmp_path / "run", long_posts, accounts=2)
    yes, other = page.get_by_role("button", name="Yes"), page.context.new_page()
    with console(run) as client:
        begin(page, link := client.new_labeller())
        begin(other, client.new_labeller())
        page.bring_to_front()
        for height in (0, 1500):
            page.evaluate(f"scrollTo(0, {height})")
            expect(yes).to_be_in_viewport(ratio=1)
        # Two presses that the browser takes for one double click, and two that it does not.
        box = yes.bounding_box()
        page.mouse.dblclick(box["x"] + 9, box["y"] + 9, delay=200)
        has_labelled(page, 1)
        expect(page.locator("#last")).to_contain_text("Saved: yes")
        assert page.evaluate("scrollY") == 0
        page.evaluate(CYRILLIC_Y_TWICE)
        has_labelled(page, 2)
        page.keyboard.press("z")
        has_labelled(page, 1)
        assert stored() == [(1001, "yes")]

        with RunFolder(run).labels_lock():
            page.keyboard.press("u")
            expect(page.get_by_role("alert")).to_contain_text("taking long")
        has_labelled(page, 2)
    page.keyboard.press("n")
    expect(page.get_by_role("alert")).to_contain_text("may not be saved yet")
    with console(run, port=urlsplit(link).port):
        has_labelled(page, 3)
    assert stored() == [(1001, "yes"), (1001, "unsure"), (1001, "no")]


def test_a_finished_run_gets_its_verdict_in_the_browser_alone(page, tmp_path):
    make_run(run := tmp_path / "run", rare_pets, analysis={"primary": "confirmed", "labels": 10})
    definitions, edit = (
        page.get_by_label("Further definitions"),
        "Edit the questions and definitions",
    )
    with console(run) as client:
        page.goto(client.link)
        expect(page.locator("main")).to_contain_text("unconfirmed")
        press(page, "link", "Label the posts")
        press(page, "link", edit)
        definitions.fill("A pet is tame.")
        press(page, "link", "Back")
        press(page, "button", "Draw the posts")
        press(page, "link", edit)
        expect(definitions).to_have_value("A pet is tame.")
        press(page, "button", "Save")
        press(page, "button", "Label the posts myself")
        press(page, "link", "Begin labelling Enter")
        expect(page.locator("aside")).to_contain_text("A pet is tame.")
        for count in range(1, 11):
            page.keyboard.press("y" if is_pet(page.locator(".words").inner_text()) else "n")
            has_labelled(page, count)
        press(page, "link", "Go on to the study")
        press(page, "link", "See the verdict")
        word = as_json("analyze", run)["comparisons"][0]["verdicts"][0]["verdict"]
        expect(page.locator(".verdict b")).to_contain_text(word)
    assert word != "unconfirmed"


def test_a_watcher_sees_a_held_phone_first_and_is_told_when_the_link_ends(page, tmp_path):
    LiveBench(tmp_path / "run", arms=ARMS)
    report_status(tmp_path / "run", s0002={"state": "needs_person", "cause": "banned"})
    with console(tmp_path / "run") as client:
        page.goto(client.new_watcher("Last night").link)
        held, figures = (page.locator(part).bounding_box() for part in (".urgent", ".figures"))
        assert held["y"] < figures["y"]
        client.submit(
            client.page("/watchers").xpath("//form[contains(@action, 'revoke')]/@action")[-1]
        )
        expect(page.get_by_role("alert")).to_contain_text("Your link has been ended. Ask for a new")
