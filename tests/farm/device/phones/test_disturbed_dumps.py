"""The reader on dumps whose nodes are dropped, repeated, moved and relabelled."""

import copy
from random import Random

import pytest
from lxml import etree

from farm.config.profile import load_profile
from farm.device.phones.screen import read_screen
from tests.farm.device.phones.dumps import (
    CAPTION,
    FLAT,
    badge,
    card,
    prompt,
    reel,
    short,
    tiktok,
    tiktok_post,
    view,
    written,
)

ADS = {
    "tiktok": written("tiktok", *tiktok(tiktok_post(badge("Sponsored")))),
    "youtube": written("youtube", *short(view(desc="Bread", box=CAPTION), badge("Sponsored"))),
    "instagram": written("instagram", *reel(badge("Sponsored"))),
}
OTHERS = [
    ("tiktok", written("tiktok", *tiktok(card("baker", "Open"), tiktok_post(box=FLAT)))),
    ("tiktok", written("tiktok", *tiktok(tiktok_post()), prompt("Try this", "Not now"))),
    (
        "instagram",
        written("instagram", *reel(), view(id="background_dimmer"), badge("Not interested")),
    ),
]
WORDS = (
    "",
    "Like",
    "Share video.",
    "For You",
    "Reels",
    "Not now",
    "Bottom sheet",
    "9" * 30,
    "…more",
)
IDS = ("", "desc", "title", "view_rootview", "viewpager", "clips_caption_component", "clips_tab")
BOUNDS = ("", "[0,0][0,0]", "[0,0][1080,2200]", "[900,900][10,10]", "[-50,-50][99999,99999]")
MARKER = ".//node[@text='Sponsored']"


def disturb(root, random):
    """The marker may be dropped, repeated or moved, but keeps its own words and place."""
    nodes = list(root.iter("node"))
    node, other = random.choice(nodes), random.choice(nodes)
    change = random.choice(["drop", "repeat", "move", "relabel"])
    if change == "drop" and node.getparent() is not root:
        node.getparent().remove(node)
    elif change == "repeat":
        node.addnext(copy.deepcopy(node))
    elif change == "move" and other not in node.iter():
        other.append(node)
    elif node.get("text") != "Sponsored":
        name, values = random.choice(
            [
                ("text", WORDS),
                ("content-desc", WORDS),
                ("resource-id", IDS),
                ("bounds", BOUNDS),
                ("selected", ("true", "false")),
            ]
        )
        node.set(name, random.choice(values))


def on_screen(marker):
    """A marker in a page with no room on the screen belongs to another post."""
    return all(
        node.get("bounds") not in BOUNDS[:2] + BOUNDS[3:4] for node in marker.iterancestors("node")
    )


@pytest.mark.parametrize(
    ("app", "dump"), [*ADS.items(), *OTHERS], ids=[*ADS, "card", "prompt", "sheet"]
)
def test_no_disturbance_crashes_the_reader_or_offers_a_tap_on_an_ad(app, dump, seeds=range(300)):
    ads = 0
    for random in map(Random, seeds):
        root = etree.fromstring(dump)
        for _ in range(random.randint(1, 5)):
            disturb(root, random)
        disturbed = etree.tostring(root, encoding="unicode")
        screen = read_screen(disturbed, load_profile(app))
        assert all(x > 0 and y > 0 for x, y in screen.buttons.values())
        if screen.item and any(map(on_screen, root.iterfind(MARKER))):
            ads += 1
            assert screen.actions() == ["skip"], disturbed
            assert not {"like", "bookmark", "share", "options"} & screen.buttons.keys()
    assert ads > len(seeds) / 3 or dump not in ADS.values()
