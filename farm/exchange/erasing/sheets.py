"""Taking posts out of a labelling sheet, so that its items and any answers on it stay."""

import csv
import io
import posixpath
import zipfile
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from lxml import etree

from farm.audit.labels import store
from farm.base.inputs.header import HEADER_WITHIN, fold
from farm.base.inputs.workbook import inert
from farm.config.codebook import POST_COLUMNS
from farm.exchange.erasing.creator import Creators
from farm.exchange.erasing.mentions import masked
from farm.store.manifest import MASK, Manifest

_MOST_BYTES_UNPACKED = 2**30
_STRINGS = "xl/sharedStrings.xml"


def item_codes(run: Path, manifest: Manifest, steps: Mapping[str, Set[int]]) -> set[str]:
    """The items on any sheet that stand for some of these steps, by session, and for no others."""
    key, others = store.run_key(manifest), set[str]()
    codes = {store.item_code(key, "useful", name, step) for name in steps for step in steps[name]}
    sessions = {assignment.account: assignment.session_id for assignment in manifest.sessions}
    for file in (run / store.FOLDER).rglob(store.SAMPLE):
        sample = store.read_stored(store.Sample, file)
        for account, own in sample.accounts.items() if sample else ():
            chosen = steps.get(sessions.get(account, ""), ())
            for drawn in own.drawn:
                (codes if drawn.step in chosen else others).add(drawn.code)
    return codes - others


@dataclass
class SheetEdit:
    """New `cells` by row and column, and the `lines` whose pictures must go."""

    cells: dict[tuple[int, int], str] = field(default_factory=dict)
    lines: set[int] = field(default_factory=set)


class SheetEraser:
    """`own` are the codes of the erased posts, and `touched` those of any whose pictures must go.

    Its methods give None for a file that is no sheet of ours. They add to `remarks` the cells that
    are left alone, such as notes and the codebook.
    """

    def __init__(self, creators: Creators, own: Set[str], touched: Set[str]) -> None:
        self._creators, self._own, self.touched = creators, own, set(touched)
        self._replaced = {inert(old): inert(new) for old, new in creators.replaced.items()}

    def _cell(self, code: str, column: str, text: str) -> str:
        if text and code in self._own:
            return MASK
        mentions = self._creators.mentions(text, column == "sound", True)
        return self._replaced.get(text) or masked(text, mentions)

    def _edit(self, rows: Sequence[Mapping[int, str]], remarks: list[str]) -> SheetEdit | None:
        first = rows[:HEADER_WITHIN]
        headers = ({fold(name): column for column, name in row.items()} for row in first)
        columns = next((header for header in headers if {"item", "note"} <= header.keys()), {})
        items = [store.CODE.fullmatch(row.get(columns.get("item", -1), "").lower()) for row in rows]
        posted = {columns.get(name) for name in POST_COLUMNS}
        for row, item in zip(rows, items, strict=True):
            remarks += (cell for column, cell in row.items() if not (item and column in posted))
        if not (any(items) and columns.keys() & {"on_topic", "negative"}):
            return None
        edit = SheetEdit()
        for line, (row, item) in enumerate(zip(rows, items, strict=True)):
            if item is None:
                continue
            for name in columns.keys() & POST_COLUMNS:
                text = row.get(columns[name], "")
                if (new := self._cell(item[1], name, text)) != text:
                    edit.cells[line, columns[name]] = new
                    self.touched.add(item[1])
            if item[1] in self.touched:
                edit.lines.add(line)
        return edit

    def csv_file(self, content: bytes, remarks: list[str]) -> bytes | None:
        for separator in ",;\t":
            try:
                text = content.decode("utf-8-sig")
                rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
            except (UnicodeDecodeError, csv.Error):
                return None
            remarks.clear()
            if edit := self._edit([dict(enumerate(row)) for row in rows], remarks):
                for (line, column), cell in edit.cells.items():
                    rows[line][column] = cell
                csv.writer(written := io.StringIO(), delimiter=separator).writerows(rows)
                return written.getvalue().encode("utf-8-sig") if edit.cells else content
        return None

    def workbook(self, content: bytes, remarks: list[str]) -> bytes | None:
        try:
            book = _Workbook(content)
            edits = {tab: e for tab in book.tabs if (e := self._edit(book.rows(tab), remarks))}
            for tab, edit in edits.items():
                book.apply(tab, edit)
        except (zipfile.BadZipFile, etree.XMLSyntaxError, LookupError, ValueError):
            return None
        if not edits:
            return None
        return book.content() if book.changed else content


class _Workbook:
    """An xlsx file's own parts, so that all else in it stays as its last program saved it."""

    def __init__(self, content: bytes) -> None:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES_UNPACKED:
                raise ValueError("larger than any sheet")
            self._parts = {name: archive.read(name) for name in archive.namelist()}
        self.changed = False
        self._trees: dict[str, etree._Element] = {}
        self._strings = self._tree(_STRINGS).findall("{*}si")
        self.tabs = [name for name in self._parts if posixpath.dirname(name) == "xl/worksheets"]

    def _tree(self, name: str) -> etree._Element:
        if name not in self._trees:
            parser = etree.XMLParser(resolve_entities=False)
            self._trees[name] = etree.fromstring(self._parts[name], parser)
        return self._trees[name]

    def _cells(self, tab: str) -> dict[tuple[int, int], etree._Element]:
        """For each cell with text, the element that holds the number of its string."""
        cells = {}
        for number in self._tree(tab).iterfind(".//{*}c[@t='s']/{*}v"):
            place = number.getparent().get("r")
            letters = place.rstrip("0123456789")
            cells[int(place.removeprefix(letters)) - 1, int(letters, 36)] = number
        return cells

    def rows(self, tab: str) -> list[dict[int, str]]:
        cells = self._cells(tab)
        rows: list[dict[int, str]] = [{} for _ in range(max(cells, default=(0, 0))[0] + 1)]
        for (line, column), number in cells.items():
            rows[line][column] = "".join(self._strings[int(number.text)].itertext())
        return rows

    def apply(self, tab: str, edit: SheetEdit) -> None:
        cells, table = self._cells(tab), self._tree(_STRINGS)
        self.changed |= bool(edit.cells)
        for place, text in edit.cells.items():
            # Cells with like texts share a string, so each that changes gets a new one.
            cells[place].text = str(len(self._strings))
            self._strings.append(string := etree.SubElement(table, self._strings[0].tag))
            etree.SubElement(string, string.tag.removesuffix("si") + "t").text = text
        for _, drawing in self._links(tab, "drawing").values():
            self._remove_pictures(drawing, edit.lines)

    def _links(self, part: str, kind: str) -> dict[str, tuple[etree._Element, str]]:
        """The part's links to others of a kind, by their ids, each with the other's name."""
        folder, name = posixpath.split(part)
        links = f"{folder}/_rels/{name}.rels"
        return {
            link.get("Id"): (link, posixpath.normpath(posixpath.join(folder, link.get("Target"))))
            for link in (self._tree(links) if links in self._parts else ())
            if link.get("Type").endswith(f"/{kind}")
        }

    def _remove_pictures(self, drawing: str, lines: Set[int]) -> None:
        anchors = self._tree(drawing)
        for anchor in list(anchors):
            if int(anchor.findtext("{*}from/{*}row") or -1) in lines:
                anchors.remove(anchor)
                self.changed = True
        shown = {id for picture in anchors.iterfind(".//{*}blip") for id in picture.values()}
        for id, (link, picture) in self._links(drawing, "image").items():
            if id not in shown:
                link.getparent().remove(link)
                del self._parts[picture]

    def content(self) -> bytes:
        used = {int(number.text) for tab in self.tabs for number in self._cells(tab).values()}
        for number in set(range(len(self._strings))) - used:
            self._strings[number].clear()
        self._tree(_STRINGS).attrib.clear()
        with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, part in self._parts.items():
                tree = self._trees.get(name)
                edited = tree is not None and etree.tostring(
                    tree, encoding="UTF-8", standalone=True
                )
                archive.writestr(name, edited or part)
        return data.getvalue()
