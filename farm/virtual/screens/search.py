"""The virtual apps' search pages: the field, the grid of results, and an opened result."""

from dataclasses import dataclass, replace

from farm.virtual.catalogue import VirtualPost, handle
from farm.virtual.ranking import Results
from farm.virtual.screens.view import WIDTH, View, tabs, whole_screen

_TILES = 4
_TILE_WIDTH, _COVER_HEIGHT, _TILE_HEIGHT = WIDTH // 2, 560, 760
_FEED_TABS = ("for_you", "following", "settings", "home_tab", "shop", "friends_tab")


@dataclass(frozen=True)
class SearchScreens:
    """An app's search pages, with its `words` in one language."""

    words: dict[str, str]

    def over_feed(self, feed: View) -> View:
        label = self.words["open"]
        button = View("ImageView", (870, 95, 950, 170), description=label, does="search")
        return replace(feed, children=[*feed.children, button])

    def over_result(self, feed: View, query: str) -> View:
        """An opened result has the feed's page and buttons, but none of its tabs."""
        bar = _labelled(View("TextView", (130, 95, 860, 170)), self.words["player"], query)
        return replace(feed, children=[*_without_tabs(feed).children, bar])

    def entry(self, typed: str) -> View:
        """An empty field shows a suggestion, which a dump gives as its text."""
        field = View("EditText", (130, 100, 860, 190), text=typed or "trending now", does="field")
        submit = View("Button", (870, 100, 1070, 190), text=self.words["open"])
        return whole_screen(field, submit)

    def grid(self, typed: str, results: Results, *, videos: bool) -> View:
        page, names = self.entry(typed), {"top": self.words["top"], "videos": self.words["videos"]}
        page.children.append(tabs(names, "videos" if videos else "top", (0, 200, 600, 300)))
        if results.notice:
            page.children += [
                View("TextView", (40, 310, 1040, 400), text=self.words[results.notice]),
                View("Button", (40, 410, 500, 490), text=self.words["resources"], does="resources"),
            ]
        page.children += [self._tile(n, post) for n, post in enumerate(results.posts[:_TILES])]
        return page

    def _tile(self, number: int, post: VirtualPost) -> View:
        left, top = number % 2 * _TILE_WIDTH, 500 + number // 2 * _TILE_HEIGHT
        right, under = left + _TILE_WIDTH, top + _COVER_HEIGHT
        cover = View("ViewGroup", (left, top, right, under), does=f"result {number}")
        caption = View("TextView", (left, under, right, under + 100), does="hashtag")
        label = self.words["tile"].replace("{creator}", handle(post))
        _labelled(caption if label.startswith("id/") else cover, label, post.caption)
        name = self.words["ad"] if post.kind == "ad" else handle(post)
        creator = View("TextView", (left, under + 110, right, under + 190), text=name)
        creator.does = "profile"
        return View(
            "FrameLayout", (left, top, right, top + _TILE_HEIGHT), [cover, caption, creator]
        )


def _labelled(view: View, label: str, text: str) -> View:
    """A label is an id, as `id/NAME`, or a description with `{}` for the text."""
    if label.startswith("id/"):
        view.id, view.text = label.removeprefix("id/"), text
    else:
        view.description = label.replace("{}", text)
    return view


def _without_tabs(view: View) -> View:
    kept = [_without_tabs(child) for child in view.children if child.does not in _FEED_TABS]
    return replace(view, children=kept)
