"""What every figure shares: its size, its colours, and its way into a page or a file."""

import copy
import io
import unicodedata
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from lxml import etree
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

from farm.audit.analysis.contrast import Outcome
from farm.audit.analysis.findings import Findings
from farm.base.errors import shorten

GREY, PALE = "#59636e", "#eef1f4"

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "feedaudit",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.columnspacing": 1,
    "xtick.color": GREY,
    "ytick.color": GREY,
}
_TICKS = (0.01, 0.1, 0.25, 0.5, 0.8, 1, 1.25, 2, 4, 10, 30, 100)
_REORDERS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
_XLINK = "{http://www.w3.org/1999/xlink}href"


def legible(text: str) -> str:
    """Spell out what a page cannot hold or what would reorder its lines. Emoji stay whole."""
    return "".join(
        ascii(char)[1:-1]
        if (unicodedata.category(char) in ("Cc", "Cs") and char != "\n")
        or unicodedata.bidirectional(char) in _REORDERS
        or char in "\ufffe\uffff"
        else char
        for char in text
    )


def label(name: str, width: int = 24) -> str:
    return shorten(legible(name), width)


@dataclass(kw_only=True)
class Drawing:
    """One figure of the report."""

    title: str
    caption: str
    svg: str = ""
    wide: bool = False
    number: int = 0

    def inline(self) -> Markup:
        """The SVG as part of a page, where its ids must not clash with another figure's."""
        root = etree.fromstring(self.svg.encode(), etree.XMLParser(resolve_entities=False))
        etree.strip_elements(root, "{*}metadata", "{*}style", etree.Comment)
        for element in root.iter():
            element.tag = etree.QName(element).localname
            if _XLINK in element.attrib:
                element.set("href", element.attrib.pop(_XLINK))
            for name, mark in (("id", ""), ("href", "#"), ("clip-path", "#")):
                if value := element.get(name):
                    element.set(name, value.replace(mark, f"{mark}f{self.number}-", 1))
        etree.cleanup_namespaces(root)
        del root.attrib["width"], root.attrib["height"]
        root.attrib.update({"role": "img", "aria-label": self.title})
        return Markup(etree.tostring(root, encoding="unicode"))


@contextmanager
def canvas(drawing: Drawing, height: float, *, simulated: bool) -> Iterator[Figure]:
    """What is drawn on it becomes the drawing's `svg`."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # Text stays text, so it is the reader's fonts that must have the glyphs.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure = Figure(figsize=(9.6 if drawing.wide else 4.8, height), layout="constrained")
        figure.suptitle(drawing.title, x=0.01, ha="left", fontsize=11, fontweight="bold")
        if simulated:
            figure.text(0.99, 0.01, "simulated", ha="right", color=GREY, fontsize=7.5)
        yield figure
        out = io.StringIO()
        figure.savefig(out, format="svg", metadata={"Date": None, "Creator": None})
    drawing.svg = out.getvalue()


def ratio_axis(axis: Axis, low: float, high: float) -> None:
    """Label a logarithmic axis that has these ends."""
    ticks = [t for t in _TICKS if low <= t <= high and (high < 5 * low or t not in (0.8, 1.25))]
    axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axis.set_minor_formatter(NullFormatter())


class Plotter:
    """Draws some `arms` of one study, judged by one `outcome`. An arm keeps its colour."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.outcome = findings, findings.main
        self._drawings: list[Drawing] = []
        control = findings.question.control
        seen = {feed.arm for feed in findings.study.feeds if feed.phases}
        others = sorted(arm for arm in seen if arm != control)
        self.arms = [*others, control] if control and control in seen else others
        self.colours = {arm: COLOURS[i % len(COLOURS)] for i, arm in enumerate(others)}

    def drawn(self, draw: Callable[..., None], *arguments: object) -> list[Drawing]:
        """The panels that this function draws with the plotter."""
        self._drawings = []
        draw(self, *arguments)
        return self._drawings

    def showing(self, outcome: Outcome, arms: Collection[str | None]) -> "Plotter":
        other = copy.copy(self)
        other.outcome, other.arms = outcome, [arm for arm in self.arms if arm in arms]
        if outcome.rival:
            # The rival's arm comes last, as a control does.
            other.arms = [arm for arm in arms if arm in other.arms]
        return other

    def titled(self, title: str, arm: str) -> str:
        return f"{title}: {arm}" if len(self.findings.study.arms) > 1 else title

    def colour(self, arm: str) -> str:
        return self.colours.get(arm, GREY)

    def dashes(self, arm: str) -> Any:
        """Control is dashed, so that it stands apart on paper printed in grey."""
        return "solid" if arm in self.colours else (0, (3, 1.2))

    @contextmanager
    def panel(
        self, title: str, caption: str, *, height: float = 3.2, wide: bool = False
    ) -> Iterator[Axes]:
        """Unless it is `wide`, two fit across a page, and one stays legible on a phone."""
        drawing = Drawing(title=label(title, 48), caption=caption, wide=wide)
        with canvas(drawing, height, simulated=self.findings.study.simulated) as figure:
            yield figure.add_subplot()
        self._drawings.append(drawing)

    def legend(self, axes: Axes, arms: Sequence[str], keys: Sequence[Line2D] = ()) -> None:
        if len(self.findings.study.arms) == 1:
            return
        keys = keys or [Line2D([], [], color=self.colour(a), ls=self.dashes(a), lw=2) for a in arms]
        names = [label(arm, 15) for arm in arms]
        axes.figure.legend(keys, names, loc="outside lower left", ncols=min(len(arms), 4))


def faint(accounts: int) -> Mapping[str, float]:
    """Thinner and paler lines as they grow in number."""
    return {"alpha": max(0.08, min(0.4, 1.6 / accounts**0.5)), "linewidth": 0.7}
