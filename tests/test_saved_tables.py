"""A table gives each command the same result, however a person or a spreadsheet saved it."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest
import xlsxwriter

import feedaudit
from farm.audit.scoring.classify import Selection, read_inputs

ROWS = [
    {
        "account": f"{arm}{number}",
        "arm": arm,
        "step": step,
        "time": datetime(2025, 2, 26, 0, 5, 9) + timedelta(hours=13 * step + number),
        "kind": "ad" if step == 3 else "video",
        "caption": f'café, "post"; {arm} {number} {step}',
        "topic": 0.875 if (step + number) % (2 if arm == "driven" else 4) == 0 else 0.25,
        "on_topic": "no" if step % 3 else "yes",
    }
    for arm in ("driven", "control")
    for number in range(2)
    for step in range(8)
]
DATES = (
    "%d.%m.%Y %H:%M:%S",
    "%d/%m/%Y %H:%M:%S",
    "%-m/%-d/%Y %-I:%M:%S %p",
    "%Y/%-m/%-d %-H:%M:%S",
    "%-d %b %Y %H:%M:%S",
    "%d-%b-%Y %H:%M:%S",
    "%B %-d, %Y, %-I:%M:%S %p",
)


def grid(dates="%Y-%m-%d %H:%M:%S"):
    cells = ((row | {"time": row["time"].strftime(dates)}).values() for row in ROWS)
    return [list(ROWS[0]), *(list(map(str, row)) for row in cells)]


def text(rows, encoding="utf-8", **options):
    csv.writer(file := io.StringIO(), **options).writerows(rows)
    return file.getvalue().encode(encoding)


def each_cell(change):
    return [list(map(change, row)) for row in grid()]


def workbook():
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        tab = book.add_worksheet()
        for number, row in enumerate([["My posts"], [], ROWS[0], *map(dict.values, ROWS)]):
            tab.write_row(number, 1, row)
    return file.getvalue()


WORDS = {"video", "ad", "yes", "no", *ROWS[0]}
SAVED = {
    "semicolons and decimal commas": lambda: text(
        each_cell(lambda cell: cell.replace("0.", "0,")), "cp1252", delimiter=";"
    ),
    "tabs in UTF-16": lambda: text(grid(), "utf-16", delimiter="\t"),
    "capitals": lambda: text(each_cell(lambda cell: cell.upper() if cell in WORDS else cell)),
    "empty rows": lambda: text([one for row in grid() for one in (row, [], [""] * len(row))]),
    "a title": lambda: text([["Our posts, February"], [], *grid()], "utf-8-sig"),
    "a workbook": workbook,
    **{dates: lambda dates=dates: text(grid(dates)) for dates in DATES},
}


def imported(table):
    feedaudit.import_(table, table.with_suffix(".out"), map="step=")
    rows = feedaudit.steps(table.with_suffix(".out")).to_pylist()
    # A column that is none of ours is kept as it was typed.
    return [row | {"on_topic": row["on_topic"].lower()} for row in rows]


def to_classify(table):
    return [entry.post for entry in read_inputs([table], Selection())[1]]


def analysed(table):
    return json.dumps(feedaudit.analyze(table).to_dict()).replace(str(table), "")


def validated(table):
    return str(feedaudit.validate(table, stored_scores=True, no_probes=True)).replace(
        str(table), ""
    )


@pytest.mark.slow
@pytest.mark.parametrize("command", [imported, to_classify, analysed, validated])
def test_every_way_of_saving_gives_the_clean_result(tmp_path, command):
    (tmp_path / "clean.csv").write_bytes(text(grid()))
    assert (expected := command(tmp_path / "clean.csv"))
    for number, (way, save) in enumerate(SAVED.items()):
        if command is imported or way not in DATES[1:]:
            (table := tmp_path / f"{number}.csv").write_bytes(save())
            assert command(table) == expected, way


def test_the_clean_times_are_those_of_the_table(tmp_path):
    (tmp_path / "t.csv").write_bytes(text(grid()))
    times = sorted(row["time"] for row in imported(tmp_path / "t.csv"))
    assert times == sorted(row["time"].replace(tzinfo=UTC) for row in ROWS)


@pytest.mark.parametrize("days", [("01/02", "02/02"), ("13/02", "02/14"), ("13/02/25",) * 2])
def test_a_date_that_could_be_read_in_two_ways_is_refused(tmp_path, days):
    rows = [[day if len(day) > 5 else f"{day}/2025", "words"] for day in days]
    (tmp_path / "t.csv").write_bytes(text([["time", "caption"], *rows]))
    with pytest.raises(feedaudit.InputError, match=r"line 2: .*--time-format"):
        imported(tmp_path / "t.csv")
