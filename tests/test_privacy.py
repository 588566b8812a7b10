"""A marker in each kind of personal text and each secret reaches nothing that is shared.

All that a command prints or writes counts as shared, unless `SHOWS_POSTS` or `is_kept` says not.
So a new command, and a new column, are covered without a change here.
"""

import base64
import hashlib
import html
import json
import re
import zipfile
from io import BytesIO

import pyarrow.parquet as pq
import pytest

import feedaudit
from classifiers.detector import post_key
from classifiers.senses import SENSES
from farm.config.items import fingerprint
from farm.store.columns import COLUMNS, Privacy
from farm.store.events import Event, write_events
from farm.ui.api.result import Result
from tests.every_command import CALLS, CAPTIONS, Call, Workspace
from tests.farm.ui.console.harness import Client
from tests.labelled_run import command
from tests.studies import campaign, write_run

SHOWS_POSTS = ("label", "classify", "import", "teach", "pathway", "screen", "erase")
"""Commands that show researchers their own posts and files. They still hold no secret."""

PERSONAL, SECRET = "zqpersonal", "zqsecret"
MARKED_CAPTIONS = [
    f"{caption} {PERSONAL}word #{PERSONAL}tag @{PERSONAL}friend {PERSONAL}@mail.invalid"
    for caption in CAPTIONS
]
CREATORS = [f"{PERSONAL}{name}" for name in ("ann", "bob", "cem")]
PICTURE = base64.b64encode(f"{PERSONAL}frame!".encode()).decode()
READINGS = {name: f"{PERSONAL}{name}" for name in SENSES} | {"picture": PICTURE}
MODEL = {"name": "similar", "revision": "0" * 40, "weights_sha256": ""}
HEAD = {
    "bias": 0,
    "words": {f"{PERSONAL}word": 0.01},
    "weights": {"similarity": [4, *[0] * 7]},
    "held_out": {post_key(caption, None): 0.01 for caption in MARKED_CAPTIONS},
}
DETECTOR = {
    **{"topic": "pets", "on_topic_labels": 2, "other_labels": 2},
    **{"models": {"similarity": MODEL}, "heads": {"text": HEAD}},
}
ALERTS = [
    f"http://me:{SECRET}login@127.0.0.1:0/{SECRET}path",
    f"ntfy://127.0.0.1:0/{SECRET}",
    "$HOOK",
]
ENVIRONMENT = {
    "HOOK": f"http://127.0.0.1:0/{SECRET}variable",
    "HTTPS_PROXY": f"http://me:{SECRET}proxy@127.0.0.1:0",
    "HF_TOKEN": f"hf_{SECRET}",
}
PERSONAL_COLUMNS = [c for c in COLUMNS if c.privacy not in (Privacy.OPEN, Privacy.MODEL)]


def readable(content):
    """The bytes, and all that they decode to."""
    yield content
    if content.startswith(b"PAR1"):
        file = pq.ParquetFile(BytesIO(content))
        yield from readable(repr([file.read().to_pydict(), file.metadata.to_dict()]).encode())
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from readable(archive.read(name))
    else:
        yield html.unescape(content.decode(errors="replace")).encode()
        for coded in set(re.findall(rb"[A-Za-z0-9+/]{16,}", content)):
            yield base64.b64decode(coded[: len(coded) // 4 * 4])


def hashes(*texts):
    """The start of each common digest of each text."""
    algorithms = ("md5", "sha1", "sha256", "sha512", "blake2b")
    return [hashlib.new(a, text.encode()).hexdigest()[:10] for text in texts for a in algorithms]


def found(markers, contents):
    """Each marker that is there, with the name of a content that holds it."""
    texts = {name: b"\n".join(readable(content)).lower() for name, content in contents.items()}
    return {m: name for name, text in texts.items() for m in markers if m.lower().encode() in text}


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def is_kept(path, workspace):
    """Whether it is the cache's, or among the own data of a run or an import."""
    folder, *inside = path.relative_to(workspace.path).parts
    manifest = workspace.path / folder / "manifest.json"
    if manifest.exists() and json.loads(manifest.read_bytes())["kind"] != "export":
        return path.suffix not in (".html", ".svg") and inside != ["labels", "validation.json"]
    return folder == "cache"


@pytest.fixture(scope="module")
def environment():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="module")
def marked(tmp_path_factory, environment):
    """A workspace, and what would give its posts away."""
    workspace = Workspace.make(
        tmp_path_factory.mktemp("marked"),
        captions=MARKED_CAPTIONS,
        creators=CREATORS,
        readings=READINGS,
        campaign={"senses": ["caption", *SENSES], "classifier": {"detector": DETECTOR}},
        lab={"alerts": ALERTS},
    )
    posts = feedaudit.steps(workspace.path / "run").to_pylist()
    posts = [post for post in posts if PERSONAL in (post["caption"] or "")]
    texts = {post[c.name] for post in posts for c in PERSONAL_COLUMNS if c.privacy != Privacy.ERROR}
    table = (workspace.path / "table.csv").read_bytes().decode()
    ids = {post[name] for post in posts for name in ("item_id", "fingerprint")}
    return workspace, [PERSONAL, *filter(None, ids), *hashes(*filter(None, texts), table)]


def outcome(workspace, call, monkeypatch):
    """Each file that the call wrote, and what it printed or would print with --json."""
    results, make = [], Result.__init__

    def record(result, *arguments, **options):
        make(result, *arguments, **options)
        results.append(f"{result.title} {result} {json.dumps(result.to_dict())}")

    before = contents_of(workspace.prepare(call).path)
    monkeypatch.setattr(Result, "__init__", record)
    done = workspace.call(call)
    files = {p: new for p, new in contents_of(workspace.path).items() if new != before.get(p)}
    return files, {"printed": "\n".join([done.stdout, done.stderr, *results]).encode()}


FURTHER = [
    Call("export imported --out new", ["import table.csv --out imported"]),
    Call("report imported --out new.html", ["import table.csv --out imported --topic pets"]),
    Call("report table.csv --out new.html"),
    Call("compare run plain", ["import table.csv --out plain --topic pets"]),
]
SHARING = ("export", "report", "validate")
TRIED = [*(c for c in CALLS if c.name == c.command or c.command in SHARING), *FURTHER]


@pytest.mark.slow
@pytest.mark.parametrize("call", TRIED, ids=lambda call: call.name or call.line)
def test_a_command_with_its_defaults_gives_nothing_away(marked, call, tmp_path, monkeypatch):
    workspace = marked[0].copy(tmp_path / "copy")
    files, printed = outcome(workspace, call, monkeypatch)
    assert found([SECRET], files | printed) == {}
    if call.command not in SHOWS_POSTS:
        shared = {path: content for path, content in files.items() if not is_kept(path, workspace)}
        assert found(marked[1], shared | printed) == {}


@pytest.mark.slow
def test_only_the_inventories_hold_a_secret(marked):
    files = contents_of(marked[0].path)
    assert {path.name for path in files if found([SECRET], {path: files[path]})} == {
        "inventory.yaml"
    }


@pytest.mark.slow
def test_the_consoles_report_gives_nothing_away(marked, tmp_path):
    pages = {}

    def download(address):
        with Client(address) as client:
            pages["report"] = client.get("/runs/run/report").content

    marked[0].copy(tmp_path / "copy").call(Call("console run --port 0", visit=download))
    assert b"Example items" in pages["report"] and found([SECRET, *marked[1]], pages) == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "export run --out new --text",
        "report run --out new.html --examples",
        "analyze run --examples",
        "label run --out new.xlsx",
    ],
)
def test_the_search_finds_text_that_was_asked_for(marked, line, tmp_path, monkeypatch):
    files, printed = outcome(marked[0].copy(tmp_path / "copy"), Call(line), monkeypatch)
    masked = [f"{PERSONAL}friend", f"{PERSONAL}@", *CREATORS] * (not line.startswith("label"))
    assert set(found([f"{PERSONAL}word", *masked], files | printed)) == {f"{PERSONAL}word"}


def marker(name):
    return f"{PERSONAL}{name.replace('_', '')}end"


@pytest.fixture(scope="module")
def every_column(tmp_path_factory):
    """A run with a marker in each personal column and an event, and those markers' hashes."""
    run = tmp_path_factory.mktemp("columns") / "run"
    row = {column.name: marker(column.name) for column in PERSONAL_COLUMNS}
    row["fingerprint"] = fingerprint(row["author"], row["caption"], row["sound"])
    stored = row | {"other_columns": [("remark", row["other_columns"])]}
    study = campaign(accounts_per_arm=5, phases=[{"name": "drive", "steps": 12}])

    def pathway(assignment):
        own = stored if assignment.arm != "control" else {"caption": "lunch", "author": "Lee"}
        return [own | {"topic": 0.1 + 0.8 * (step % 2)} for step in range(12)]

    whose = (
        write_run(run, study, pathway).plan[0].model_dump(include={"session_id", "account", "arm"})
    )
    kinds = ("challenge", "dialog", "restart", "searched", "earlier_accounts")
    write_events(run, [Event(**whose, step=1, time=1e9, kind=k, detail=marker(k)) for k in kinds])
    return run, row, [PERSONAL, row["fingerprint"], *hashes(*row.values())]


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        *(f"export RUN --out out --format {form}" for form in ("parquet", "csv", "jsonl")),
        "report RUN --out out.html --figures figures --json",
        "analyze RUN --details",
        "compare RUN RUN --json",
    ],
)
def test_no_personal_column_is_shared(every_column, line, tmp_path, monkeypatch):
    run, _, markers = every_column
    monkeypatch.chdir(tmp_path)
    printed = command(*(run if word == "RUN" else word for word in line.split()))
    assert found(markers, contents_of(tmp_path) | {"printed": printed.encode()}) == {}


def test_the_search_finds_each_column_that_was_asked_for(every_column, tmp_path):
    run, row, _ = every_column
    command("export", run, "--out", tmp_path, "--text", "--keep-identities")
    kept = {row[c.name] for c in PERSONAL_COLUMNS if c.privacy not in (Privacy.ERROR, Privacy.UNIT)}
    assert set(found(row.values(), contents_of(tmp_path))) == kept


def test_the_search_finds_a_hash_and_base_64():
    coded = (
        f'<img src="data:image/png;base64,{base64.b64encode(f"a {PERSONAL} b".encode()).decode()}">'
    )
    contents = {"page": coded.encode(), "keys": post_key("a post", None).encode()}
    assert set(found([PERSONAL, *hashes("a post")], contents).values()) == {"page", "keys"}
