"""The one way in: a file gives the same values however it was saved, or says why it cannot."""

import json

import pytest
import xlsxwriter

from farm.base.errors import InputError
from farm.base.inputs.table import read_table
from farm.base.inputs.text import read_text
from farm.base.inputs.yaml_file import read_yaml
from farm.config.inventory import read_inventory
from farm.exchange.importing.encodings import repairs

ROWS = [("7531632193141299256", "café; crème", 0.25), ("0123", 'a "b", c', 1.5)]
CSV = 'item_id,caption,score\n7531632193141299256,café; crème,0.25\n0123,"a ""b"", c",1.5\n'
SEMICOLONS = (
    'Item ID ; CAPTION;Score\r\n7531632193141299256;"café; crème";0,25\r\n'
    ';;\r\n0123;"a ""b"", c";1,5'
)
OBJECTS = [{"Item ID": id_, "caption": text, "score": score} for id_, text, score in ROWS]
LINES = "\n\n".join(map(json.dumps, OBJECTS)).replace('"7531632193141299256"', ROWS[0][0])
SAVED = {
    "plain": CSV.encode(),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "UTF-16 with no mark": CSV.encode("utf-16-le"),
    "Windows-1252 with semicolons": SEMICOLONS.encode("cp1252"),
    "title and blank rows": f"My posts, 2026\n\n{CSV}\n,,\n".encode(),
    "Excel's separator line": f"sep=;\n{SEMICOLONS}".encode(),
    "JSON Lines": LINES.encode("utf-8-sig"),
    "JSON Lines from PowerShell": LINES.replace("\n", "\r\n").encode("utf-16"),
    "a JSON list": json.dumps(OBJECTS, indent=2).encode(),
}


def rows(path, **options):
    table = read_table(path, required=["item_id", "caption", "score"], **options)
    columns = table.texts("item_id"), table.texts("caption"), table.numbers("score")
    return list(zip(*columns, strict=True))


@pytest.mark.parametrize("saved", SAVED)
def test_a_table_is_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "t").write_bytes(SAVED[saved])
    assert rows(tmp_path / "t") == ROWS


def test_a_workbook_with_a_title_and_a_tab_of_notes(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        tab = book.add_worksheet("Posts")
        for number, row in enumerate([["My posts"], [], ["Item-ID", "Caption", "Score"], *ROWS]):
            tab.write_row(number, 1, row)
    assert rows(tmp_path / "t.xlsx") == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "item_id;caption;score\n1;a;1.234",
            "line 2: score '1.234' could be a decimal or thousands",
        ),
        ('item_id,caption,score\n1,"a,1\n2,b,2\n', "line 2: cannot be read as CSV"),
        ("item_id,caption,score\n1,a, b,1\n", "line 2: 4 cells under 3 columns"),
        ("item_id,caption,score,Score\n1,a,1,2\n", "two columns are called score"),
        (LINES[:-9], "line 3: not valid JSON, or cut short"),
        ('{"id": 1}', "Its columns are: id"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, message):
    (tmp_path / "t").write_text(text)
    with pytest.raises(InputError, match=message):
        rows(tmp_path / "t")


def test_one_damaged_row_spoils_a_table_unless_that_is_allowed(tmp_path):
    (tmp_path / "t").write_bytes(CSV.encode() + b"9,x\xff\0,2\n")
    with pytest.raises(InputError, match="line 4: not valid UTF-8"):
        rows(tmp_path / "t")
    assert rows(tmp_path / "t", lenient=True) == [*ROWS, ("9", "x\ufffd\ufffd", 2)]


@pytest.mark.parametrize("codec", ["mac-roman", "latin-1"])
def test_misread_text_is_repaired(codec):
    texts = ["so good 😂", "naïve café", "#fypシ", "l’été"]
    assert repairs(["plain", *(t.encode().decode(codec) for t in texts)]) == {
        text.encode().decode(codec): text for text in texts
    }


@pytest.mark.parametrize("texts", [["l’école"], ["l’école", "„Über“", "NÃO", "café…", "😂"]])
def test_sound_text_is_left_alone(texts):
    assert repairs(texts) == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_yaml_values_stay_as_typed(tmp_path, encoding):
    phones = "[{serial: 0123456, account: é}, {serial: 1E5, account: 22:30}]"
    keys = ["name: no", "adb: 127.0.0.1:1", "timezone: UTC", "hours: 8:00-22:30"]
    text = "labs:\n- " + "\n  ".join([*keys, f"phones: {phones}"])
    (tmp_path / "i.yaml").write_text(text, encoding=encoding)
    (lab,) = read_inventory(tmp_path / "i.yaml").labs
    assert (lab.name, lab.hours, lab.serials()) == ("no", "08:00-22:30", ["0123456", "1E5"])
    assert [account.account for account in lab.roster()] == ["é", "22:30"]


def test_a_name_is_the_same_however_its_accent_is_stored(tmp_path):
    (tmp_path / "i.yaml").write_text("labs: [{name: mu\u0308nchen, virtual: {phones: 1}}]", "utf-8")
    assert read_inventory(tmp_path / "i.yaml").labs[0].name == "m\u00fcnchen"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: 'a' is given twice, here and on line 1"),
        ("[" * 10_000, "nested more than"),
        ("a: &a [*a]", "stands for nothing above"),
    ],
)
def test_yaml_that_repeats_or_never_ends_is_refused(tmp_path, text, message):
    (tmp_path / "f.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "f.yaml")


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("text", ["topic: café", "a,b\n1,é\n", "text\nNÃO É\n", "ID3,cost\nü,€5\n"])
def test_a_short_file_is_not_mistaken_for_another_encoding(tmp_path, text, encoding):
    (tmp_path / "t").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "t", limit=100) == text
