"""The virtual YouTube Shorts. As in the real one, its buttons and title have no ids."""

from farm.virtual.catalogue import VirtualPost, handle, number
from farm.virtual.screens.skin import Skin
from farm.virtual.screens.view import HEIGHT, WIDTH, Box, View, tabs, whole_screen

_PAGE: Box = (0, 173, WIDTH, 2000)
_LONGEST_TITLE = 100


class Shorts(Skin):
    name = "YouTube"
    package = "com.google.android.youtube"
    activity = "com.google.android.apps.youtube.app.WatchWhileActivity"
    way_home = "Shorts"
    launch_action = "com.google.android.youtube.action.open.shorts"
    page_id = "reel_player_page_container"
    floats = ("video", "ad", "live")

    def feed(self, post: VirtualPost | None, tab: str, on: set[str], played_s: float) -> View:
        assert post is not None, "Shorts has no other tab than its feed"
        page = View("FrameLayout", _PAGE, self._post(post, on), id=self.page_id, does="pause")
        length = max(round(post.duration_s), 1)
        position = self.say("position", *divmod(int(played_s) % length, 60), *divmod(length, 60))
        menu: Box = (954, 173, WIDTH, 299)
        bottom = {"home_tab": self.say("home"), "for_you": "Shorts", "settings": self.profile_tab}
        return whole_screen(
            View("RecyclerView", _PAGE, [page], id="reel_recycler"),
            View("ImageView", menu, description=self.say("menu"), does="open_sheet"),
            tabs(bottom, "for_you", (0, 2000, WIDTH, HEIGHT)),
            View("SeekBar", (0, 1980, WIDTH, 2000), description=position),
        )

    def sheet(self, on: set[str], shift: int) -> View:
        rows = [
            View("ViewGroup", box, description=self.say(does), does=does)
            for box, does in self.menu_rows(shift)
        ]
        sheet = View("FrameLayout", (0, 1550, WIDTH, HEIGHT), rows, id="design_bottom_sheet")
        return whole_screen(sheet, does="close_sheet")

    def _post(self, post: VirtualPost, on: set[str]) -> list[View]:
        say, title = self.say, post.caption[:_LONGEST_TITLE]
        channel = say("avatar", f"@{handle(post)}")
        views = [View("ImageView", (42, 1700, 126, 1784), description=channel, does="profile")]
        if title:
            views.append(View("ViewGroup", (42, 1810, 912, 1860), description=title))
        if post.kind in ("ad", "live"):
            views.append(View("ViewGroup", (42, 1880, 260, 1930), description=say(post.kind)))
        if post.kind in ("live", "other"):
            return views
        rail = {
            "like": say("like", self.count(number(post, "likes", 500_000) + ("like" in on))),
            "dislike": say("dislike"),
            "comments": say("comments", number(post, "comments", 9_999)),
            "share": say("share"),
        }
        for top, (does, label) in zip(range(1200, 1900, 160), rail.items(), strict=False):
            box = (912, top, WIDTH, top + 158)
            views.append(View("ViewGroup", box, description=label, selected=does in on, does=does))
        return views + self.disclosure(post, (42, 1930, 500, 1975))
