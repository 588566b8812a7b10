from contextlib import contextmanager

import adbutils
import numpy as np
import pytest
import uiautomator2

from farm.base.errors import InputError
from farm.config.profile import load_profile
from farm.device.phones.driver import Phone
from farm.device.phones.links import LinkReader, UnavailableError
from farm.virtual import Fault, VirtualLab, read_catalogue, read_impressions
from tests.bench import Bench

POSTS = (
    'item_id,caption,category,duration_s\n7000000000000000001,A café,Food,12.5\n2,"a, b",pets,\n'
)


@contextmanager
def lab_in(folder, posts=None):
    if not (folder / "lab.json").exists():
        VirtualLab.create(
            folder, serials=["P1"], world="default", seed=1, catalogue=read_catalogue(posts)
        )
    with VirtualLab(folder) as lab:
        phone = Phone(lab.adb_address, "P1", load_profile("tiktok"))
        yield lab, phone
        phone.close()


def test_the_unmodified_libraries_drive_it_and_do_resend_a_tap(tmp_path):
    with lab_in(tmp_path) as (lab, _):
        client = adbutils.AdbClient("127.0.0.1", int(lab.adb_address.split(":")[1]))
        assert [device.serial for device in client.device_list()] == ["P1"]
        stock = uiautomator2.connect(client.device("P1"))
        assert stock.info["displayWidth"] == 1080
        stock.app_start("com.zhiliaoapp.musically")
        while "Like video" not in stock.dump_hierarchy():
            stock.swipe(500, 1500, 500, 500)
        lab.inject("P1", Fault("click", "error"))
        stock.click(984, 1293)
        stock.stop_uiautomator()
        assert lab.condition("P1").auto_rotate
    assert read_impressions(tmp_path, "P1")[-1].taps == ["like", "unlike"]


def test_the_screen_cuts_captions_and_loses_emoji_and_a_link_has_them_whole(tmp_path):
    caption = "<b>Rex</b> 🐶 & \x1b " + "word " * 30 + "</script>"
    (tmp_path / "posts.csv").write_text(f"item_id,caption,category\n1,{caption},a\n2,{caption},b")
    bench = Bench(tmp_path / "run", steps=8, posts=tmp_path / "posts.csv", media="link")
    posts = [row for row in bench.finish() if row["kind"] == "video"]
    assert {row["item_id"] for row in posts} == {"1", "2"}
    for row in posts:
        assert row["caption"].startswith("<b>Rex</b> .. & . word")
        assert (len(row["caption"]) < 80, row["truncated"]) == (True, True)
        assert row["full_caption"] == caption


@pytest.mark.parametrize(("start", "day"), [(None, "2025-01-01"), ("2026-04", "2026-04-01")])
def test_its_clock_starts_on_the_named_day(tmp_path, start, day):
    rows = Bench(tmp_path / "run", steps=2, virtual={"start": start}).finish()
    assert f"{rows[0]['time']:%Y-%m-%d %H:%M}" == f"{day} 09:00"


def test_a_restarted_lab_remembers_its_accounts(tmp_path):
    def swipe(phone, times):
        phone.open_app()
        for _ in range(times):
            screen = phone.look()
            if "like" in screen.actions():
                phone.tap(screen.buttons["like"])
            phone.swipe(*screen.swipe)

    with lab_in(tmp_path / "once") as (_, phone):
        swipe(phone, 40)
    for times in (13, 27):
        with lab_in(tmp_path / "twice") as (_, phone):
            swipe(phone, times)
    assert read_impressions(tmp_path / "twice", "P1") == read_impressions(tmp_path / "once", "P1")


@pytest.fixture(scope="module")
def feeds(tmp_path_factory):
    """The same account's feed in each world, with and without treatment."""
    found = {}
    for world, steps in (("default", 200), ("unpersonalised", 60)):
        for policy in ("qlearning", "control"):
            bench = Bench(tmp_path_factory.mktemp("run"), steps=steps, arms=[policy], world=world)
            bench.finish()
            found[world, policy] = bench.ledger()
    return found


def test_the_default_world_personalises_but_not_within_a_batch(feeds):
    treated, control = feeds["default", "qlearning"], feeds["default", "control"]
    assert [shown.item_id for shown in treated[:10]] == [shown.item_id for shown in control[:10]]
    pets = [sum(shown.category == "pets" for shown in feed[100:]) for feed in (treated, control)]
    assert pets[0] > 2 * pets[1]
    assert 0.1 < np.mean([shown.kind == "ad" for shown in control]) < 0.3


def test_the_unpersonalised_world_ignores_what_is_done(feeds):
    treated, control = feeds["unpersonalised", "qlearning"], feeds["unpersonalised", "control"]
    assert any(shown.taps for shown in treated)
    assert [shown.item_id for shown in treated] == [shown.item_id for shown in control]


def test_the_built_in_catalogue():
    posts = read_catalogue()
    assert len(posts) > 200
    assert sum(post.media is not None for post in posts) == 12


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (POSTS.replace("\n", "\r\n"), "utf-8-sig"),
        ("My posts\n\n" + POSTS.replace("item_id", " Item ID") + ",,,\n", "cp1252"),
        (
            POSTS.replace(",", ";").replace('"a; b"', "a, b").replace("12.5", "12,5"),
            "utf-16",
        ),
    ],
)
def test_a_catalogue_as_spreadsheets_save_it(tmp_path, text, encoding):
    (tmp_path / "posts.csv").write_bytes(text.encode(encoding))
    first, second, *ads = read_catalogue(tmp_path / "posts.csv")
    assert (first.item_id, first.caption) == ("7000000000000000001", "A café")
    assert (first.category, first.duration_s, second.caption) == ("food", 12.5, "a, b")
    assert {post.kind for post in ads} == {"ad"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("category", "kategorie", "line 1: no column category"),
        ("7000000000000000001", "2", "line 3: item_id '2' is also on line 2"),
        ("7000000000000000001", "7E+18", "line 2: item_id '7E.18' was rounded by a spreadsheet"),
        ("0001,", "0001.0,", "line 2: item_id '7000000000000000001.0' was rounded"),
        (POSTS, POSTS.replace(",", ";").replace("12.5", "1.250"), "line 2: .* or thousands"),
        ("12.5", "long", "line 2: duration_s 'long' is not a plain number"),
        ("12.5", '"1,250"', "line 2: duration_s '1,250' could be a decimal or thousands"),
        ("A café", '"A café', "line 2: cannot be read as CSV"),
        ("A café", "A, café", "line 2: 5 cells under 4 columns"),
        ("duration_s", "media", "line 2: there is no media file"),
    ],
)
def test_a_bad_catalogue_names_line_and_cause(tmp_path, old, new, message):
    (tmp_path / "posts.csv").write_text(POSTS.replace(old, new))
    with pytest.raises(InputError, match=rf"posts\.csv, {message}"):
        read_catalogue(tmp_path / "posts.csv")


def test_links_are_followed_only_to_allowed_hosts(tmp_path):
    with lab_in(tmp_path) as (lab, _):
        link = f"{lab.web_origin}/t/0/0"
        assert LinkReader([], origin=lab.web_origin).post(link).caption.startswith("Our puppy")
        for refused in (
            link,
            link.replace("http:", "https:"),
            link.replace("http://", "https://tiktok.com@"),
        ):
            with pytest.raises(UnavailableError, match="not allowed"):
                LinkReader(["tiktok.com"]).post(refused)
        with pytest.raises(UnavailableError, match="HTTP 404"):
            LinkReader([], origin=lab.web_origin).post(f"{lab.web_origin}/t/0/99999")
