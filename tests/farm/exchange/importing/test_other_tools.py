"""Files in the shapes that other tools and the platforms' own exports have."""

import json
import subprocess
import zipfile
from datetime import UTC, datetime

import pytest

from farm.store.folder import RunFolder
from farm.store.parts import read_steps
from tests.command import FEEDAUDIT
from tests.farm.exchange.importing.test_import import command as scoring
from tests.labelled_run import as_json, command

POST = 7_310_000_000_000_000_123
DATES = ["2025-02-01 10:02:00", "2025-02-01 10:01:00"]
VIEWS = [
    {"Date": date, "Link": f"https://www.tiktokv.com/share/video/{POST + n}/"}
    for n, date in enumerate(DATES)
]


def as_text(entries):
    return "".join(f"Date: {entry['Date']}\r\nLink: {entry['Link']}\r\n\r\n" for entry in entries)


@pytest.fixture
def save(tmp_path):
    def saved(name, content):
        if name.endswith(".zip"):
            with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
                for member, text in content.items():
                    archive.writestr(member, text)
        else:
            text = content if isinstance(content, str) else json.dumps(content, indent=2)
            (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return saved


def imported(path, *columns, flags=()):
    told = as_json("import", path, "--out", path.parent / "out", *flags)
    rows = read_steps(RunFolder(path.parent / "out")).to_pylist()
    return told, [tuple(row[name] for name in columns) for row in rows]


def refused(path):
    return command("import", path, "--out", path.parent / "out", status=2)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("watched", ["Watched {}", "{} angesehen", "Vous avez regardé {}"])
def test_takeout_gives_titles_and_ads_oldest_first_and_no_searches(save, watched, zipped):
    def entry(minute, title, address, **more):
        time = f"2025-02-01T10:0{minute}:00.5Z"
        return {"header": "YouTube", "title": title, "titleUrl": address, "time": time} | more

    video, ad = "https://www.youtube.com/watch?v=", {"details": [{"name": "From Google Ads"}]}
    history = [
        entry(5, watched.format("New shoes"), video + "c", description="Watched at 10:05", **ad),
        entry(4, watched.format(video + "b"), video + "b"),
        entry(3, "Searched for a private matter", "https://www.youtube.com/results?search_query=a"),
        entry(2, watched.format("A song"), video + "m", header="YouTube Music"),
        entry(1, watched.format("Bread rising"), video + "a", subtitles=[{"name": "Baker"}]),
    ]
    inside = {"Takeout/YouTube/history/watch-history.json": json.dumps(history)}
    path = save("t.zip", inside) if zipped else save("t.json", history)
    told, rows = imported(path, "item_id", "kind", "caption", "author")
    assert rows == [
        ("a", "video", "Bread rising", "Baker"),
        ("b", "video", None, None),
        ("c", "ad", "New shoes", None),
    ]
    assert [entry["place"] for entry in told["unused"]] == ["entry 3", "entry 4"]
    assert "private" not in json.dumps(told)


@pytest.mark.parametrize(
    "header",
    [
        "id,thread_id,body,timestamp",
        "id,username,video_description,create_time",
        "video_id,author,text,date",
    ],
    ids=["4cat", "research api", "told by the ids"],
)
def test_the_time_a_post_was_made_is_never_the_time_it_was_seen(save, header):
    made = [1_720_000_000, 1_650_000_000, 1_690_000_000]
    ids = [str((time << 32) + 77) for time in made]
    lines = [f"{id},x,post {n},{time}" for n, (id, time) in enumerate(zip(ids, made, strict=True))]
    told, rows = imported(save("t.csv", "\n".join([header, *lines])), "item_id", "caption", "time")
    assert rows == [(id, f"post {n}", None) for n, id in enumerate(ids)]
    assert any("when a post was made" in note for note in told["notes"])


@pytest.mark.parametrize(
    ("header", "line", "flags"),
    [
        ("id,timestamp", "{tiktok},{unix}", ()),
        ("id,timestamp", "{instagram},{made}", ()),
        ("url,date", "https://www.tiktok.com/@baker/video/{tiktok},{made}", ()),
        ("video_id,date", "'{tiktok},{made:%Y-%m-%d}", ()),
        ("video_id,date", "{tiktok},{made:%d/%m/%Y %H:%M}", ("--time-format", "%d/%m/%Y %H:%M")),
        ("upload_date,timestamp", "{made:%Y%m%d},{unix}", ()),
    ],
)
@pytest.mark.parametrize("seen", ["", "2025-02-01 10:0{n}"])
def test_other_signs_of_the_time_of_making(save, header, line, flags, seen):
    def row(n, unix):
        ids = {"tiktok": (unix << 32) + 77, "instagram": unix * 1000 - 1_314_220_021_721 << 23}
        cells = line.format(unix=unix, made=datetime.fromtimestamp(unix, UTC), **ids)
        return f"post {n},{cells},{'' if flags else seen.format(n=n)}"

    lines = map(row, range(3), [1_720_040_000, 1_650_060_000, 1_690_050_000])
    path = save("t.csv", "\n".join([f"text,{header},batch_time", *lines]))
    rows = imported(path, "caption", "time", flags=flags)[1]
    assert [caption for caption, _ in rows] == ["post 0", "post 1", "post 2"]
    assert {time and time.year for _, time in rows} == {2025 if seen and not flags else None}


def test_my_activity_gives_no_likes_and_no_other_products(save):
    def entry(header, title, address):
        more = {"time": "2025-02-01T10:00:00Z", "products": [header]}
        return {"header": header, "title": title, "titleUrl": address} | more

    searches = [entry("Search", "Searched for a private matter", "https://google.com/")] * 25
    videos = [
        entry("YouTube", f"{verb} Bread", "https://www.youtube.com/watch?v=a")
        for verb in ("Liked", "Watched")
    ]
    assert "no row that can be used" in refused(save("t.json", searches))
    assert imported(save("t.json", searches + videos), "caption")[1] == [("Bread",)]


@pytest.mark.parametrize("form", ["one", "inner", "list", "lines"])
def test_answers_of_the_research_api(save, form):
    videos = [
        {"id": POST + n, "video_description": f"post {n}", "username": "baker"} for n in (0, 1)
    ]
    answer = {"data": {"videos": videos, "has_more": False}, "error": {"code": "ok"}}
    both = [answer, {"data": {}, "error": {"code": "rate_limit_exceeded"}}]
    content = {"one": answer, "list": both, "lines": "\n".join(map(json.dumps, both))}.get(form)
    content = content or answer["data"] | {"cursor": 2}
    told, rows = imported(save("t.json", content), "item_id", "caption", "author")
    assert rows == [(str(POST + n), f"post {n}", "baker") for n in (0, 1)]
    assert len(told["unused"]) == (form in ("list", "lines"))


@pytest.mark.parametrize(
    ("name", "content", "applied"),
    [
        ("Browsing History.txt", as_text(VIEWS), None),
        ("list.json", VIEWS, None),
        ("part.json", {"VideoList": VIEWS}, None),
        ("section.json", {"Watch History": {"VideoList": VIEWS}}, None),
        (
            "t.zip",
            {"a/Watch History.txt": as_text(VIEWS), "a/Like List.txt": as_text(VIEWS)},
            "like",
        ),
    ],
    ids=["text", "list", "part", "section", "zipped text"],
)
def test_tiktoks_views_as_text_or_on_their_own(save, name, content, applied):
    rows = imported(save(name, content), "item_id", "applied")[1]
    assert rows == [(str(POST + 1), applied), (str(POST), applied)]


def test_zeeschuimers_instagram_posts(save):
    posts = [
        {"pk": "1", "media_type": 2, "caption": {"text": "Bread"}, "user": {"username": "baker"}},
        {
            "pk": "2",
            "media_type": 2,
            "caption": None,
            "product_type": "ad",
            "taken_at": 1_600_000_000,
        },
        {"pk": "4", "caption": "Buns"},
        {"id": "3", "edge_media_to_caption": {"edges": [{"node": {"text": "Rolls"}}]}},
    ]
    line = {
        "source_platform": "instagram.com",
        "source_platform_url": "https://www.instagram.com/reels/",
    }
    lines = [
        line | {"timestamp_collected": 1_738_000_000_000 + n, "data": p}
        for n, p in enumerate(posts)
    ]
    path = save("z.ndjson", "\n".join(map(json.dumps, lines)))
    assert imported(path, "item_id", "kind", "caption", "author")[1] == [
        ("1", "video", "Bread", "baker"),
        ("2", "ad", None, None),
        ("4", "photo", "Buns", None),
        ("3", "photo", "Rolls", None),
    ]


def test_an_empty_column_is_not_the_caption(save):
    told, rows = imported(save("t.csv", "title,description\nBread,\nRolls,NA\n"), "caption")
    assert rows == [("Bread",), ("Rolls",)]
    assert not any("repeat" in note for note in told["notes"])


def test_a_mostly_empty_column_is_not_the_caption_and_na_is_no_text(save):
    table = "title,description,author,date\nBread,,NA,\nRolls,,NA,\nBuns,Subscribe,NA,\nNA,,Na,\n"
    rows = imported(save("t.csv", table), "caption", "author")[1]
    assert rows == [("Bread", None), ("Rolls", None), ("Buns", None), (None, "Na")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "topic,result\ntides,-1\ntides,3", "no column seems to hold"),
        ("t.csv", "caption,video_id,likes\n,,1\n,,2", "no column seems to hold"),
        ("Like List.txt", as_text(VIEWS), "lists no views"),
        ("likes.json", VIEWS, "lists no views"),
        ("t.csv", "caption,likes\nNA,1\nnull,2", "no column seems to hold"),
        ("t.zip", {"Takeout/watch-history.html": "<html>"}, "choose JSON"),
    ],
    ids=["no scores", "all empty", "likes", "likes as JSON", "all NA", "web page"],
)
def test_a_file_with_nothing_to_use_is_refused(save, name, content, message):
    assert message in refused(save(name, content))


def far_cell(save):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    down, across = 'table:number-rows-repeated="1000000"', 'table:number-columns-repeated="90"'
    rows = (
        f"<table:table-row>{cell}</table:table-row>"
        f"<table:table-row {down}><table:table-cell/></table:table-row>"
        f"<table:table-row><table:table-cell {across}/>{cell}</table:table-row>"
    )
    tab = f'<table:table table:name="a">{rows}</table:table>'
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": f"<office:spreadsheet>{tab}</office:spreadsheet>",
    }
    return save("t.zip", members)


def large_archive(save):
    return save("t.zip", {"user_data.json": b" " * 130 * 2**20})


def many_values(save):
    return save("t.zip", {"user_data.json": "[" + "{}," * 8_000_000 + "{}]"})


def many_lines(save):
    return save("t.zip", {"Watch History.txt": "Date: 1\n" * 2_000_000})


def test_a_file_that_fills_the_memory_is_refused(save, monkeypatch):
    path = save("t.json", VIEWS)
    monkeypatch.setattr("farm.exchange.importing.personal_data.read_json", lambda *_: bytes(2**60))
    assert "over the limit of the memory" in refused(path)


@pytest.mark.parametrize("make", [far_cell, large_archive, many_values, many_lines])
@pytest.mark.slow
def test_a_small_file_that_unpacks_beyond_all_memory_is_refused(save, make):
    path = make(save)
    capped = ["sh", "-c", 'ulimit -v 2500000; exec "$@"', "sh", FEEDAUDIT]
    done = subprocess.run(
        [*capped, "import", path, "--out", path.parent / "out"], capture_output=True, text=True
    )
    assert (done.returncode, "over the limit of" in done.stderr) == (2, True), done.stderr


def activity(title, address=None, **more):
    entry = {"header": "YouTube", "title": title, "time": "2025-02-01T10:00:00Z"}
    return entry | ({"titleUrl": f"https://www.youtube.com/{address}"} if address else {}) | more


@pytest.mark.parametrize(
    ("name", "watched", "gone", "ad"),
    [
        (
            "Wiedergabeverlauf",
            "{} angesehen",
            "Video angesehen, das weg ist",
            "Von Google Anzeigen",
        ),
        ("kijkgeschiedenis", "Je hebt naar {} gekeken", "Je hebt naar iets gekeken", "Google Ads"),
        ("再生履歴", "{} を視聴しました", "削除済みの動画 を視聴しました", "Google 広告から"),
        ("katselu", "Katsoit videon {}", "Katsoit videon poistettu", "Google Ads -palvelusta"),
        ("x", "Olet ehkä {} jo katsonut", "Olet ehkä sen jo katsonut", "Google"),
    ],
)
def test_takeout_in_any_language_is_known_by_its_contents(save, name, watched, gone, ad):
    titles = ["Bread", "Rolls rising", "A bun", "Rye", "Oats and you", "Shoes"]
    views = [activity(watched.format(title), f"watch?v={n}") for n, title in enumerate(titles)]
    views[-1]["details"] = [{"name": ad}]
    searches = [activity("a private matter", "results?search_query=private"), views[-1]]
    files = {"a/1": searches, f"a/{name}": [*views, activity(gone)], "b/all": [*searches, *views]}
    path = save("t.zip", {f"{n}.json": json.dumps(own) for n, own in files.items()})
    told, rows = imported(path, "caption", "kind")
    assert rows[::-1] == [*((t, "video") for t in titles[:-1]), ("Shoes", "ad"), (None, "video")]
    assert "private" not in json.dumps(told) and not told["files"][0]["other_columns"]


@pytest.mark.parametrize(
    ("views", "likes", "labels", "applied"),
    [
        ("Kijkgeschiedenis", "Likelijst", ("Datum:", "Link:"), "like"),
        ("Verlauf", "Favoriten", ("Datum:", "Link:"), None),
        ("視聴履歴", "いいね", ("日付：", "リンク："), None),
    ],
)
@pytest.mark.parametrize("packed", ["zip", "folder", "alone"])
def test_tiktoks_text_in_any_language(save, tmp_path, views, likes, labels, applied, packed):
    def listed(entries):
        return as_text(entries).replace("Date:", labels[0]).replace("Link:", labels[1])

    older = {"Date": "2025-01-01 10:00:00 UTC", "Link": f"https://t.invalid/video/{POST + 2}/"}
    files = {
        f"{views}.txt": listed([*VIEWS, older]),
        f"{likes}.txt": listed([older]),
        "Inloggen.txt": f"{labels[0]} 2025-02-01 10:00:00\nIP: 192.0.2.77\n",
    }
    (tmp_path / "data").mkdir()
    paths = [save(f"data/{name}", text) for name, text in files.items()]
    path = {"zip": save("t.zip", files), "folder": tmp_path / "data", "alone": paths[0]}[packed]
    told, rows = imported(path, "item_id", "applied", "other_columns")
    assert [row[0] for row in rows] == [str(POST + n) for n in (2, 1, 0)]
    assert rows[0][1:] == (None if packed == "alone" else applied, None)
    assert "192.0.2.77" not in json.dumps(told)
    assert ("the longest" in " ".join(told["notes"])) == (packed != "alone" and not applied)


def test_tiktoks_json_under_any_name(save):
    data = {"Profile": {"Name": "x"}, "Your Activity": {"Watch History": {"VideoList": VIEWS}}}
    files = {"gegevens.json": json.dumps(data), "readme.json": "{}"}
    assert len(imported(save("t.zip", files), "item_id")[1]) == 2


def test_an_archive_whose_views_cannot_be_told_is_refused(save):
    assert "nothing shows which" in refused(
        save("t.zip", dict.fromkeys(["a.txt", "b.txt"], as_text(VIEWS)))
    )
    assert "none of its files" in refused(save("t.zip", {"Likelijst.txt": as_text(VIEWS)}))
    assert "lists no views" in refused(save("Favoriete video's.txt", as_text(VIEWS)))
    page = {"Verlauf/Wiedergabeverlauf.html": '<html><div class="mdl-grid">'}
    assert "choose JSON" in refused(save("t.zip", page))


@pytest.mark.parametrize("posts", [1, 2])
def test_4cats_ndjson_is_read_as_posts(save, posts):
    def line(n):
        envelope = {"source_platform": "tiktok.com", "timestamp_collected": 1_738_000_000_000 + n}
        post = {"id": str(POST + n), "desc": "Bread", "createTime": 1_600_000_000}
        return json.dumps(post | {"stats": {"diggCount": 5}, "__import_meta": envelope}) + "\n"

    path = save("t.ndjson", "".join(map(line, range(posts))))
    rows = imported(path, "item_id", "caption", "likes", "time")[1]
    assert [row[:3] for row in rows] == [(str(POST + n), "Bread", 5) for n in range(posts)]
    assert rows[0][3] == datetime.fromtimestamp(1_738_000_000, UTC)


@pytest.mark.parametrize("site", ["instagram", "tiktok"])
def test_instagrams_captures_give_no_figure_on_ads(save, tmp_path, site):
    def capture(account):
        posts = (
            {"id": f"{account}{n}", "caption": "my dog", "desc": "my dog"}
            | ({"product_type": "ad", "isAd": True} if n % (3 + account // 4 * 5) == 0 else {})
            for n in range(40)
        )
        lines = (json.dumps({"source_platform": f"{site}.com", "data": post}) for post in posts)
        return save(f"{account}.ndjson", "\n".join(lines))

    out, arms = tmp_path / "out", [f"--arm={arm}" for arm in ["control"] * 4 + ["liked"] * 4]
    scoring("import", *map(capture, range(8)), *arms, "--topic", "pets", "--out", out)
    command("export", out, "--out", tmp_path / "export")
    command("report", tmp_path / "export", "--out", tmp_path / "r.html")
    shown = [
        any(e["measure"] == "ads.share" for e in as_json("analyze", out)["estimates"]),
        ">Ads and cards<" in (tmp_path / "r.html").read_text(),
        "Ads and cards are among" in (tmp_path / "export/README.md").read_text(),
    ]
    assert shown == [site == "tiktok"] * 3
