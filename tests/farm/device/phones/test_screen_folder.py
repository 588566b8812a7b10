"""`screen` on a folder of dumps."""

from tests.farm.device.phones.dumps import (
    bottom_tabs,
    prompt,
    reel,
    shaded,
    tiktok,
    tiktok_post,
    view,
    written,
)
from tests.labelled_run import as_json, command


def test_a_folder_is_summed_up_by_what_could_not_be_read(tmp_path):
    (tmp_path / "s0001").mkdir()
    (tmp_path / "good.xml").write_text(written("tiktok", *tiktok(tiktok_post())), encoding="utf-8")
    for name in ("stop-1.xml", "stop-2.xml"):
        renamed = written("tiktok", *tiktok(tiktok_post(), tab="Picked for you"))
        (tmp_path / "s0001" / name).write_text(renamed, encoding="utf-16")
    (tmp_path / "cut.xml").write_text("<hierarchy><node")
    found = as_json("screen", tmp_path)
    assert (found["dumps"], found["read"]) == (4, {"video": 1})
    elsewhere, damaged = found["unread"]
    assert (elsewhere["texts"], damaged["files"]) == ({"Picked for you": 2}, ["cut.xml"])
    (tmp_path / "mine.yaml").write_text("languages: {en: {feed_tab: 'For You|Picked for you'}}")
    assert "Read 3 of 4 dumps" in command("screen", tmp_path, "--profile", tmp_path / "mine.yaml")


def test_a_ban_a_promotion_and_the_accounts_own_page_count_as_read(tmp_path):
    pages = {
        "ban": [prompt("We disabled your account", "Log out")],
        "promotion": [*reel(), shaded("Pin your best reel", "Try it")],
        "own": [view(id="action_bar_title", text="baker"), bottom_tabs(2)],
    }
    for name, page in pages.items():
        (tmp_path / f"{name}.xml").write_text(written("instagram", *page), encoding="utf-8")
    assert as_json("screen", tmp_path)["read"] == {"banned": 1, "promotion": 1, "own_profile": 1}
    assert as_json("screen", tmp_path / "own.xml", "--app", "reels")["handle"] == "baker"
    assert as_json("screen", tmp_path / "promotion.xml")["way_back"] == "back"
