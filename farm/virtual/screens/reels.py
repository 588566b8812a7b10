"""The virtual Instagram Reels. As in the real one, the app opens on its Home tab, and a reel's
caption and buttons lie beside its video, not in it. It has version 410's Save button."""

from itertools import count

from farm.virtual.catalogue import VirtualPost, handle, number
from farm.virtual.screens.skin import Skin
from farm.virtual.screens.view import HEIGHT, SCREEN, WIDTH, Box, View, tabs, whole_screen

_PAGE: Box = (0, 88, WIDTH, 2030)
_CAPTION: Box = (44, 1900, 930, 1975)
_CAPTION_CHARS = 90


class Reels(Skin):
    name = "Instagram"
    package = "com.instagram.android"
    activity = "com.instagram.mainactivity.LauncherActivity"
    way_home = "Reels"
    first_tab = "home_tab"
    # The real page has no id. No profile knows this one.
    page_id = "x4f"

    def feed(self, post: VirtualPost | None, tab: str, on: set[str], played_s: float) -> View:
        names = {"home_tab": self.say("home"), "for_you": "Reels"}
        bar = tabs(names | {"settings": self.profile_tab}, tab, (0, 2030, WIDTH, HEIGHT))
        bar.children[1].id = "clips_tab"
        if post is None:
            stories = View("TextView", (40, 400, 260, 450), text=self.say("your_story"))
            return whole_screen(stories, bar)
        page = View("FrameLayout", _PAGE, self._page(post, on), id=self.page_id)
        pages = View("RecyclerView", _PAGE, [page])
        top = {"for_you": "Reels", "friends_tab": self.say("friends_tab")}
        return whole_screen(
            View("ViewPager", _PAGE, [pages], id="clips_viewer_view_pager"),
            tabs(top, "for_you", (250, 110, 875, 210)),
            bar,
        )

    def sheet(self, on: set[str], shift: int) -> View:
        entries = self.menu_rows(shift)
        rows = [View("TextView", box, text=self.say(does), does=does) for box, does in entries]
        shadow = View("View", SCREEN, id="background_dimmer", does="close_sheet")
        shadow.description = "@2131900000"
        return whole_screen(shadow, View("ViewGroup", (0, 1550, WIDTH, HEIGHT), rows))

    def own_page(self, handle: str) -> list[View]:
        title, bar = super().own_page(handle)
        title.id, title.text, bar.children[0].id = "action_bar_title", handle, "clips_tab"
        return [title, View("ImageView", (360, 900, 720, 1000), description="Reels"), bar]

    def _page(self, post: VirtualPost, on: set[str]) -> list[View]:
        say, author = self.say, handle(post)
        if post.kind in ("live", "other"):
            return [View("TextView", (44, 1000, 1036, 1100), text=author)]
        about = say("ad_video" if post.kind == "ad" else "video", author)
        caption = post.caption
        if len(caption) > _CAPTION_CHARS:
            caption = caption[:_CAPTION_CHARS] + " …"
        written = View("ViewGroup", _CAPTION, description=caption)
        overlay = [
            View("ImageView", (56, 1760, 156, 1860), description=say("avatar", author)),
            View("Button", (170, 1780, 550, 1830), id="clips_author_username", text=f"{author}  "),
            View("ViewGroup", _CAPTION, [written], id="clips_caption_component"),
            *self._rail(post, on),
            *self.disclosure(post, (170, 1835, 550, 1880)),
        ]
        return [
            View("ViewGroup", _PAGE, id="clips_media_component", description=about, does="pause"),
            View("ViewGroup", _PAGE, overlay),
        ]

    def _rail(self, post: VirtualPost, on: set[str]) -> list[View]:
        buttons = {
            "like": ("like_button", "like_count"),
            "comments": ("comment_button", "comment_count"),
            "share": ("direct_share_button", "ufi_text_component"),
            "bookmark": ("save_button", "save_count"),
        }
        views = []
        for top, (does, (id, count_id)) in zip(count(900, 190), buttons.items(), strict=False):
            button = View("ImageView", (937, top, 1058, top + 120), id=id, does=does)
            button.description, button.selected = self.say(does), does in on
            total = self.count(number(post, does, 9_000) + (does in on))
            under = View("Button", (937, top + 120, 1058, top + 185), id=count_id)
            under.text = self.say("count", self.say(does), total)
            views += [button, under]
        menu = View("ImageView", (937, 1680, 1058, 1800), description=self.say("menu"))
        menu.does = "open_sheet"
        return [*views, menu]
