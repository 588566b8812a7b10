"""Each kind of screen that real dumps have shown, in fixtures written to their structure."""

import re

import pytest
from lxml import etree

from farm.base.inputs import limits
from farm.config.profile import load_profile
from farm.device.phones.hierarchy import DumpError
from farm.device.phones.screen import find_label, read_screen
from farm.device.phones.search_page import read_search_page
from tests.farm.device.phones.dumps import (
    CAPTION,
    FLAT,
    PACKAGES,
    badge,
    bottom_tabs,
    card,
    prompt,
    rail,
    read,
    reel,
    shaded,
    short,
    tiktok,
    tiktok_post,
    view,
    written,
)


@pytest.mark.parametrize("box", [FLAT, (0, 2200, 1080, 4400), (0, 0, 1080, 0)])
def test_a_preloaded_page_is_not_read(box):
    screen = read(
        "tiktok", *tiktok(tiktok_post(badge("Ad"), caption="Next", box=box), tiktok_post())
    )
    assert (screen.item.kind, screen.item.caption) == ("video", "Bread rising")
    screen = read("tiktok", *tiktok(tiktok_post(caption="Next", box=box), tiktok_post(badge("Ad"))))
    assert (screen.item.kind, screen.item.caption) == ("ad", "Bread rising")


def test_a_page_with_no_id_is_a_card_even_beside_a_preloaded_post():
    pages = card("baker", "Open", "Not now"), tiktok_post(box=FLAT)
    screen = read("tiktok", *tiktok(*pages))
    assert (screen.item.kind, screen.actions(), screen.item.card) == (
        "other",
        ["skip"],
        "baker | Open | Not now",
    )


def test_what_is_loading_sliding_or_a_reminder_is_no_card():
    assert read("tiktok", *tiktok()).item is None
    halves = card("baker", box=(0, 0, 1080, 900)), tiktok_post(box=(0, 900, 1080, 2200))
    assert read("tiktok", *tiktok(*halves)).detail == "scrolling"
    assert read("tiktok", *tiktok(card("Why not take a short break?"))).detail == "wellbeing"
    live = card("Tap to watch LIVE", "Chatting before we sleep")
    assert read("tiktok", *tiktok(live)).item.kind == "live"
    assert read("tiktok", view(view())).detail == "wordless"


@pytest.mark.parametrize(
    ("shown", "caption", "cut"),
    [
        ("Bread…\u2060more", "Bread", True),
        ("Bread… more | See translation", "Bread", True),
        ("Bread | rolls \u00a0See translation", "Bread | rolls", False),
        ("Post 12 | Bread...more  See original", "Bread", True),
        ("See translation", None, False),
        ("I want more", "I want more", False),
        ("Click See translation", "Click See translation", False),
    ],
)
def test_the_apps_words_stay_out_of_a_caption(shown, caption, cut):
    item = read("tiktok", *tiktok(tiktok_post(caption=shown))).item
    assert (item.caption, item.truncated) == (caption, cut)


@pytest.mark.parametrize("avatar", ["Profil Léa Four", "Profil de Léa Four"])
@pytest.mark.parametrize("caption", ["Pain…\u2060plus", "Pain… plus | Voir la traduction"])
def test_a_french_post_with_no_title_is_named_by_its_avatar(avatar, caption):
    buttons = rail(avatar, "Lire ou ajouter des commentaires.", "Partager une vidéo.")
    page = view(*buttons, view(id="desc", text=caption, box=CAPTION), id="view_rootview")
    item = read("tiktok", *tiktok(page, tab="Pour toi")).item
    assert (item.author, item.caption, item.truncated) == ("Léa Four", "Pain", True)


@pytest.mark.parametrize("text", ["Subscribe", "Use this sound", "Includes paid promotion"])
def test_a_short_with_no_title_has_no_caption(text):
    assert read("youtube", *short(view(desc=text, box=CAPTION))).item.caption is None


@pytest.mark.parametrize(
    ("app", "content", "disclosure"),
    [
        ("tiktok", tiktok(tiktok_post(badge("Promotional content"))), "promotional"),
        ("tiktok", tiktok(tiktok_post(badge("Paid partnership"))), "paid_partnership"),
        ("tiktok", tiktok(tiktok_post(view(desc="Product description"))), "promotional"),
        ("tiktok", tiktok(tiktok_post(badge("1\u202f249,50\u00a0€"))), "promotional"),
        ("tiktok", tiktok(tiktok_post(badge("£12.00"))), "promotional"),
        ("youtube", short(badge("Includes paid promotion")), "paid_partnership"),
        ("instagram", reel(badge("Paid partnership with a mill")), "paid_partnership"),
    ],
)
def test_a_paid_post_offers_no_tap(app, content, disclosure):
    screen = read(app, *content)
    assert (screen.item.kind, screen.item.disclosure) == ("video", disclosure)
    assert screen.actions() == ["skip"]
    assert set(screen.buttons) <= {"for_you"}


@pytest.mark.parametrize(
    "texts",
    [
        ("Use precise location?", "Turn on", "Not now"),
        ("Link your email", "OK", "Maybe later"),
        ("Watch without ad breaks, with unlimited downloads", "Try it", "No, thanks"),
        ("Retrouve tes proches", "Chercher", "Plus tard"),
        ("Mitteilungen einschalten?", "Ja", "Jetzt nicht"),
        ("Prueba algo nuevo", "Probar", "Ahora no"),
    ],
)
@pytest.mark.parametrize("over_the_feed", [False, True])
def test_a_prompt_is_declined_by_its_button_and_its_text_kept(texts, over_the_feed):
    screen = read("tiktok", *(tiktok(tiktok_post()) if over_the_feed else ()), prompt(*texts))
    assert (screen.detail, screen.buttons) == ("harmless", {"dismiss": (540, 1120)})
    assert screen.prompt == " | ".join(texts)


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ("We need to verify this account", "challenge"),
        ("Confirme que tu es une personne réelle", "challenge"),
        ("Your session has expired", "login"),
        ("Sign in to keep watching", "login"),
        ("Bitte erneut anmelden", "login"),
        ("Are you over 18?", "age_check"),
        ("Enter your date of birth", "age_check"),
        ("¿Cuántos años tienes?", "age_check"),
        ("You’ve hit today’s limit", "limit"),
        ("Set your daily screen time", "limit"),
        ("You’ve been scrolling for a while", "wellbeing"),
        ("Et si tu faisais une pause ?", "wellbeing"),
    ],
)
@pytest.mark.parametrize("app", PACKAGES)
def test_what_needs_a_person_is_never_declined_whatever_its_buttons_say(app, text, detail):
    screen = read(app, prompt(text, "OK", "Not now"))
    assert (screen.detail, screen.buttons) == (detail, {})


def test_a_creator_or_a_contact_cannot_pass_for_a_prompt():
    assert read("tiktok", *tiktok(tiktok_post(caption="Not now"))).name == "feed"
    assert (
        read("tiktok", view(*prompt("Not now", "Copy link"), desc="Bottom sheet")).detail == "sheet"
    )


def test_an_unknown_sheet_covers_the_feeds_buttons():
    sheet = view(*prompt("Add to cart"), desc="Bottom sheet")
    assert read("tiktok", *tiktok(tiktok_post()), sheet).detail == "covered"


def test_a_reel_has_its_buttons_beside_its_video():
    screen = read("instagram", *reel())
    item = screen.item
    assert (item.author, item.caption, item.truncated) == ("baker", "Bread rising", True)
    assert item.counts == {"likes": 1207}
    assert screen.actions() == ["skip", "watch", "like", "bookmark", "not_interested"]
    assert read("instagram", *reel(by="Sponsored Reel by mill.")).item.kind == "ad"


def test_only_the_reels_tab_is_instagrams_feed():
    assert read("instagram", *reel(friends=True)).item is None
    assert read("instagram", *reel(tab=None)).item is None
    assert read("instagram", *reel(tab=False)).buttons == {"for_you": (325, 2275)}
    page = written("instagram", view(id="action_bar_title", text="Baker"), view(text="@mill"))
    assert read_screen(page, load_profile("instagram")).handle == "baker"


def test_a_tab_is_selected_if_its_icon_is():
    tab = view(view(selected=True), id="clips_tab", desc="Reels", box=(220, 2200, 430, 2350))
    assert read("instagram", *reel(tab=None), tab).item.author == "baker"


def test_a_sponsored_photo_among_the_reels_is_an_ad():
    assert read("instagram", *reel(by="Sponsored Photo by mill, 3 likes")).item.kind == "ad"


@pytest.mark.parametrize(
    "text", ["Promoted Music", "Sound: Promoted Music by Mill", "Musique promotionnelle"]
)
def test_an_ad_with_no_label_is_told_by_its_sound_and_not_by_a_caption(text):
    screen = read("tiktok", *tiktok(tiktok_post(badge(text))))
    assert (screen.item.kind, screen.actions()) == ("ad", ["skip"])
    assert read("tiktok", *tiktok(tiktok_post(caption=text))).item.kind == "video"


def test_a_price_in_a_caption_is_no_disclosure():
    assert read("tiktok", *tiktok(tiktok_post(caption="£12.00"))).item.disclosure is None


@pytest.mark.parametrize(
    ("text", "sound"),
    [("Sound: Oven song", "Oven song"), ("Original sound by Baker", "Original sound by Baker")],
)
def test_a_sound_is_read_in_either_form(text, sound):
    assert read("tiktok", *tiktok(tiktok_post(badge(text)))).item.sound == sound


@pytest.mark.parametrize(
    ("title", "detail"),
    [
        ("Se connecter", "login"),
        ("Log in", "login"),
        ("Passwort eingeben", "login"),
        ("Enter the 4-digit code", "challenge"),
        ("Tu fecha de nacimiento", "age_check"),
        ("Name this collection", "elsewhere"),
    ],
)
def test_a_form_that_needs_a_person_is_not_a_page_to_go_back_from(title, detail):
    field = view(widget="EditText", box=(90, 520, 990, 620))
    assert read("tiktok", view(text=title, box=(300, 170, 780, 240)), field).detail == detail


def test_a_menu_that_names_a_password_is_no_form():
    assert read("tiktok", prompt("Password", "Screen time")).detail == "elsewhere"


def test_a_banner_hides_only_the_buttons_under_it():
    def under(text, box=(0, 0, 1080, 600)):
        return read("tiktok", *tiktok(tiktok_post()), windows=[view(text=text, box=box)])

    screen = under("Mill has a new post")
    assert (screen.item.caption, "like" in screen.actions()) == ("Bread rising", True)
    assert "for_you" not in screen.buttons
    assert under("Mill has a new post", box=(0, 0, 1080, 1700)).detail == "covered"
    assert under("You are close to your limit").name == "limit"


@pytest.mark.parametrize("subtitle", ["You're not alone in this", "Time for a break, baker"])
@pytest.mark.parametrize("columns", [1, 2])
def test_a_results_subtitles_pass_for_no_notice_and_no_reminder(subtitle, columns):
    def tile(x):
        spoken = view(text=subtitle, box=(x, 1000, x + 500, 1100))
        caption = view(id="desc", text="Bread", box=(x, 1240, x + 500, 1330))
        return view(spoken, caption, box=(x, 600, x + 520, 1440))

    def page(*notices):
        field = view(text="bread", widget="EditText", box=(130, 130, 860, 230))
        return written("tiktok", field, *notices, view(*map(tile, (10, 550)[:columns])))

    profile = load_profile("tiktok")
    labels = profile.languages["en"]
    assert read_screen(page(), profile).detail == "elsewhere"
    assert read_search_page(page(), profile, labels).notices == set()
    notice = view(text="Help is available", box=(30, 400, 1050, 500))
    assert read_search_page(page(notice), profile, labels).notices == {"help"}


def test_an_icon_with_no_label_is_found_by_its_id():
    icon = view(id="q1z", box=(960, 120, 1080, 240))
    dump = written("tiktok", *tiktok(tiktok_post(badge("Search"))), icon)
    profile = load_profile("tiktok")
    assert find_label(dump, profile, re.compile("Search")) is None
    assert find_label(dump, profile, re.compile("Search|id/q1z")) == (1020, 180)


def test_an_appium_page_source_reads_as_the_dump_does():
    hidden = badge("Sponsored")
    hidden.set("displayed", "false")
    root = etree.fromstring(written("instagram", *reel(hidden)))
    for node in list(root.iter("node")):
        node.tag = node.get("class")
    profile = load_profile("instagram")
    assert read_screen(etree.tostring(root).decode(), profile) == read("instagram", *reel())
    with pytest.raises(DumpError, match="nodes"):
        read_screen(f"<hierarchy>{'<a.B/>' * (limits.DUMP_NODES + 1)}</hierarchy>", profile)


@pytest.mark.parametrize(
    ("like", "share", "author", "placeholder"),
    [
        ("Like", "Share", "baker and 2 others\u00a0", "See more"),
        ("J’aime", "Partager", "baker et mill", "Voir plus"),
        ("Gefällt mir", "Teilen", "baker und 2 weitere Personen", "Mehr anzeigen"),
        ("Me gusta", "Compartir", "baker y 2 personas más", "Ver más"),
    ],
)
def test_a_reel_has_its_first_author_and_no_placeholder_as_caption(
    like, share, author, placeholder
):
    dump = written("instagram", *reel(author=author, caption=placeholder))
    dump = dump.replace('"Like"', f'"{like}"').replace('"Share"', f'"{share}"')
    dump = re.sub('"(Comment|Save)"', '""', dump)
    screen = read_screen(dump, load_profile("instagram"))
    assert (screen.item.author, screen.item.caption) == ("baker", None)
    assert screen.actions()[:3] == ["skip", "watch", "like"]
    assert "bookmark" not in screen.actions()


def test_a_reel_that_has_not_loaded_is_waited_for_and_one_that_is_gone_is_a_card():
    def showing(page):
        return read("instagram", view(page, id="clips_viewer_view_pager"), bottom_tabs(1))

    assert showing(view(id="clips_media_component", desc="Reel by .")).detail == "loading"
    assert showing(view(text="This reel is unavailable.")).item.kind == "other"


@pytest.mark.parametrize("shadow", ["@2131900002", "Dismiss"])
def test_a_reels_menu_is_a_sheet_whatever_its_shadow_is_called(shadow):
    dump = written("instagram", *reel(), shaded("Interested", "Not interested"))
    screen = read_screen(dump.replace("@2131900002", shadow), load_profile("instagram"))
    assert (screen.detail, screen.buttons) == ("sheet", {"not_interested": (540, 990)})


@pytest.mark.parametrize("id", ["action_bar_title", "action_bar_large_title_auto_size"])
@pytest.mark.parametrize("tab", ["Profile", "Profil", "Perfil"])
def test_a_handle_is_read_on_the_accounts_own_page_alone(id, tab):
    def handle(selected, *more):
        title = view(id=id, text="Baker.1", box=(200, 100, 800, 200))
        tabs = bottom_tabs(selected, ("Home", "Reels", tab))
        return read("instagram", view(text="@mill"), title, tabs, *more).handle

    assert handle(2) == handle(2, shaded("Create", "Story")) == "baker.1"
    assert handle(0) is None
    assert handle(2, view(desc="Back", box=(0, 100, 120, 200))) is None


@pytest.mark.parametrize(
    "marker", ["Mill\nAd", "Sponsored\nmill.example", "Moulin\nAnnonce", "Mühle\nAnzeige\n4,5"]
)
def test_a_shorts_ad_is_marked_on_one_line_of_a_description(marker):
    label = view(desc=marker, box=CAPTION)
    screen = read("youtube", *short(label))
    assert (screen.item.kind, screen.actions()) == ("ad", ["skip"])
    bare = read("youtube", view(view(label), widget="RecyclerView"), short()[1]).item
    assert (bare.kind, bare.card) == ("ad", marker.replace("\n", " "))
    assert read("instagram", *reel(caption=marker)).item.kind == "video"


@pytest.mark.parametrize("widget", ["Button", "ViewGroup"])
@pytest.mark.parametrize("title", ["Bread", None])
def test_a_chip_is_not_a_shorts_title(widget, title):
    box = (30, 2060, 890, 2130)
    chip = view(view(widget="ImageView"), view(text="Cats", box=box), desc="Cats", box=box)
    chip.set("class", widget)
    titles = [view(desc=title, box=CAPTION)] if title else []
    assert read("youtube", *short(*titles, chip)).item.caption == title


@pytest.mark.parametrize(
    ("tab", "more"),
    [((110, 830, 300, 930), ""), ((110, 150, 300, 250), "Close")],
    ids=["lower down", "scrolled"],
)
def test_a_page_of_templates_is_not_the_feed(tab, more):
    tiles = view(card("Slow zoom", "Two photos"), widget="ViewPager")
    top = view(desc=more, box=(0, 100, 100, 200)), view(desc="For You", selected=True, box=tab)
    assert read("tiktok", *top, tiles).item is None


def test_a_live_photo_is_a_photo():
    post = tiktok_post(view(desc="Live photo", box=(310, 1890, 340, 1920)), badge("Live"))
    assert read("tiktok", *tiktok(post)).item.kind == "photo"


MARKS = [
    "Mill · Sponsored",
    "sponsored | Shop now",
    "Mill, AD",
    "Advertisement",
    "Mühle • ANZEIGE",
    "Sponsored by Mill",
    "Mill (Ad)",
]


@pytest.mark.parametrize("mark", MARKS)
def test_an_ads_marker_counts_in_any_case_and_as_a_piece_of_a_line(mark):
    screens = [
        read("tiktok", *tiktok(tiktok_post(badge(mark)))),
        read("instagram", *reel(badge(mark))),
        read("youtube", *short(view(desc="Bread", box=CAPTION), badge(mark))),
        read("youtube", *short(badge(mark))),
    ]
    assert [(s.item.kind, s.actions()) for s in screens] == [("ad", ["skip"])] * 4


@pytest.mark.parametrize("mark", MARKS)
def test_a_creators_caption_or_name_is_no_marker(mark):
    screens = [
        read("tiktok", *tiktok(tiktok_post(caption=mark))),
        read("instagram", *reel(caption=mark)),
        read("instagram", *reel(badge(f"{mark} · Original audio"), author=mark)),
        read("youtube", *short(view(desc=mark, box=CAPTION))),
    ]
    assert [screen.item.kind for screen in screens] == ["video"] * 4


def test_a_paid_posts_label_counts_as_a_piece_of_a_line():
    screen = read("instagram", *reel(badge("Leeds · paid partnership")))
    assert (screen.item.disclosure, screen.actions()) == ("paid_partnership", ["skip"])


@pytest.mark.parametrize("authors", ["baker, mill and 2 others", "baker, mill, oven"])
def test_the_first_of_a_list_of_authors_is_the_author(authors):
    assert read("instagram", *reel(author=authors)).item.author == "baker"


def test_another_persons_profile_has_no_handle_of_ours():
    assert read("tiktok", prompt("@mill", "Follow")).handle is None
    assert read("tiktok", prompt("@mill", "Message")).handle is None
    assert read("tiktok", prompt("@baker", "Edit profile", "Follow")).handle == "baker"
