"""The dumps here are written by hand to the real app's structure, apart from the virtual lab."""

from xml.sax.saxutils import quoteattr

import pytest

from farm.config.profile import load_profile
from farm.device.phones.item import read_count
from farm.device.phones.screen import read_screen
from tests.command import as_json, feedaudit

SHORTS = "com.google.android.youtube"
APP = "com.zhiliaoapp.musically"


def node(
    *children, id="", text="", desc="", selected=False, bounds="[0,0][1080,2100]", package=APP
):
    return (
        f'<node text={quoteattr(text)} resource-id="{package}:id/{id}" package="{package}" '
        f'content-desc={quoteattr(desc)} selected="{str(selected).lower()}" bounds="{bounds}">'
        f"{''.join(children)}</node>"
    )


def post(*extra, caption="Hello", author="Ann", sound="a tune by Ann", liked=False):
    return node(
        node(desc=f"{author} profile"),
        node(desc=f"Follow {author}"),
        node(
            node(desc="Like", selected=liked),
            desc="Like video. 480.1K likes",
            bounds="[900,1200][1080,1380]",
        ),
        node(desc="Read or add comments. 3,264 comments"),
        node(desc="Add or remove this video from Favourites."),
        node(desc="Share video."),
        node(desc=f"Sound: {sound}"),
        node(id="title", text=author),
        node(id="desc", text=caption),
        *extra,
        id="view_rootview",
    )


def dump(*content, tab=True, window=""):
    page = node(*content, node(desc="For You", selected=tab))
    return f'<hierarchy rotation="0">{window}{page}</hierarchy>'


def read(*content, **options):
    return read_screen(dump(*content, **options), load_profile("tiktok"))


def test_a_video():
    screen = read(post(caption="A long capt…more", author="\u200eAnn"))
    assert (screen.item.kind, screen.item.author) == ("video", "Ann")
    assert (screen.item.caption, screen.item.truncated) == ("A long capt", True)
    assert screen.actions() == ["skip", "watch", "like", "bookmark", "not_interested"]
    assert screen.buttons["like"] == (990, 1290)


def test_like_is_not_offered_where_a_tap_would_undo_it():
    assert read(post(liked=True)).actions() == ["skip", "watch", "bookmark", "not_interested"]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (post(node(text="Ad")), "ad"),
        (post(sound="Promoted Music"), "ad"),
        (node(node(text="Tap to watch LIVE"), id="view_rootview"), "live"),
        (node(node(text="People you may know"), id="view_rootview"), "other"),
    ],
    ids=["label", "sound", "live", "card"],
)
def test_ads_and_cards_can_only_be_skipped(content, kind):
    screen = read(content)
    assert (screen.item.kind, screen.actions(), list(screen.buttons)) == (
        kind,
        ["skip"],
        ["for_you"],
    )


@pytest.mark.parametrize(
    "text", ["Ad", "Photo", "Verify to continue", "Video liked", "Share video."]
)
def test_what_a_creator_writes_is_only_text(text):
    screen, plain = read(post(caption=text, author=text)), read(post())
    assert (screen.item.kind, screen.item.caption) == ("video", text)
    assert (screen.buttons, screen.done) == (plain.buttons, plain.done)


def test_screens_that_are_not_the_feed():
    assert read(post(), node(text="Verify to continue")).name == "challenge"
    assert read(node(text="Log in to TikTok")).name == "login"
    assert read(post(), node(text="Ready to close TikTok?")).name == "limit"
    assert read(post(), tab=False).name == "unknown"
    assert read(post(), post(caption="next")).name == "unknown"
    assert (
        read(post(), window=node(text="Allow?", package="com.android.permissions")).name == "dialog"
    )
    assert (
        read(
            post(),
            window=node(text="9:00", package="com.android.systemui", bounds="[0,0][1080,88]"),
        ).name
        == "feed"
    )


def test_a_contact_named_like_a_button_is_never_tapped():
    sheet = node(
        node(desc="Copy link"), node(desc="Copy link"), node(desc="Close"), desc="Bottom sheet"
    )
    assert list(read(sheet).buttons) == ["close"]


@pytest.mark.parametrize(
    ("text", "language", "count"),
    [
        ("Like video. 480.1K likes", "en", 480_100),
        ("3,264", "en", 3264),
        ("1.2M", "en", 1_200_000),
        ("384.254 Likes", "de", 384_254),
        ("1,2 Mio.", "de", 1_200_000),
        ("3 264 partages", "fr", 3264),
        ("12,5 K", "fr", 12_500),
        ("160 mil", "es", 160_000),
        ("Share video.", "en", None),
        ("1.2万", "en", None),
        ("12万", "en", None),
    ],
)
def test_counts(text, language, count):
    assert read_count(text, load_profile("tiktok").languages[language]) == count


def test_a_reminder_that_comes_as_a_sheet_is_not_one_to_close():
    sheet = node(node(text="Time for a break?"), node(desc="Close"), desc="Bottom sheet")
    assert (read(post(), sheet).name, read(post(), sheet).buttons) == ("limit", {})
    shared = node(node(desc="Verify to continue"), node(desc="Copy link"), desc="Bottom sheet")
    assert read(shared).detail == "sheet"


def short(title, *extra, width=912):
    def described(desc, *box):
        return node(desc=desc, bounds="[{},{}][{},{}]".format(*box), package=SHORTS)

    page = node(
        described("Ir al canal @ana", 42, 1900, 126, 1990),
        described(title, 42, 2000, width, 2050),
        *(described(text, 42, 2060, 200, 2090) for text in extra),
        described(
            "haz clic en Me gusta en este vídeo junto con otras 2 mil personas",
            912,
            1200,
            1080,
            1400,
        ),
        described("Compartir este vídeo", 912, 1700, 1080, 1900),
        id="reel_player_page_container",
        package=SHORTS,
    )
    window = node(page, node(desc="Shorts", selected=True, package=SHORTS), package=SHORTS)
    return read_screen(f"<hierarchy>{window}</hierarchy>", load_profile("shorts"))


@pytest.mark.parametrize("title", ["Hola", "Anuncio", "Compartir este vídeo", "Ir al canal @eva"])
def test_a_shorts_title_has_no_id_and_is_still_only_text(title):
    screen = short(title)
    assert (screen.item.kind, screen.item.author, screen.item.caption) == ("video", "@ana", title)
    assert (screen.language, screen.buttons) == ("es", short("Hola").buttons)


def test_a_shorts_badge_makes_an_ad_with_or_without_a_title():
    assert (
        short("Hola", "Patrocinado").item.kind == short("Patrocinado", width=200).item.kind == "ad"
    )


def test_the_command_reads_utf_16_and_keeps_escapes_off_the_terminal(tmp_path):
    path = tmp_path / "dump.xml"
    path.write_text(dump(post(caption="é\x9b2J")), encoding="utf-16")
    assert as_json("screen", path, "--app", "tiktok")["caption"] == "é\x9b2J"
    assert "caption: é\\x9b2J" in feedaudit("screen", path).stdout


@pytest.mark.parametrize(
    "text", [dump(post())[:300], '<!DOCTYPE a [<!ENTITY b "c">]>' + dump(), ""]
)
def test_a_damaged_dump_is_bad_input(tmp_path, text):
    (tmp_path / "dump.xml").write_text(text)
    assert (
        "dump.xml: not a hierarchy" in feedaudit("screen", tmp_path / "dump.xml", status=2).stderr
    )


def test_an_oversized_dump_is_refused_unread(tmp_path):
    with (tmp_path / "dump.xml").open("wb") as file:
        file.truncate(2**30)
    assert "limit of 4 MB" in feedaudit("screen", tmp_path / "dump.xml", status=2).stderr
