"""Every file that a user can name has limits, and the manual gives them."""

import csv
import io
import json
import os
import re
import shutil
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import feedaudit
from classifiers import media, service
from farm.audit.scoring import classify
from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.table import read_table
from farm.base.inputs.yaml_file import read_yaml
from farm.config.campaign import read_campaign
from farm.config.classifier import read_detector
from farm.config.inventory import read_inventory
from farm.config.profile import load_profile
from tests import command
from tests.farm.device.phones.dumps import tiktok, tiktok_post, view, written
from tests.releases import stored

STATED = {
    "any YAML, with its aliases written out": "YAML_BYTES YAML_LEVELS YAML_VALUES INVENTORY_VALUES",
    "campaign; inventory or import; world": "ARMS ACCOUNTS WORLD_VARIANTS",
    "profile": "PROFILE_BYTES PROFILE_LABELS PROFILE_CHARACTERS MATCHING_S",
    "codebook, key, token, keywords, a policy's or scorer's module": "SMALL_TEXT_BYTES",
    "scorer": "KEYWORDS SCORER_BYTES",
    "detector": "DETECTOR_BYTES DETECTOR_VALUES",
    "other JSON": "JSON_BYTES JSON_VALUES",
    "any table": "ROWS STEP_ROWS COLUMNS",
    "table as text": "TEXT_TABLE_BYTES LINE_BYTES CELL KEYS SPARSE_CELLS",
    "Parquet, unpacked": "PARQUET_BYTES PARQUET_RATIO",
    "workbook, unpacked": "WORKBOOK_BYTES WORKBOOK_CELLS",
    "watch history": "VIEWS ZIPPED_BYTES",
    "dump; screenshot": "DUMP_BYTES DUMP_NODES SCREENSHOT_BYTES SCREENSHOT_PIXELS",
    "a post to score": "MEDIA_BYTES MINUTES PIXELS CHARACTERS",
    "a run's journal; its other records": "JOURNAL_BYTES LINE_BYTES RECORD_BYTES",
}
CAMPAIGN = "goal: {topic: pets}\naccounts_per_arm: 1\narms: {a: {policy: control}}\n"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(content, name="f"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def refusal(*words):
    return " ".join(command.feedaudit(*words, status=2).stderr.split())


def test_the_manual_gives_every_limit_as_the_code_has_it():
    figures = {n: value for n, value in vars(limits).items() if n.isupper() and n != "MB"} | {
        "CELL": csv.field_size_limit(),
        "MEDIA_BYTES": service.MAX_MEDIA_BYTES,
        "MINUTES": media.MAX_MINUTES,
        "PIXELS": media.MAX_PIXELS,
        "CHARACTERS": classify.MAX_CHARACTERS,
    }
    assert set(" ".join(STATED.values()).split()) == set(figures)
    words = {n: limits.in_words(v) if "BYTES" in n else f"{v:,}" for n, v in figures.items()}
    table = (command.ROOT / "docs/files.md").read_text().partition("## Limits")[2]
    rows = re.findall(r"^\| (.*?) \| (.*\d.*) \|$", table, re.MULTILINE)
    assert {kind: re.findall(r"\d(?:[\d,]*\d)?(?: [KMG]B)?", most) for kind, most in rows} == {
        kind: [words[name] for name in names.split()] for kind, names in STATED.items()
    }


@pytest.mark.parametrize("endless", ["pipe.csv", "/dev/zero"])
@pytest.mark.parametrize(
    "words",
    [
        "plan {}",
        "plan campaign.yaml --inventory {}",
        "screen {}",
        "screen dump.xml --profile {}",
        "screen dump.xml --screenshot {} --draw out.png",
        "import {} --out out",
        "analyze {}",
        "validate {} --stored-scores",
        "classify {} --out out.csv",
        "classify t.csv --out out.csv --topic pets --detector {}",
    ],
)
def test_a_pipe_or_a_device_is_refused_unopened(file, words, endless):
    os.mkfifo("pipe.csv")
    file(CAMPAIGN, "campaign.yaml")
    file(written("tiktok", *tiktok(tiktok_post())), "dump.xml")
    assert f"{endless}: this is a pipe or a device" in refusal(*words.format(endless).split())


@pytest.mark.slow
def test_no_file_of_another_persons_run_can_be_endless(tmp_path):
    run = shutil.copytree(stored("698c638/runs/first"), tmp_path / "run")
    kinds = {(path.parent, path.suffix): path for path in run.rglob("*") if path.is_file()}
    for path in {*kinds.values(), *filter(os.path.isfile, run.iterdir())}:
        kept = path.rename(tmp_path / "kept")
        os.mkfifo(path)
        for words in ("analyze", "verify", "status"):
            done = command.in_this_process([words, str(run)])
            assert "unexpected" not in done.stderr, (path, done.stderr)
        kept.replace(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- a\n" * 5_000, "line 2000: over the limit of 2,000 values"),
        (
            "a: &a [x, x]\n"
            + "".join(f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in ("ab", "bc", "cd", "de")),
            "line 4: over the limit of 2,000 values",
        ),
        (
            f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 50}]",
            "line 2: its aliases expand to over the limit",
        ),
        (f"a: &a {'[' * 15}{']' * 15}\nb: {'[' * 15}*a{']' * 15}", "line 2: nested more than 20"),
    ],
    ids=["flat", "aliases of lists", "aliases of text", "aliases in depth"],
)
def test_yaml_is_refused_where_it_passes_a_limit(file, text, message):
    with pytest.raises(InputError, match=message):
        read_yaml(file(text), values=2_000)


def test_aliases_and_merges_give_what_they_stand_for(file):
    data = read_yaml(file("a: &a {x: 1, y: &y [2]}\nb: {<<: *a, x: 3}\nc: *y")).data
    assert data == {"a": {"x": "1", "y": ["2"]}, "b": {"x": "3", "y": ["2"]}, "c": ["2"]}


@pytest.mark.slow
def test_an_inventory_of_ten_thousand_phones_is_within_the_limits(file):
    phone = "  - {{serial: S{0}, account: a{0}, handle: h{0}, attributes: {{age: teen, sex: f}}}}\n"
    text = "labs:\n- name: a\n  adb: h:1\n  phones:\n" + "".join(map(phone.format, range(10_000)))
    assert len(read_inventory(file(text)).labs[0].phones) == 10_000


def test_a_few_lines_cannot_ask_for_endless_work(file):
    labs = [{"name": f"l{n}", "virtual": {"phones": 1, "accounts": 100_000}} for n in range(900)]
    with pytest.raises(InputError, match="over the limit of 200,000 accounts"):
        read_inventory(file(json.dumps({"labs": labs})))
    world = {"by_attribute": {"age": {str(age): {} for age in range(1_001)}}}
    with pytest.raises(InputError, match="by_attribute is over the limit"):
        read_inventory(
            file(json.dumps({"labs": [{"name": "a", "virtual": {"phones": 1, "world": world}}]}))
        )
    arms = ", ".join(f"a{n}: {{policy: random}}" for n in range(100))
    with pytest.raises(InputError, match="line 3: over the limit of 100 arms"):
        read_campaign(file(CAMPAIGN.replace("arms: {", f"arms: {{{arms}, ")))
    dialogs = [{"says": f"a{n}", "button": "b"} for n in range(1_001)]
    with pytest.raises(InputError, match="over the limit of 2,000 labels"):
        load_profile("tiktok", file(json.dumps({"languages": {"en": {"dialogs": dialogs}}})))


def test_a_detector_is_refused_by_its_size_or_its_values(file):
    os.truncate(sparse := file(""), 150 * limits.MB)
    with pytest.raises(InputError, match="limit of 32 MB"):
        read_detector(sparse)
    with pytest.raises(InputError, match="over the limit of 1,000,000 values"):
        read_detector(file('{"format": 1, "heads": [' + "[]," * 600_000 + "0]}"))


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(("keys", "message"), [(1_990, "1,000 keys"), (990, "100,000 cells")])
def test_one_wide_line_does_not_widen_all_the_others(file, monkeypatch, first, keys, message):
    monkeypatch.setattr(limits, "SPARSE_CELLS", 100_000)
    lines = ['{"caption": "a"}'] * 500
    lines.insert(0 if first else 500, json.dumps({f"k{n}": n for n in range(keys)}))
    table = file("\n".join(lines))
    for words in (["import", table, "--out", "out"], ["classify", table, "--out", "out.csv"]):
        assert re.search(rf"line \d+: over the limit of {message}", refusal(*words))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("caption" + ",c" * 900 + "\n" + "a\n" * 500, "line 112: over the limit of 100,000 cells"),
        ("caption" + "," * 20_000 + "\na", "line 1: over the limit of 16,384 columns"),
        ("caption\n" + "," * (limits.MB + 1), "line 2: over the limit of 16,384 columns"),
        ("caption\n" + "a" * 3 * limits.MB, "line 2: longer than the limit of 2 MB"),
        ("caption\n" + "\r" * 2_000 + "a" + "\n" * 2_000, "over the limit of 1,000 rows"),
        ('{"caption": 1}\n' * 1_001, "over the limit of 1,000 rows"),
    ],
    ids=["short rows", "wide header", "wide row", "long line", "blank lines", "objects"],
)
def test_a_table_of_text_is_refused_past_a_limit(file, monkeypatch, text, message):
    monkeypatch.setattr(limits, "SPARSE_CELLS", 100_000)
    monkeypatch.setattr(limits, "LINE_BYTES", 2 * limits.MB)
    with pytest.raises(InputError, match=message):
        read_table(file(text), required=["caption"], everything=True, most_rows=1_000)


def test_a_wide_table_whose_cells_are_all_given_is_read(file, monkeypatch):
    monkeypatch.setattr(limits, "SPARSE_CELLS", 1_000)
    text = "caption" + ",c" * 99 + "\n" + ("a" + "," * 99 + "\n\n") * 50
    assert read_table(file(text), required=["caption"]).texts("caption") == ["a"] * 50


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


@pytest.mark.parametrize(
    "column",
    [
        lambda: repeated("a" * limits.MB, 10_000),
        lambda: pa.ListArray.from_arrays([0, 10_000], repeated("a" * limits.MB, 10_000)),
        lambda: pa.nulls(3_000_000, pa.int8()),
    ],
    ids=["a repeated text", "the same in a list", "rows"],
)
def test_a_small_parquet_file_that_unpacks_without_end_is_refused(file, column):
    table = file("", "t.parquet")
    pq.write_table(pa.table({"caption": column()}), table, store_schema=False, compression="zstd")
    for words in (["import", table, "--out", "out"], ["classify", table, "--out", "out.csv"]):
        assert "t.parquet: it unpacks to over the limit" in refusal(*words)


def test_one_long_text_among_many_in_parquet_is_no_expansion(file):
    texts = ["a" * 100_000, *["b"] * 10_000]
    pq.write_table(pa.table({"caption": texts}), table := file("", "t.parquet"))
    assert read_table(table, required=["caption"]).texts("caption") == texts


def test_an_archive_that_cannot_be_unpacked_within_a_limit_is_refused(file):
    with zipfile.ZipFile(archive := file("", "t.zip"), "w", zipfile.ZIP_BZIP2) as packed:
        packed.writestr("user_data.json", "{}")
    assert "Unzip it first" in refusal("import", archive, "--out", "out")


def test_a_dump_or_a_screenshot_is_refused_past_a_limit(file):
    dump = file(written("tiktok", *(view() for _ in range(limits.DUMP_NODES))), "d.xml")
    assert "over the limit of 5,000 nodes" in refusal("screen", dump)
    Image.new("1", (1, 2_000)).save(narrow := io.BytesIO(), "PNG")
    dump, picture = file(written("tiktok"), "d.xml"), file(narrow.getvalue())
    with pytest.raises(InputError, match="over the limit of 40,000,000 pixels"):
        feedaudit.screen(dump, screenshot=picture, draw="out.png")
