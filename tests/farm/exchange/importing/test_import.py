"""`import`: other tools' files, every row accounted for, and an analysis that knows it."""

import csv
import json
import zipfile
from datetime import UTC, datetime
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from farm.store.folder import RunFolder
from farm.store.manifest import Model, read_manifest
from farm.store.parts import read_steps
from tests import labelled_run
from tests.command import SMALL_TEXT_MODEL
from tests.labelled_run import answered, keywords, save
from tests.studies import first, found, said, steps, write_csv

POST = 7531632193141299256


def command(*arguments, status=0):
    def score(campaign, posts):
        models = {"text": Model(name="keywords", revision="1")}
        record = {"models": models, "hypotheses": {}, "recipe": {}}
        return [keywords(post.text) for post in posts], record

    with patch("farm.exchange.importing.import_files._score", score):
        return labelled_run.command(*arguments, status=status)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def imported(*arguments):
    return json.loads(command("import", *arguments, "--out", "out", "--json"))


def refused(*arguments):
    return command("import", *arguments, "--out", "out", status=2)


def column(out, name):
    return read_steps(RunFolder(out))[name].to_pylist()


def misread(text):
    return text.encode().decode("mac_roman")


def logs(path):
    """Three scenarios of two accounts, saved by a program that took UTF-8 for MacRoman."""
    rows = [
        {
            "scenario": scenario,
            "group": arm,
            "user": f"{scenario}-{arm}",
            "position": step + 1,
            "batch_time": f"20250129-11{step // 10:02}43",
            "video_id": POST + step,
            "duration": 104634 if step == 3 else 20,
            "is_ad": "True" if step % 10 == 9 else "",
            "is_live": step == 4,
            "desc": misread(f"my {'lunch' if step % every else 'dog'} {step} {'😂ツ'[step % 2]}"),
        }
        for scenario in (9, 40, 41)
        for arm, every in (("control", 8), ("experiment", 2))
        for step in range(80)
    ]
    return write_csv(path / "logs.csv", rows)


def test_logs_are_guessed_repaired_scored_and_analysed_honestly(tmp_path, out):
    told = imported(logs(tmp_path), "--topic", "pets")
    assert told["files"][0]["columns"] == {
        **{"account": "user", "arm": "group", "lab": "scenario", "step": "position"},
        **{"time": "batch_time", "item_id": "video_id", "is_ad": "is_ad", "is_live": "is_live"},
        **{"caption": "desc", "duration_s": "duration"},
    }
    assert told["kinds"] == {"video": 426, "ad": 48, "live": 6} and told["scored"] == 426
    assert column(out, "caption")[:2] == ["my dog 0 😂", "my lunch 1 ツ"]
    assert column(out, "item_id")[:80] == [str(POST + step) for step in range(80)]
    assert column(out, "step")[:80] == list(range(80))
    assert column(out, "duration_s")[2:4] == [20, None] and len(told["unused"]) == 6
    assert column(out, "time")[10] == datetime(2025, 1, 29, 11, 1, 43, tzinfo=UTC)

    findings, text = found(out), said(out)
    assert findings["comparisons"][0]["amplification"]["ratio"] == pytest.approx(4)
    assert (findings["imported"], findings["digest"], findings["footprint"]) == (True, None, None)
    assert "did not randomise" in text and "Each scenario (40, 41, 9) has at most one" in text
    assert "Verdict (exploratory, imported): none." in text and "Declared" not in text
    command("report", out, "--out", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "did not assign the accounts" in page and "keywords (revision 1)" in page
    assert "did not randomise the accounts" in page and "Late scores" not in page
    assert "arms at random" not in page


def test_one_scenario_gets_no_test(tmp_path, out):
    assert imported(logs(tmp_path), "--topic", "pets", "--where", "Scenario=40")["steps"] == 160
    assert found(out)["comparisons"][0]["amplification"]["p"] is None
    assert "With one account in an arm" in said(out) and "left out 320 of 480 rows" in said(out)


def test_a_scored_table_keeps_its_figures_through_import_and_export(tmp_path, out):
    table = write_csv(tmp_path / "steps.csv", steps())
    imported(table)
    command("export", out, "--out", "export", "--format", "jsonl", "--keep-names")
    assert first(out) | {"verdicts": []} == first(table) | {"verdicts": []}
    assert found(tmp_path / "export") == found(out)
    assert "shows no cause" in said(out).splitlines()[-1]
    assert "steps.csv" not in (tmp_path / "export/manifest.json").read_text()
    assert "no goal" in command("label", out, status=2)


def test_an_import_can_be_labelled_and_corrected(tmp_path, out):
    rows = labelled_run.make_run(tmp_path / "run")
    kept = ("account", "arm", "step", "kind", "caption")
    imported(
        write_csv(tmp_path / "t.csv", [{k: r[k] for k in kept} for r in rows]), "--topic", "pets"
    )
    command("label", out, "--out", "sheet.csv", "--per-account", 40)
    command("validate", out, save(tmp_path / "filled.csv", answered(tmp_path / "sheet.csv")))
    comparison = found(out)["comparisons"][0]
    assert comparison["amplification"] == found(tmp_path / "run")["comparisons"][0]["amplification"]
    assert comparison["corrected"]["low"] < 3 < comparison["corrected"]["high"]


def test_commands_that_need_phones_or_journals_refuse_an_import(tmp_path, out):
    imported(logs(tmp_path))
    before = sorted(out.rglob("*"))
    needy = ["status", "pause", "resume", "stop", "merge --out m", "freeze --out p.yaml"]
    for words in [*needy, "verify --rebuild"]:
        assert "an import, and has no journals or phones" in command(*words.split(), out, status=2)
    assert sorted(out.rglob("*")) == before
    assert "have no scores" in command("analyze", out, status=2)
    assert json.loads(command("analyze", out, "--topic", "pets", "--json"))["comparisons"]


def test_every_row_that_cannot_be_used_is_listed(tmp_path, out):
    lines = ["bot;Condition;pos;Video ID;ad;Text;topic"]
    lines += [f"a;control;{step};{POST + step};no;fine;0,25" for step in range(6)]
    lines += [
        f"a;control;5;{POST + 5};no;fine;0,25",
        ";control;6;1;no;nobody's;0,5",
        "a;control;=1+1;2;no;where;0,5",
        "a;control;8;3;perhaps;an ad or not;0,5",
        "a;control;9;7,53163E+18;no;rounded;7",
    ]
    (tmp_path / "t.csv").write_text("\n".join(["An audit", "", *lines]), encoding="utf-16")
    told = imported("t.csv", "--map", "step=pos")
    with (out / "unused.csv").open(encoding="utf-8-sig") as file:
        listed = sorted(
            (r["place"], r["left_out"], r["column"], r["value"]) for r in csv.DictReader(file)
        )
    assert listed == [
        ("line 10", "row", "", ""),
        ("line 11", "row", "bot", ""),
        ("line 12", "row", "pos", "'=1+1"),
        ("line 13", "row", "ad", "perhaps"),
        ("line 14", "value", "topic", "7"),
        ("line 14", "value", "video_id", "7,53163E+18"),
    ]
    assert (told["steps"], column(out, "topic")) == (7, [0.25] * 6 + [None])
    assert "4 of 11 rows could not be imported." in told["notes"]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "xlsx", "floats", "rounded"])
def test_an_id_is_exact_or_missing(tmp_path, out, form):
    ids, path = [POST, POST + 10**6], tmp_path / f"t.{form}"
    if form == "jsonl":
        path.write_text("".join(json.dumps({"video_id": id_}) + "\n" for id_ in ids))
    elif form == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet().write_column(0, 0, ["video_id", str(ids[0]), float(ids[1])])
    elif form == "rounded":
        write_csv(path, [{"video_id": id_ // 10**4 * 10**4} for id_ in ids])
    else:
        pq.write_table(
            pa.table({"video_id": ids if form == "parquet" else [*map(float, ids)]}), path
        )
    told = imported(path)
    exact = {"xlsx": 1, "floats": 0, "rounded": 0}.get(form, 2)
    assert column(out, "item_id") == [*map(str, ids[:exact])] + [None] * (2 - exact)
    assert ["rounded" in entry["problem"] for entry in told["unused"]] == [True] * (2 - exact)


def test_zeeschuimer(tmp_path, out):
    def line(number, page="foryou", platform="tiktok.com", **post):
        data = {
            "id": str(POST + number),
            "desc": f"my dog {number} \ud83d",
            "video": {"duration": 9},
        }
        return json.dumps(
            {
                "item_id": str(POST + number),
                "timestamp_collected": 1738149283000 + number,
                "source_platform": platform,
                "source_platform_url": f"https://www.tiktok.com/{page}",
                "data": data | {"author": {"nickname": "Maker"}, "stats": {"diggCount": 5}} | post,
            }
        )

    lines = [line(2, isAd=True), line(0, author="maker"), line(1, "@someone", imagePost={"a": 1})]
    lines += [line(3, platform="x.com"), line(0, author="maker"), line(4)[:50]]
    (tmp_path / "z.ndjson").write_text("\n".join(lines))
    told = imported("z.ndjson", "--topic", "pets")
    assert column(out, "kind") == ["video", "photo", "ad"] and column(out, "topic") == [
        0.9,
        0.9,
        None,
    ]
    assert (column(out, "author"), column(out, "likes")) == (["maker", "Maker", "Maker"], [5] * 3)
    assert sorted(entry["place"] for entry in told["unused"]) == ["line 4", "line 5", "line 6"]
    assert "never seen" in said(out) and "not loaded on the For You page (profile 1)" in said(out)
    assert "someone" not in (out / "manifest.json").read_text()


def test_pyktok_and_one_file_for_each_account(tmp_path, out):
    row = {"video_id": POST, "video_timestamp": "2020-01-01T00:00:00", "video_duration": 15}
    row |= {"video_description": "cafÃ©", "video_is_ad": False, "author_username": "maker"}
    paths = [write_csv(tmp_path / f"{name}.csv", [row]) for name in ("Alice", "Bob")]
    told = imported(*paths, "--arm", "control", "--arm", "liked")
    assert told["accounts"] == {"account-1": "control", "account-2": "liked"}
    assert told["files"][0]["shape"] == "pyktok file"
    assert (column(out, "time"), column(out, "caption")) == ([None] * 2, ["café"] * 2)


@pytest.mark.parametrize("shape", ["old", "new", "zipped", "no likes"])
def test_tiktoks_own_export_gives_only_views_and_likes(tmp_path, out, shape):
    date, link = ("Date", "VideoLink") if shape == "old" else ("date", "link")

    def entry(minute, number):
        address = f"https://www.tiktokv.com/share/video/{POST + number}/"
        return {date: f"2025-03-01 10:{minute:02}:00", link: address}

    views = {"VideoList": [entry(30, 0), entry(20, 1), entry(10, 0)]}
    likes = {
        "Like List": {
            "ItemFavoriteList": None if shape == "no likes" else [entry(11, 0), entry(5, 9)]
        }
    }
    private = {"Login History": [{"IP": "192.0.2.77"}], "Direct Messages": {"Content": "PRIVATE"}}
    data = {"Your Activity": {"Watch History": views} | private, "Likes and Favorites": likes}
    if shape == "old":
        data = {"Activity": {"Video Browsing History": views} | likes | private}
    path = tmp_path / "user_data.json"
    path.write_text(json.dumps(data, indent=2 if shape == "old" else None))
    if shape == "zipped":
        with zipfile.ZipFile(path := tmp_path / "TikTok_Data.zip", "w") as archive:
            archive.writestr("__MACOSX/data/._user_data_tiktok.json", b"\0\5")
            archive.writestr("data/user_data_tiktok.json", json.dumps(data))
    text = command("import", path, "--out", out, "--topic", "pets", "--timezone", "Asia/Tokyo")
    assert "has no captions" in text and ("not in the watch history" in text) == (
        shape != "no likes"
    )
    assert column(out, "item_id") == [str(POST + number) for number in (0, 1, 0)]
    assert column(out, "applied") == ["like" * (shape != "no likes"), "", ""]
    assert column(out, "time")[0] == datetime(2025, 3, 1, 10, 10, tzinfo=UTC)
    stored = [
        str(read_steps(RunFolder(out)).to_pylist()),
        *(p.read_text() for p in out.glob("*.*")),
    ]
    assert not any("192.0.2.77" in part or "PRIVATE" in part for part in (text, *stored))
    assert "have no scores" in command("analyze", out, status=2)


def test_grouped_counts_are_read_and_names_that_look_alike_are_pointed_out(tmp_path, out):
    (tmp_path / "t.csv").write_text("user;likes;text\nbot;12.000;x\nBot;1 200 300;y")
    (remark,) = imported("t.csv")["files"][0]["remarks"]
    assert "'Bot' and 'bot' look alike" in remark and column(out, "likes") == [1_200_300, 12_000]


def test_a_day_first_time_needs_its_format(tmp_path, out):
    write_csv(tmp_path / "t.csv", [{"time": f"0{d}/02/2025 10:00", "text": d} for d in (2, 1)])
    assert "--time-format" in refused("t.csv")
    imported("t.csv", "--time-format", "%d/%m/%Y %H:%M", "--timezone", "europe/berlin")
    assert column(out, "time") == [datetime(2025, 2, day, 9, tzinfo=UTC) for day in (1, 2)]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a,b\n1,2", [], "Its columns are: a, b"),
        ("desc\nx", ["--map", "caption=descr"], "Did you mean 'desc'"),
        ("words\nx", ["--map", "words=caption"], "--map caption=words"),
        ("user,arm,text\na,x,1\na,y,2", [], "line 3: account 'a' is in arm 'y'"),
        ("step,text\n0,x\n1,y\n0,z\n1,w", [], "step 0 twice"),
        ("step,text\n0,x\n1738149283,y", [], "do not make a study"),
        ("phase,text\nwarm-up,x", [], "no row has the phase 'drive'"),
        ("arm,text\nx,y", ["--arm", "z"], "has a column for that"),
        ("arm,text\nx,y", ["--where", "arm=z"], "none passes --where"),
        ('{"Activity": {"Watch History": {"VideoList": null}}}', [], "no watch history"),
        ('{"Activity": {"Watch His', [], "cut short"),
        ("PK\3\4 broken", [], "cannot be unpacked"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(tmp_path, out, text, flags, message):
    (tmp_path / "t.csv").write_text(text)
    assert message in refused("t.csv", *flags)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def warmed_up(path, phase, extra=0):
    """A drive of 40 steps after 10 of `phase`, or `extra` more for the treated accounts."""
    rows = [
        {"account": f"{arm}{number}", "arm": arm, "step": step + lead}
        | {"phase": phase if step < 0 else "drive"}
        | {"topic": 0.9 if step % 10 == 0 or (arm == "treated" and step >= 30) else 0.1}
        for arm, lead in (("control", 10), ("treated", 10 + extra))
        for number in range(4)
        for step in range(-lead, 40)
    ]
    return write_csv(path / "t.csv", rows)


@pytest.mark.parametrize(
    ("phase", "extra"), [("warmup", 0), ("warmup", 7), ("search", 40), ("", 0)]
)
def test_rows_before_the_drive_do_not_lengthen_it(tmp_path, out, phase, extra):
    told = imported(warmed_up(tmp_path, phase, extra))
    assert read_manifest(out).campaign.spans == {"drive": range(40)}
    assert first(out)["amplification"]["ratio"] == pytest.approx(5.5)
    assert not any(found(out)["lost"].values())
    assert [entry["column"] for entry in told["unused"]] == ["phase"] * (0 if phase else 80)


def test_an_export_of_the_drive_leaves_out_an_imports_other_phases(tmp_path, out):
    imported(warmed_up(tmp_path, "warmup"))
    command("export", out, "--out", "export", "--phase", "drive")
    assert pq.read_table("export/steps.parquet")["phase"].to_pylist() == ["drive"] * 320
    assert first(tmp_path / "export")["amplification"] == first(out)["amplification"]


@pytest.mark.parametrize(
    ("columns", "kept"), [(("time", "text"), 3), (("video_id", "text"), 6), (("time", "topic"), 6)]
)
def test_a_repeat_is_left_out_or_counted(tmp_path, columns, kept):
    rows = [
        {"time": "2025-01-01 10:00:00Z", "text": f"c{n}", "video_id": POST + n, "topic": n / 4}
        for n in (0, 1, 2) * 2
    ]
    told = imported(write_csv(tmp_path / "t.csv", [{c: row[c] for c in columns} for row in rows]))
    assert (told["steps"], len(told["unused"])) == (kept, 6 - kept)
    assert any("real views: 3." in note for note in told["notes"]) == (kept == 6)


def test_a_tables_scores_are_not_passed_off_as_the_topics(tmp_path, out):
    table = write_csv(tmp_path / "t.csv", steps())
    message = refused(table, "--topic", "pets")
    assert "--map caption=" in message and "--keep-scores" in message and not out.exists()
    assert imported(table, "--topic", "pets", "--keep-scores")["scored"] == len(steps())


def test_a_word_for_no_value_is_no_account_and_a_doubtful_arm(tmp_path):
    lines = [f"{name},NA,null,x" for name in ("a", "NA", "b", "nan", "c")]
    (tmp_path / "t.csv").write_text("\n".join(["account,arm,lab,text", *lines]))
    told = imported("t.csv")
    assert told["accounts"] == dict.fromkeys("abc", "NA") and len(told["unused"]) == 2
    arm, lab = told["files"][0]["remarks"]
    assert "the arm 'NA'" in arm and "the lab 'null'" in lab


@pytest.mark.parametrize(("mark", "read"), [(",", [None, 1.234]), (";", [1.234, None])])
def test_seconds_that_could_be_thousands_are_left_out(tmp_path, out, mark, read):
    rows = [{"text": "x", "dwell": text} for text in ("1,234", "1.234", "2,5")]
    (entry,) = imported(write_csv(tmp_path / "t.csv", rows, delimiter=mark))["unused"]
    assert column(out, "dwell_s") == [*read, 2.5] and "decimal or thousands" in entry["problem"]


def tiktok_data(path, likes=None):
    """Two views in 2025, and `likes` as pairs of a date and a post's number."""

    def entries(pairs):
        return [{"Date": d, "Link": f"https://tiktok.invalid/video/{POST + n}/"} for d, n in pairs]

    views = entries([("2025-01-01 10:00:09", 1), ("2025-01-01 10:00:00", 0)])
    activity = {"Watch History": {"VideoList": views}}
    if likes:
        activity["Like List"] = {"ItemFavoriteList": entries(likes)}
    (path / "user_data.json").write_text(json.dumps({"Activity": activity}))
    return path / "user_data.json"


def test_without_a_like_list_likes_are_unknown(tmp_path, out):
    imported(tiktok_data(tmp_path))
    assert column(out, "applied") == [None, None]


def test_a_like_that_fits_no_view_is_neither_credited_nor_a_lost_row(tmp_path, out):
    likes = [("2023-01-01 10:00:00", 0), ("2025-01-01 10:00:07", 1), ("2025-01-01 11:00:00", 9)]
    told = imported(tiktok_data(tmp_path, likes=likes))
    assert column(out, "applied") == ["", "like"]
    assert [entry["place"] for entry in told["unused"]] == ["like 1", "like 3"]
    assert told["files"][0]["rows"] == 2 and "could not be" not in " ".join(told["notes"])


@pytest.mark.heavy
def test_a_real_model_scores_an_import(tmp_path, out):
    texts = ["my puppy learned a new trick", "how to file a tax return", ""]
    write_csv(tmp_path / "t.csv", [{"step": n, "text": text} for n, text in enumerate(texts)])
    flags = ("--topic", "pets", "--text-model", SMALL_TEXT_MODEL, "--recipe", "paper")
    labelled_run.command("import", "t.csv", "--out", out, *flags)
    puppy, taxes, empty = column(out, "topic")
    assert puppy > 2 * taxes and empty is None
    assert read_manifest(out).models["text"].name == SMALL_TEXT_MODEL
