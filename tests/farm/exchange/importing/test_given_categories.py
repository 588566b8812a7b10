"""Tables of a published audit: categories, units, joined names, and columns that are not ours."""

import csv
import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import feedaudit
from farm.store.manifest import read_manifest
from farm.store.steps.dataset import open_dataset
from farm.store.steps.study import read_study
from tests.farm.exchange.importing.test_import import command, imported, refused
from tests.labelled_run import answered, confirm, save
from tests.studies import found, write_csv

MAPPED = [
    f"--map={pair}"
    for pair in ("account=phone+week", "unit=phone", "arm=side", "step=place", "category=verdict")
]

pytestmark = pytest.mark.usefixtures("_in_a_folder_of_its_own")


@pytest.fixture
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def audit():
    """Eight phones in three weeks. Only every third position of a feed was given a category."""
    return [
        {
            "phone": f"SERIAL{phone}X",
            "week": week,
            "side": ("left", "right")[phone % 2],
            "place": 3 * n + 1,
            "verdict": "Partisan" if (n + week) % (2 + phone % 2 * 3 + phone // 4) == 0 else "Calm",
            "seen on": f"{week + 2:02}-07-2024",
            "coder's remark": f"PRIVATE {n}" if n % 2 else "",
        }
        for phone in range(8)
        for week in (9, 10, 11)
        for n in range(20 + 5 * phone)
    ]


def table(rows):
    return write_csv(Path("t.csv"), rows)


def text_table(text):
    Path("t.csv").write_text(text)
    return "t.csv"


def column(name, folder="out"):
    return feedaudit.steps(folder, [name])[name].to_pylist()


def test_every_row_keeps_its_place_its_category_and_its_unit():
    rows = audit()
    told = imported(table(rows), *MAPPED)
    stored = feedaudit.steps("out", ["account", "unit", "step", "category"]).to_pylist()
    assert sorted(tuple(row.values()) for row in stored) == sorted(
        (f"{r['phone']}+{r['week']}", r["phone"], r["place"] - 1, r["verdict"]) for r in rows
    )
    assert told["files"][0]["columns"]["account"] == "phone+week"
    feeds = read_study(open_dataset("out")).feeds
    assert (len(feeds), len({feed.unit for feed in feeds})) == (24, 8)


def test_categories_need_no_model_and_lead_to_analyze():
    code = (
        "import sys, feedaudit; print(feedaudit.import_(['t.csv'], out='out'));"
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    text_table("account,step,category\na,0,pets\na,1,food")
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip().endswith("Next: feedaudit analyze out")


def test_a_code_is_the_same_however_it_was_saved():
    cells = [
        "120",
        "120.0",
        '" 120 "',
        "120,0",
        "1,20E+02",
        "1.5",
        "a\tb",
        "None",
        "NA",
        "#REF!",
        "",
    ]
    imported(text_table("\n".join(["step;category", *(f"{n};{c}" for n, c in enumerate(cells))])))
    assert column("category") == ["120"] * 5 + ["1.5", "a b", "None", None, None, None]
    pq.write_table(pa.table({"category": [120.0, None, float("nan")]}), "t.parquet")
    command("import", "t.parquet", "--out", "floats")
    assert column("category", "floats") == ["120", None, None]


def test_a_workbook_with_stray_spaces_other_cases_and_totals_gives_the_same_figures():
    def figures(path, out):
        told = json.loads(command("import", path, *MAPPED, "--out", out, "--json"))
        result = feedaudit.analyze(out, outcome="p=partisan", window="all", control="left")
        return told["categories"], result.estimates.to_pylist(), told["files"][0]["left_out"]

    rows = audit()
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [header.title() for header in rows[0]])
        for n, row in enumerate(rows, 1):
            untidy = {name: f" {row[name].upper()}\u00a0" for name in ("side", "verdict")}
            sheet.write_row(n, 0, (row if n % 5 else row | untidy).values())
        sheet.write_row(len(rows) + 1, 0, ["Total", 9000, "", 4000])
    clean, saved = figures(table(rows), "clean"), figures("t.xlsx", "saved")
    assert saved == (*clean[:2], {"it is a row of totals": 1})
    assert any(estimate["p"] for estimate in clean[1])
    command("export", "saved", "--out", "export")
    exported = feedaudit.analyze("export", outcome="p=partisan", window="all", control="left")
    assert exported.estimates.to_pylist() == clean[1]


def test_different_cells_never_give_one_name():
    pairs = [("a+b", "c"), ("a", "b+c"), ("a\\", "+c"), ("a\\+", "c"), ("1", "11"), ("11", "1.0")]
    rows = [{"x": x, "y": y, "category": "c"} for x, y in [*pairs, ("11", "1"), ("a", "")]]
    told = imported(table(rows), "--map", "account=x + y")
    assert len(told["accounts"]) == len(pairs) and "11+1" in told["accounts"]
    assert told["files"][0]["left_out"] == {"x+y is empty": 1}


@pytest.mark.parametrize(("given", "name"), [("a+b", "both"), ("A+B+b", "both+2"), ("b+a", "2+1")])
def test_a_header_with_a_plus_sign_wins(given, name):
    told = imported(text_table("a,b,a+b,category\n1,2,both,c"), "--map", f"account={given}")
    assert list(told["accounts"]) == [name]


def test_joined_waves_are_numbered_in_order_and_a_unit_may_span_arms():
    lines = ["a,p,x,5,2,c", "b,p,y,5,10,c", "c,p,x,4,9,c"]
    text_table("\n".join(["account,unit,arm,year,week,category", *lines]))
    imported("t.csv", "--map", "wave=year+week")
    assert (column("wave"), column("unit")) == ([2, 3, 1], ["p"] * 3)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["account=week", "unit=phone", "arm="], "line 62: account '9' is in unit 'SERIAL1X' here"),
        (["account=phone", "step=place"], "--map account=device+week"),
        (["account=phone+wek"], "no column 'wek'. Did you mean 'week'"),
        (["account=phone+"], "no column ''"),
        (["step=week+place"], "step takes one column"),
    ],
)
def test_a_mapping_that_cannot_be_right_is_refused(flags, message):
    mapped = [f"--map={flag}" for flag in (*flags, "category=verdict")]
    assert message in refused(table(audit()), *mapped)


def test_steps_that_start_again_are_refused_though_most_rows_look_alike():
    rows = [{"step": n % 100, "category": "rare" if n == 150 else "usual"} for n in range(200)]
    assert "100 of its 200 rows repeat a step" in refused(table(rows))


def test_a_few_repeated_positions_are_listed_and_counted():
    rows = audit()
    again = [rows[n] | {"verdict": "Other"} for n in (0, 1, 70)] + [rows[5]]
    imported(table(rows + again), *MAPPED, "--where", "week=9,10")
    with Path("out/unused.csv").open(encoding="utf-8-sig") as file:
        places = {row["place"] for row in csv.DictReader(file)}
    (source,) = read_manifest(Path("out")).imported.sources
    assert places == {f"line {len(rows) + n}" for n in (2, 3, 4, 5)}
    assert "Other" not in column("category")
    assert (source.rows, source.used) == (len(rows) + 4, len(rows) * 2 // 3)
    assert source.left_out == {
        "not chosen by --where": len(rows) // 3,
        "place is that of an earlier row of its account": 3,
        "it repeats an earlier row": 1,
    }


def test_dates_alone_keep_the_files_order_and_second_views():
    views = [("18", "1"), ("11", "2"), ("11", "3"), ("11", "2")]
    rows = [{"day": f"{day}-07-2024", "video_id": post} for day, post in views]
    told = imported(table(rows), "--map", "time=day")
    assert column("item_id") == ["2", "3", "2", "1"] and not told["unused"]
    assert column("time")[0] == datetime(2024, 7, 11, tzinfo=UTC)


def test_arms_that_differ_in_case_or_spaces_are_one():
    arms = ["far left", "Far  Left ", "far left", "RIGHT", "right"]
    rows = [{"account": n, "arm": arm, "category": "c"} for n, arm in enumerate(arms)]
    told = imported(table(rows))
    assert list(told["accounts"].values()) == ["far left"] * 3 + ["RIGHT"] * 2
    assert "The arm 'right' is taken for 'RIGHT'." in told["files"][0]["remarks"]


def test_a_disclosure_is_mapped():
    cells = ["Paid partnership", "promotional content", "TRUE", "no", "", "perhaps"]
    told = imported(table([{"text": "x", "label": c} for c in cells]), "--map", "disclosure=label")
    paid = "paid_partnership"
    assert column("disclosure") == [paid, "promotional", paid, None, None, None]
    assert [entry["value"] for entry in told["unused"]] == ["perhaps"]


def test_other_columns_are_read_under_their_own_names():
    Path("a.csv").write_text("step,text,Mood,reward,empty\n1,b,,=2,\n0,a,calm,1,")
    pq.write_table(pa.table({"text": ["c"], "tags": [["x", "y"]], "Mood": [7]}), "b.parquet")
    imported("a.csv", "b.parquet")
    steps = feedaudit.steps("out")
    assert steps.select(["caption", "mood", "file_reward", "reward", "tags"]).to_pydict() == {
        "caption": ["a", "b", "c"],
        "mood": ["calm", None, "7"],
        "file_reward": ["1", "=2", None],
        "reward": [None] * 3,
        "tags": [None, None, "['x', 'y']"],
    }
    assert "empty" not in steps.column_names


def everything_in(folder):
    files = [p for p in Path(folder).rglob("*") if p.is_file()]
    return " ".join(
        str(pq.read_table(p).to_pydict()) if p.suffix == ".parquet" else p.read_text()
        for p in files
    )


@pytest.mark.parametrize("form", ["parquet", "csv", "jsonl"])
def test_an_export_has_no_serial_or_other_column_unless_asked(form):
    rows = audit()
    rows[0]["coder's remark"] = "a;=b"
    imported(table(rows), *MAPPED)
    command("export", "out", "--out", "plain", "--format", form, "--text")
    assert not any(word in everything_in("plain") for word in ("SERIAL", "PRIVATE", "coder"))
    assert column("unit", "plain") == [f"unit-{int(unit[6]) + 1}" for unit in column("unit")]
    assert open_dataset("plain").integrity.status == "verified"

    command("import", f"plain/steps.{form}", "--out", "again")
    for name in ("account", "arm", "unit", "step", "category"):
        assert column(name, "again") == column(name, "plain")

    command("export", "out", "--out", "all", "--format", form, "--text", "--keep-identities")
    assert column("coder's_remark", "all") == column("coder's_remark")
    assert "SERIAL" not in everything_in("all") and "KEPT unmasked" in everything_in("all")
    command("export", "out", "--out", "named", "--keep-names", "--url", "https://example.org/d")
    assert column("unit", "named") == column("unit")
    assert json.loads(Path("named/croissant.json").read_text())["url"] == "https://example.org/d"


@pytest.mark.parametrize("account", ["phone+week", "week+phone", "phone"])
def test_no_export_or_report_names_a_phone_that_is_not_the_unit(account):
    rows = [
        row | {"text": f"post {n}"} | ({"verdict": ""} if row["phone"] == "SERIAL7X" else {})
        for n, row in enumerate(audit())
    ]
    maps = (f"account={account}", "arm=side", "category=verdict")
    imported(table(rows), *(f"--map={pair}" for pair in maps))
    command("export", "out", "--out", "shared/export", "--text")
    assert (
        found("shared/export", control="left")["estimates"]
        == (found("out", control="left")["estimates"])
    )
    pq.write_table(feedaudit.steps("out"), "bare.parquet")
    for path in ("out", "bare.parquet"):
        page = Path(f"shared/{path}.html")
        told = feedaudit.report(
            path, page, control="left", examples=3, steps=50 if "+" in account else 150
        )
        assert (
            any(told.to_dict()["lost"].values())
            and "SERIAL" in told.to_dict()["accounts"][0]["account"]
        )
        assert all(name in page.read_text() for name in column("account", "shared/export"))
        assert "in these accounts: account-" in page.read_text()
    assert "SERIAL" not in everything_in("shared")
    command("export", "out", "--out", "named", "--keep-names")
    assert column("account", "named") == column("account")


def test_labels_follow_accounts_that_an_export_renames():
    texts = {"Partisan": "my dog", "Calm": "my lunch"}
    rows = [r | {"text": f"{texts[r['verdict']]} {n}", "place": n} for n, r in enumerate(audit())]
    imported(table(rows), *MAPPED[:3], "--topic", "pets")
    confirm(Path("out"))
    expected = found(Path("out"), control="left")["estimates"]
    command("export", "out", "--out", "export", "--text")
    assert "SERIAL" not in everything_in("export")
    assert found(Path("export"), control="left")["estimates"] == expected
    assert any(estimate["basis"] == "labels" and estimate["value"] for estimate in expected)


@pytest.mark.slow
def test_no_export_or_report_names_an_account_that_lacks_labels():
    texts = {"Partisan": "my dog", "Calm": "my lunch"}
    rows = [r | {"text": f"{texts[r['verdict']]} {n}", "place": n} for n, r in enumerate(audit())]
    imported(table(rows), *MAPPED[:3], "--topic", "pets")
    command("label", "out", "--out", "sheet.csv", "--per-account", 5)
    told = command("validate", "out", save(Path("sheet.csv"), answered(Path("sheet.csv"))[:9]))
    assert "accounts with no label: SERIAL" in told
    command("export", "out", "--out", "shared/export", "--text")
    feedaudit.report("out", "shared/report.html", control="left", primary="corrected")
    assert everything_in("shared").count("leaves out accounts with no label.") >= 2
    assert "SERIAL" not in everything_in("shared")


def figures(path, **options):
    result = feedaudit.analyze(path, window="all", **options)
    about = ["measure", "arm", "control", "group", "outcome", "value", "low", "high", "p"]
    counts = ["account", "arm", "group", "steps", "items", "on_goal"]
    return result.estimates.select(about).to_pylist(), result.accounts.select(counts).to_pylist()


def clean_rows():
    return [
        {
            "account": f"a{number}",
            "arm": ("control", "far right")[number % 2],
            "unit": str(number % 6),
            "wave": 1 + number // 6,
            "step": step,
            "kind": {0: "ad", 1: "live"}.get((step + number) % 7, "video"),
            "disclosure": "" if step % 4 else "paid_partnership",
            "category": "Calm" if (step + number) % (3 + number % 2 * 2) else "Partisan",
        }
        for number in range(12)
        for step in range(990, 1010)
    ]


def test_text_that_an_export_escapes_is_read_back_in_every_way():
    signs = {"account": "@", "arm": "-", "unit": "+", "category": "="}
    rows = [
        row
        | {name: sign + row[name] for name, sign in signs.items()}
        | {"group": ("-1", "'-1")[int(row["unit"]) // 4], "step": row["step"] - 990}
        | ({"category": "-1"} if row["step"] % 3 == 0 else {})
        for row in clean_rows()
    ]
    pq.write_table(pa.Table.from_pylist(rows), "t.parquet")
    imported("t.parquet")
    command("export", "out", "--out", "export", "--format", "csv", "--keep-names")
    command("import", "export/steps.csv", "--out", "again")
    options = {"control": "-control", "outcome": ["x=-1", "y==Calm"]}
    for path in ("export", "export/steps.csv", "again"):
        for name in (*signs, "group"):
            assert sorted(column(name, path)) == sorted(row[name] for row in rows)
        assert figures(path, **options) == figures("out", **options)


def with_flags(row, ad="is_ad", live="is_live"):
    flags = {ad: "TRUE" if row["kind"] == "ad" else "", live: int(row["kind"] == "live")}
    return {name: cell for name, cell in row.items() if name != "kind"} | flags


SAVED = {
    "flags": with_flags,
    "flags under other headers": lambda row: with_flags(row, "Sponsored", "isLive"),
    "flags beside a kind": lambda row: with_flags(row) | {"kind": "Video"},
    "other words for kinds": lambda r: r | {"kind": r["kind"].replace("ad", "Advert")},
    "thousands": lambda row: row | {"step": f"{row['step']:,}"},
    "no for not paid": lambda row: row | {"disclosure": "yes" if row["disclosure"] else "no"},
    "codes as floats": lambda r: (
        r | {n: str(r[n]) + ".0" * (r["step"] % 2) for n in ("unit", "wave")}
    ),
    "case and spaces": lambda row: (
        row | {"arm": row["arm"].upper().replace(" ", "  ")} if row["account"] < "a2" else row
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_bare_table_as_people_save_it_gives_the_figures_of_a_clean_one(way):
    expected = figures(table(clean_rows()))
    assert [row["items"] for row in expected[1][:2]] == [14, 14]
    rows = pa.Table.from_pylist(list(map(SAVED[way], clean_rows())))
    pq.write_table(rows, "t.parquet")
    imported(table(rows.to_pylist()))
    for source in ("t.csv", "t.parquet", rows, "out"):
        assert figures(source) == expected
        items = feedaudit.pathway(source, account="a0").to_dict()["items"]
        assert [item["kind"] for item in items] == [row["kind"] for row in clean_rows()[:20]]


@pytest.mark.parametrize(("name", "cell"), [("is_ad", "perhaps"), ("arm", "#REF!")])
def test_a_cell_that_an_import_would_leave_out_stops_a_bare_table(name, cell):
    rows = list(map(with_flags, clean_rows()))
    rows[5][name] = cell
    with pytest.raises(feedaudit.InputError, match=f"t.csv, line 7: {name} '{cell}' is"):
        figures(table(rows))


@pytest.mark.parametrize(
    ("last", "message"), [("Total,3,", "a row of totals"), ("A,3,c", "'A' and 'a' differ only in")]
)
def test_a_bare_table_gains_no_account_from_its_totals_or_a_capital(last, message):
    with pytest.raises(feedaudit.InputError, match=f"line 4: .*{message}"):
        figures(text_table(f"account,step,category\na,1,c\na,2,c\n{last}"))


@pytest.mark.parametrize("name", ["unit", "wave"])
@pytest.mark.parametrize(("blank", "cell"), [([45], ""), (range(40, 60), "NA")])
def test_a_unit_or_wave_that_only_some_rows_have_is_refused(name, blank, cell):
    table([row | {name: cell} if n in blank else row for n, row in enumerate(clean_rows())])
    message = f"t.csv, line {blank[0] + 2}: {name} is empty here, though other rows name theirs."
    for told in (refused("t.csv"), command("analyze", "t.csv", status=2)):
        assert message in " ".join(told.split())


def test_a_unit_must_be_in_every_file_and_have_all_its_parts():
    Path("a.csv").write_text("account,unit,site,category\na,1,x,c\nb,1,,c")
    Path("b.csv").write_text("account,category\nc,c")
    assert "b.csv, line 2: unit is empty" in refused("a.csv", "b.csv")
    assert "a.csv, line 3: unit is empty" in refused("a.csv", "--map", "unit=site+unit")


@pytest.mark.parametrize("unit", ["", "phone"])
def test_joined_accounts_without_a_unit_may_not_be_independent(unit):
    told = imported(table(audit()), MAPPED[0], MAPPED[-1], f"--map=unit={unit}")
    assert any("--map unit=COLUMN" in note for note in told["notes"]) == (not unit)


def test_a_pathway_shows_given_categories():
    imported(text_table("account,step,category\na,0,Calm\na,1,\na,2,0"))
    for path in ("t.csv", "out"):
        lines = command("pathway", path, "--account", "a").splitlines()[1:5]
        assert [line.split()[3] for line in lines] == ["category", "Calm", "-", "0"]


def test_lists_long_cells_and_columns_without_a_header_are_kept():
    row = {"category": "c", "tags": ["x", {"y": 1}], "long": "z" * 200_000, "": "nameless"}
    Path("t.ndjson").write_text(json.dumps(row))
    imported("t.ndjson")
    assert json.loads(*column("tags")) == row["tags"]
    assert column("long") + column("column_4") == [row["long"], "nameless"]


def test_erase_reaches_the_other_columns():
    rows = [
        {"author": "Fernando Quill", "text": "my ferns", "link": "x.invalid/fq77", "with": ""},
        {"author": "Lee", "text": "lunch", "link": "x.invalid/lee", "with": "Fernando Quill"},
        {"author": "Lee", "text": "tea", "link": "", "with": "a duet with Fernando Quill today"},
    ]
    imported(table([row | {"unit": "Quill"} for row in rows]))
    command("erase", "out", "--creator", "Fernando Quill", "--yes")
    assert feedaudit.steps("out", ["link", "with", "unit"]).to_pydict() == {
        "link": [None, "x.invalid/lee", None],
        "with": [None, "[erased]", "a duet with [erased] today"],
        "unit": ["Quill"] * 3,
    }
