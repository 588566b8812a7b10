"""The virtual TikTok."""

from farm.virtual.catalogue import VirtualPost, handle, number
from farm.virtual.screens.skin import Skin
from farm.virtual.screens.view import HEIGHT, WIDTH, Box, View, tabs, whole_screen

_PAGE: Box = (0, 0, WIDTH, 2109)
_CAPTION: Box = (36, 1959, 840, 2067)
_AUTHOR: Box = (36, 1872, 449, 1938)
_CAPTION_CHARS = 76
_CUT_FROM = 82


class TikTok(Skin):
    name = "TikTok"
    package = "com.zhiliaoapp.musically"
    activity = "com.ss.android.ugc.aweme.splash.SplashActivity"
    page_id = "view_rootview"
    has_bare_cards = True
    floats = ("live",)

    def feed(self, post: VirtualPost | None, tab: str, on: set[str], played_s: float) -> View:
        if post is None:
            page = View("TextView", (90, 1000, 990, 1100), text=self.say("follows_nobody"))
        else:
            content = self._card(post) if post.kind in ("live", "other") else self._post(post, on)
            surface = View("View", _PAGE, id="long_press_layout", description="Video", does="pause")
            page = View("FrameLayout", _PAGE, [surface, *content], id=self.page_id)
        top = {"shop": "Shop"} | {name: self.say(name) for name in ("following", "for_you")}
        bottom = {"home_tab": self.say("home"), "settings": self.profile_tab}
        return whole_screen(
            View("ViewPager", _PAGE, [page], id="k2p"),
            tabs(top, tab, (219, 88, 862, 262)),
            tabs(bottom, "home_tab", (0, 2109, WIDTH, HEIGHT)),
        )

    def sheet(self, on: set[str], shift: int) -> View:
        def row(top: int, buttons: list[tuple[str, str]]) -> list[View]:
            return [
                View(
                    "Button", (i * 270, top, (i + 1) * 270, top + 220), description=text, does=does
                )
                for i, (text, does) in enumerate(buttons)
            ]

        tools = [
            (self.say("reposted" if "repost" in on else "repost"), "repost"),
            (self.say("copy_link"), "copy_link"),
            ("SMS", "message"),
            ("Email", "message"),
        ]
        last = [(self.say("report"), "report"), (self.say("not_interested"), "not_interested")]
        shift %= len(tools)
        close: Box = (960, 1320, 1060, 1420)
        views = [
            View("ImageView", close, description=self.say("close"), does="close_sheet"),
            *row(1450, [(f"Contact {number}", "message") for number in range(1, 5)]),
            *row(1690, tools[shift:] + tools[:shift]),
            *row(1930, last[:: 1 if shift % 2 else -1]),
        ]
        sheet = View("FrameLayout", (0, 1300, WIDTH, HEIGHT), views, description=self.say("sheet"))
        return whole_screen(sheet, does="close_sheet")

    def _card(self, post: VirtualPost) -> list[View]:
        title = "tv_live_title" if post.kind == "live" else "w7c"
        lines = [
            View("TextView", _CAPTION, id=title, text=post.caption),
            View("TextView", _AUTHOR, id="w7d", text=handle(post)),
        ]
        if post.kind == "live":
            box = (340, 1500, 740, 1600)
            lines.append(
                View("TextView", box, id="tv_live_tips", text=self.say("live"), does="live")
            )
        return lines

    def _post(self, post: VirtualPost, on: set[str]) -> list[View]:
        say, author = self.say, handle(post).replace("creator", "Creator ")
        likes = self.count(number(post, "likes", 500_000) + ("like" in on))
        comments, shares = (self.count(number(post, n, 9_999)) for n in ("comments", "shares"))
        # Some real ads carry no label, and only their sound gives them away.
        quiet_ad = post.kind == "ad" and number(post, "label", 3) == 1
        sound = say("ad_sound") if quiet_ad else f"original sound - {handle(post)} by {author}"

        def button(top: int, does: str, label: str, icon: str = "") -> View:
            image = View("ImageView", (922, top, 1057, top + 134), description=icon)
            image.selected = does in on
            box = (888, top, WIDTH, top + 180)
            return View("Button", box, [image], id="r4m", description=label, does=does)

        avatar, follow = (923, 1019, 1056, 1152), (899, 1100, WIDTH, 1203)
        views = [
            View("ImageView", avatar, description=say("avatar", author), does="profile"),
            View("Button", follow, description=say("follow", author), does="follow"),
            button(1203, "like", say("like", likes), "Like"),
            button(1383, "comments", say("comments", comments)),
            button(1563, "bookmark", say("bookmark")),
            button(1743, "open_sheet", say("share", shares)),
            button(1923, "sound", say("sound", sound)),
            View("Button", _AUTHOR, id="title", text=f"\u200e{author}", does="profile"),
        ]
        if caption := post.caption:
            if len(caption) >= _CUT_FROM:
                caption = caption[:_CAPTION_CHARS] + say("more")
            views.append(View("TextView", _CAPTION, id="desc", text=caption))
        if post.kind == "photo" or (post.kind == "ad" and not quiet_ad):
            views.append(View("TextView", (460, 1872, 600, 1938), id="j8u", text=say(post.kind)))
        return views + self.disclosure(post, (36, 2070, 300, 2105))
