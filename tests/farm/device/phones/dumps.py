"""Screen dumps, written to the structure of real ones."""

from lxml import etree

from farm.config.profile import load_profile
from farm.device.phones.screen import read_screen

PACKAGES = {
    "tiktok": "com.zhiliaoapp.musically",
    "youtube": "com.google.android.youtube",
    "instagram": "com.instagram.android",
}
PAGE, FLAT = (0, 0, 1080, 2200), (0, 2200, 1080, 2200)
CAPTION, BADGE = (30, 1950, 860, 2050), (30, 2100, 200, 2140)


def view(*children, box=PAGE, id="", text="", desc="", selected=False, widget="FrameLayout"):
    node = etree.Element("node", text=text, bounds="[{},{}][{},{}]".format(*box))
    node.attrib.update({"resource-id": id, "content-desc": desc, "class": f"a.{widget}"})
    node.set("selected", str(selected).lower())
    node.extend(children)
    return node


def rail(*labels):
    return [
        view(desc=d, box=(920, 1200 + 160 * i, 1080, 1350 + 160 * i)) for i, d in enumerate(labels)
    ]


def written(app, *content, windows=(), under=True):
    """Android leaves out the window `under` some dialogs."""
    root = etree.Element("hierarchy")
    root.extend([view(*content, box=(0, 0, 1080, 2400))] * under + [*windows])
    for node in root.iter("node"):
        node.set("package", PACKAGES[app])
    return etree.tostring(root, encoding="unicode")


def read(app, *content, **options):
    return read_screen(written(app, *content, **options), load_profile(app))


def tiktok_post(*more, caption="Bread rising", box=PAGE):
    buttons = rail(
        "Like video. 7 likes", "Add or remove this video from Favorites.", "Share video."
    )
    texts = (
        view(id="title", text="Baker", box=(30, 1880, 300, 1940)),
        view(id="desc", text=caption, box=CAPTION),
    )
    return view(*buttons, *texts, *more, id="view_rootview", box=box)


def tiktok(*pages, tab="For You"):
    return view(*pages, widget="ViewPager"), view(desc=tab, selected=True, box=(700, 120, 900, 260))


def short(*more):
    page = view(
        view(desc="Go to channel @baker", box=(40, 1850, 130, 1940)),
        *rail("like this video along with 7 other people", "Share this video"),
        *more,
        id="reel_player_page_container",
    )
    return page, view(desc="Shorts", selected=True, box=(200, 2200, 400, 2350))


def reel(
    *more, by="Reel by baker.", author="baker  ", caption="Bread rising …", friends=False, tab=True
):
    overlay = view(
        view(id="clips_author_username", text=author, box=(150, 1880, 400, 1930)),
        view(view(view(desc=caption, box=CAPTION)), id="clips_caption_component"),
        *rail("Like", "Comment", "Share", "Save", "More"),
        view(id="like_count", text="Like number is1207. View likes", box=(920, 1330, 1080, 1355)),
        *more,
    )
    page = view(view(id="clips_media_component", desc=by), overlay)
    return (
        view(view(page, widget="RecyclerView"), id="clips_viewer_view_pager"),
        view(desc="Reels", selected=not friends, box=(250, 120, 480, 210)),
        view(desc="Friends", selected=friends, box=(480, 120, 870, 210)),
        *(
            []
            if tab is None
            else [view(id="clips_tab", desc="Reels", selected=tab, box=(220, 2200, 430, 2350))]
        ),
    )


def badge(text):
    return view(text=text, box=BADGE)


def prompt(*texts):
    lines = (
        view(text=text, box=(150, 800 + 130 * i, 930, 920 + 130 * i))
        for i, text in enumerate(texts)
    )
    return view(*lines, box=(150, 780, 930, 1500))


def shaded(*texts):
    """A sheet with YouTube's id, beside the shadow by which Instagram marks it."""
    shadow = view(id="background_dimmer", desc="@2131900002")
    return view(shadow, view(prompt(*texts), id="design_bottom_sheet"))


def bottom_tabs(selected, names=("Home", "Reels", "Profile")):
    tabs = [
        view(desc=name, selected=i == selected, box=(220 * i, 2200, 220 * (i + 1), 2350))
        for i, name in enumerate(names)
    ]
    tabs[1].set("resource-id", "clips_tab")
    return view(*tabs)


def home(caption):
    """Instagram's Home tab."""
    post = view(desc="Like", box=(30, 1800, 130, 1900)), view(text=caption, box=CAPTION)
    return view(view(*post, widget="RecyclerView"), widget="ViewPager"), bottom_tabs(0)


FEEDS = {"tiktok": lambda: tiktok(tiktok_post()), "youtube": short, "instagram": reel}


def card(*texts, box=PAGE):
    return view(*prompt(*texts), box=box)
