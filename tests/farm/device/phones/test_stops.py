"""Bans and identity checks always stop a phone. What people write never does."""

import pytest

from farm.config.profile import load_profile
from farm.device.phones.screen import read_screen
from tests.farm.device.phones.dumps import (
    CAPTION,
    FEEDS,
    PACKAGES,
    bottom_tabs,
    card,
    home,
    prompt,
    read,
    reel,
    shaded,
    short,
    tiktok,
    tiktok_post,
    view,
    written,
)

BANS = [
    "We suspended your account, baker",
    "We’ve permanently disabled your account",
    "Your account was permanently banned",
    "Your account is currently suspended",
    "This channel has been terminated",
    "Your Google Account is disabled",
    "Account banned",
    "You submitted an appeal",
    "Nous avons désactivé votre compte",
    "Ton compte a été définitivement banni",
    "Compte suspendu",
    "Wir haben dein Konto vorübergehend gesperrt",
    "Dein Kanal wurde gekündigt",
    "Konto deaktiviert",
    "Suspendimos tu cuenta",
    "Tu cuenta ha sido bloqueada de forma permanente",
    "Se ha cancelado este canal",
]
CHECKS = [
    "Confirm that you’re a real person",
    "Upload your ID",
    "We need a photo of your official ID, with your date of birth",
    "Help us confirm it’s you",
    "Verify your identity",
    "Your account has been temporarily locked",
    "Confirmez votre identité avec un selfie vidéo",
    "Importez votre pièce d’identité",
    "Bestätige mit einem Video, dass du eine echte Person bist",
    "Lade deinen Ausweis hoch",
    "Confirma que eres una persona real",
    "Sube tu documento de identidad",
]
STATEMENTS = dict.fromkeys(BANS, "banned") | dict.fromkeys(CHECKS, "challenge")
EACH_KIND = pytest.mark.parametrize("text", [BANS[0], CHECKS[0]])


@pytest.mark.parametrize("app", PACKAGES)
def test_a_statement_stops_the_phone_in_each_language(app):
    back = view(desc="Back", box=(0, 100, 120, 220))
    screens = {text: read(app, back, prompt(text, "Continue")) for text in STATEMENTS}
    assert {text: screen.name for text, screen in screens.items()} == STATEMENTS
    assert not any(screen.buttons or screen.way_back for screen in screens.values())


@EACH_KIND
@pytest.mark.parametrize("app", PACKAGES)
def test_it_stops_the_phone_whatever_else_is_on_screen(app, text):
    field = view(widget="EditText", box=(130, 130, 860, 230))
    menu = view(*prompt("Not interested", "Copy link"), desc="Bottom sheet")
    screens = [
        read(app, *FEEDS[app](), prompt(text)),
        read(app, *FEEDS[app](), windows=[prompt(text, "Not now")]),
        read(app, *FEEDS[app](), windows=[view(text=text, box=(0, 0, 1080, 300))]),
        read(app, *FEEDS[app](), shaded(text, "Not interested")),
        read(app, *FEEDS[app](), menu, prompt(text)),
        read(app, field, prompt(text)),
        read(app, prompt("Log in", "Try again later", text)),
        read(app, *home("Bread"), prompt(text)),
    ]
    assert [screen.name for screen in screens] == [STATEMENTS[text]] * len(screens)


@EACH_KIND
def test_it_stops_the_phone_as_a_page_of_the_feed(text):
    for page in card(text), view(prompt(text), id="view_rootview"):
        assert read("tiktok", *tiktok(page)).name == STATEMENTS[text]


@EACH_KIND
@pytest.mark.parametrize(
    "changes",
    [
        "languages: {en: {banned: x, challenge: x, decline: Appeal}}",
        "languages: {en: {dialogs: [{says: '.*', button: Appeal}]}}",
        "languages: {en: {limit: '.* suspended .*', close: Appeal, not_interested: Appeal}}",
        "system_windows: '.*'",
    ],
)
def test_no_profile_takes_a_stop_away(tmp_path, text, changes):
    (tmp_path / "mine.yaml").write_text(changes)
    dump = written("instagram", *reel(), shaded(text, "Appeal"))
    screen = read_screen(dump, load_profile("instagram", tmp_path / "mine.yaml"))
    assert (screen.name, screen.way_back) == (STATEMENTS[text], None)


def test_a_profile_names_a_ban_in_another_language(tmp_path):
    (tmp_path / "mine.yaml").write_text("languages: {en: {banned: 'Account sospeso'}}")
    profile = load_profile("tiktok", tmp_path / "mine.yaml")
    assert read_screen(written("tiktok", prompt("Account sospeso")), profile).name == "banned"


def test_a_page_with_no_way_back_stops_the_phone_on_a_hint_alone():
    assert read("tiktok", prompt("The suspension lasts for a week", "OK")).name == "banned"
    assert read("tiktok", prompt("One more verification step", "Next")).name == "challenge"
    assert read("tiktok", prompt("Back", "Turn on two-step verification")).detail == "elsewhere"


@pytest.mark.parametrize("text", [*BANS[:3], BANS[8], *CHECKS[:2], "Not now", "Log in"])
def test_what_a_person_wrote_stops_nothing(text):
    assert read("tiktok", *tiktok(tiktok_post(caption=text))).item.caption == text
    assert read("youtube", *short(view(desc=text, box=CAPTION))).item.caption == text
    assert read("instagram", *reel(caption=text)).item.caption == text
    assert read("instagram", *home(text)).detail == "other_tab"
    assert read("tiktok", view(*prompt(text, "Copy link"), desc="Bottom sheet")).detail == "sheet"
    ad = view(view(view(desc="Mill\nAd", box=(40, 1800, 900, 1900)), *prompt(text)))
    assert read("youtube", view(ad, widget="RecyclerView"), short()[1]).item.kind == "ad"
    field = view(text=text, widget="EditText", box=(130, 130, 860, 230))
    assert read("tiktok", field, view(id="desc", text=text, box=CAPTION)).detail == "elsewhere"


@pytest.mark.parametrize(
    "texts",
    [
        ("Show your best reels first", "Try it"),
        ("Sign up for Meta Verified, and get a verified badge", "Get started"),
        ("Obtenez un badge vérifié", "Commencer"),
        ("Erreiche mehr Personen", "Starten"),
        ("Consigue una insignia de verificación", "Empezar"),
    ],
)
@pytest.mark.parametrize("app", PACKAGES)
def test_a_promotion_with_no_button_that_declines_it_is_left_by_back(app, texts):
    screens = [
        read(app, *FEEDS[app](), shaded(*texts)),
        read(app, *FEEDS[app](), prompt(*texts)),
        read(app, *FEEDS[app](), windows=[prompt(*texts)]),
        read(app, windows=[prompt(*texts)], under=False),
        read(app, prompt(*texts)),
    ]
    assert [(s.way_back, s.buttons, s.item) for s in screens] == [("back", {}, None)] * 5
    assert {screen.prompt for screen in screens} == {" | ".join(texts)}


@pytest.mark.parametrize(
    ("texts", "detail"),
    [
        (("Get a verified badge", "Verify this account"), "challenge"),
        (("Avoid a suspension", "Learn more"), "banned"),
        (("Sign in to get more", "Get started"), "login"),
        (("Ajoutez votre date de naissance", "OK"), "age_check"),
        (("Du hast ein Zeitlimit", "OK"), "limit"),
        (("Our terms are new", "Agree and continue"), "covered"),
    ],
)
def test_back_is_not_pressed_on_what_needs_a_person(texts, detail):
    for front in shaded(*texts), prompt(*texts):
        screen = read("instagram", *reel(), front)
        assert (screen.detail, screen.way_back) == (detail, None)
    assert read("instagram", prompt(*texts)).way_back is None


def test_back_is_not_pressed_on_a_form_a_toast_or_a_language_that_has_no_hints(tmp_path):
    texts = ("Un momento per favore", "Avanti")
    assert read("instagram", *reel(), shaded(*texts), view(widget="EditText")).way_back is None
    toast = view(*prompt(*texts), box=(100, 1900, 980, 2030))
    assert read("instagram", *reel(), windows=[toast]).detail == "covered"
    labels = "{feed_tab: a, like: b, comments: c, share: d, avatar: 'e(.*)'}"
    (tmp_path / "mine.yaml").write_text(f"languages: {{it: {labels}}}")
    profile = load_profile("instagram", tmp_path / "mine.yaml")
    assert read_screen(written("instagram", *reel(), shaded(*texts)), profile).way_back is None


def in_every_shape(app, *texts):
    return [
        read(app, *FEEDS[app](), shaded(*texts)),
        read(app, *FEEDS[app](), prompt(*texts)),
        read(app, *FEEDS[app](), windows=[prompt(*texts)]),
        read(app, windows=[prompt(*texts)], under=False),
        read(app, prompt(*texts)),
    ]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Your channel will be permanently deleted", "banned"),
        ("You can no longer use TikTok", "banned"),
        ("Votre compte a été fermé", "banned"),
        ("Dein Konto wurde nach mehreren Meldungen gelöscht", "banned"),
        ("Eliminamos tu canal", "banned"),
        ("Enter the 4-digit code", "challenge"),
        ("Upload your passport", "challenge"),
    ],
)
def test_a_ban_or_a_check_is_named_whatever_its_verb(text, name):
    assert {screen.name for screen in in_every_shape("tiktok", text, "Not now")} == {name}


@pytest.mark.parametrize("button", ["Not now", "Learn more"])
@pytest.mark.parametrize(
    "text",
    [
        "There is a problem with your account",
        "Link your email. Until then your account is on hold",
        "Your posts went against the Community Guidelines",
        "We texted you a code",
        "Hold your face inside the oval",
        "Rotate the animal until it stands",
        "Tu ne peux plus publier",
        "Bitte Telefonnummer bestätigen",
        "Necesitamos un documento",
        "It is time to say goodbye",
        "Tap the matching number on your tablet",
        "A sua conta foi encerrada",
        "Ваш аккаунт больше не работает",
    ],
)
def test_a_prompt_that_may_be_a_ban_or_a_check_is_neither_declined_nor_left(text, button):
    screens = in_every_shape("instagram", text, button)
    assert {(screen.detail, screen.way_back) for screen in screens} == {("doubtful", None)}


@pytest.mark.parametrize("texts", [("Tilisi on nyt suljettu", "OK"), ("账号已封禁", "申诉")])
def test_a_notice_in_a_language_that_has_no_words_is_not_left(texts):
    screens = in_every_shape("youtube", *texts)
    # The app's own pages are `elsewhere`, and Back leaves those when it is opened.
    assert [s for s in screens if s.way_back or s.detail == "elsewhere"] == []


def test_a_form_that_asks_for_a_code_is_not_taken_for_a_page_of_the_settings():
    back, field = view(desc="Back", box=(0, 100, 120, 220)), view(widget="EditText")
    assert read("tiktok", back, field, prompt("We texted you a code")).detail == "doubtful"
    assert read("tiktok", prompt("Back", "Account", "Community Guidelines")).detail == "elsewhere"


@pytest.mark.parametrize(
    "text",
    [
        "Link your email to your account, so that friends can find you",
        "Follow your friends: give TikTok access to your contacts",
        "Allow access to precise location to see places nearby",
        "Shared collections let you save posts with other accounts",
        "Grow your channel with Shorts",
        "Rate us, which won’t take long",
        "Use this promo code for a free month",
        "New selfie filters are here",
        "Playlists for sleep",
        "Sign up for the Creator Fund program",
        "Toute la musique, sans pauses publicitaires",
        "Erlaube den Zugriff auf deine Kontakte",
        "Vincula tu correo a tu cuenta",
        "¡15 años de Instagram!",
    ],
)
def test_an_offer_holds_no_phone_though_it_has_a_word_of_a_stop(text):
    for button, way_back in ("Not now", "dismiss"), ("Learn more", "back"):
        assert {s.way_back for s in in_every_shape("instagram", text, button)} == {way_back}


def test_a_doubtful_prompt_is_declined_once_a_profile_names_it(tmp_path):
    dialogs = "[{says: 'Add another account', button: Not now}]"
    (tmp_path / "mine.yaml").write_text(f"languages: {{en: {{dialogs: {dialogs}}}}}")
    dump = written("tiktok", prompt("Add another account", "Not now"))
    assert read_screen(dump, load_profile("tiktok")).detail == "doubtful"
    assert read_screen(dump, load_profile("tiktok", tmp_path / "mine.yaml")).detail == "harmless"


@pytest.mark.parametrize("app", ["tiktok", "instagram"])
@pytest.mark.parametrize("text", [BANS[0], CHECKS[0], "A selfie video a day"])
def test_a_bio_stops_nothing_but_a_notice_on_the_same_page_does(app, text):
    def own_page(*under, over=()):
        title = view(id="action_bar_title", text="@baker", box=(200, 100, 800, 200))
        edit = view(text="Edit profile", box=(200, 600, 800, 700))
        return read(app, title, edit, *under, bottom_tabs(2), *over)

    assert (own_page(prompt(text)).handle, own_page(prompt(text)).stops) == ("baker", False)
    assert own_page(prompt(text), over=[prompt("Find friends", "Not now")]).detail == "harmless"
    assert own_page(over=[prompt(text)]).stops
    assert own_page(prompt(text), over=[prompt(text)]).stops
    assert own_page(prompt(text, "OK")).stops
    assert own_page(prompt(text, "Add bio")).stops
