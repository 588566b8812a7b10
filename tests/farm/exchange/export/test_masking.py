import os
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from lxml import html

import feedaudit
from farm.base.inputs.table import read_table
from farm.store.manifest import read_manifest, write_manifest
from tests.bench import Bench
from tests.labelled_run import RATES, answered, as_json, command, make_run, save
from tests.studies import campaign, first, steps, write_csv, write_run

POSTS = [
    (
        "Jo Real",
        "my fern #joreal #JoRealFans by jo.real",
        "my fern #[creator] #[creator]Fans by [creator]",
    ),
    ("Mira Oak | plants", "#miraoak ferns", "#[creator] ferns"),
    ("Sam", "the same #sam, and #seaotter", "the same #[creator], and #[creator]"),
    ("Zoé Martin", "#zoemartin by Zoe\u0301\u00a0Martin!", "#[creator] by [creator]!"),
    ("zoemartin", "Ça, c'est Zoé  Martin", "Ça, c'est [creator]"),
    ("Ana Fern", "ﬁne: 𝐀𝐧𝐚 𝐅𝐞𝐫𝐧 Ａｎａ\u200bＦｅｒｎ", "ﬁne: [creator] [creator]"),
    ("Mia❤️", "#mia in Miami", "#[creator] in Miami"),
    ("Tom & O'Hara", "#tomandohara Tom&O’Hara", "#[creator] [creator]"),
    ("Weiß Yıldız", "#WEISSYILDIZ #weißyıldız", "#[creator] #[creator]"),
    ("robinfern_official", "#robinfern, officially", "#[creator], officially"),
    ("Lee", "with Jo Real, #miraoakfans and Sam", "with [creator], #[creator]fans and Sam"),
    ("Kitten", "a kitten", "a [creator]"),
    ("Justin", "a kitten, Mira Oaks", "a kitten, Mira Oaks"),
    ("Lee", "just in time", "just in time"),
    (
        "Lee",
        "on 2026-01-15, 1.2.2025, 2019-2024: 2 500 000",
        "on 2026-01-15, 1.2.2025, 2019-2024: 2 500 000",
    ),
]


def test_a_creators_own_name_is_masked_and_csv_has_no_control_characters(tmp_path):
    def change(row):
        if row["step"] < len(POSTS):
            row["author"], row["caption"], _ = POSTS[row["step"]]
            row["sound"] = "original sound - sea_otter by Sam"
        else:
            row["caption"] = "a\x00b\x1b[2J\tc"

    make_run(tmp_path / "run", change, accounts=1)
    command("export", tmp_path / "run", "--out", tmp_path / "out", "--text")
    captions = pq.read_table(tmp_path / "out/steps.parquet")["caption"].to_pylist()
    assert captions[: len(POSTS)] == [masked for *_, masked in POSTS]
    command("export", tmp_path / "run", "--out", tmp_path / "csv", "--format", "csv", "--text")
    assert "a\ufffdb\ufffd[2J\tc" in (tmp_path / "csv/steps.csv").read_text()


NAMING = {
    "by@jane77 or mail jane.doe@gma": "by@… or mail @…",
    "＠wide99, @jane-doe.": "@…, @….",
    "jane.d+x@mail.example.org jane＠exämple.de": "@… @…",
    "see https://a.example/jane, janedoe.com or linktr.ee/jane": "see [link] [link] or [link]",
    "call +49 (0)30 1234-567 or 555-0199!": "call [phone] or [phone]!",
    "０９０１２３４５６７８": "[phone]",
    "part 7531632193141299256": "part [post]",
    "thanks @Quilla Marsh and quilla_marsh": "thanks @…[creator] and [creator]",
}


def test_a_report_and_an_export_mask_the_same_things_and_only_when_asked_for_text(tmp_path):
    rows = [{"caption": caption, "author": "Lee", "topic": 0.9} for caption in NAMING]
    rows = [{"author": "Quilla Marsh", "topic": 0.1}] * len(rows) + rows
    study = campaign(accounts_per_arm=1, phases=[{"name": "drive", "steps": len(rows)}])
    write_run(run := tmp_path / "run", study, lambda _: rows)
    command("export", run, "--out", tmp_path / "out", "--text")
    exported = pq.read_table(tmp_path / "out/steps.parquet")["caption"].drop_null().to_pylist()
    plain = [re.sub(r"(?:https://)?(\w+)_\w{16}(\.invalid)?", r"[\1]", one) for one in exported]
    assert {text.replace("@[user]", "@…") for text in plain} == set(NAMING.values())
    shown = feedaudit.analyze(run, examples=True).to_dict()["examples"]
    assert {example["caption"] for example in shown} == set(NAMING.values())
    for flags, quoted in ([], set()), (["--examples"], set(NAMING.values())):
        command("report", *flags, run, "--out", tmp_path / "report.html")
        page = html.parse(tmp_path / "report.html")
        assert set(page.xpath("//p[@class='words']/text()")) == quoted


@pytest.mark.parametrize("named", [True, False])
def test_the_terms_that_rose_hold_no_creators_name_and_no_single_post(tmp_path, named):
    def pathway(assignment):
        for step in range(40):
            words = f"#kitten #quillamarsh n{step}" if step % 2 else "one viral remark"
            author = ["Quilla Marsh", "Kitten", "Lee"][step % 3] if step % 2 else "Lee"
            caption = "lunch" if assignment.arm == "control" else words
            yield {"caption": caption, "author": author if named else None, "topic": 0.1}

    study = campaign(accounts_per_arm=6, phases=[{"name": "drive", "steps": 40}])
    write_run(tmp_path, study, pathway)
    rose = {term["term"] for term in first(tmp_path)["terms"]["rose"]}
    assert rose == ({"#kitten"} if named else {"#kitten", "#quillamarsh"})
    for examples in (0, 1):
        feedaudit.report(tmp_path, tmp_path / "report.html", examples=examples)
        page = (tmp_path / "report.html").read_text()
        assert ("kitten" in page, "What else rose" in page) == (bool(examples), bool(examples))


def test_a_filtered_export_names_nothing_that_it_leaves_out(tmp_path):
    arms = {name: {"policy": "threshold"} for name in ("driven", "hidden_arm")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(RATES, "hidden_arm", 0.2)
        rows = make_run(tmp_path / "run", arms=arms | {"control": {"policy": "control"}})
    command("label", tmp_path / "run", "--out", tmp_path / "sheet.csv")
    filled = save(tmp_path / "filled.csv", answered(tmp_path / "sheet.csv"))
    command("validate", tmp_path / "run", filled, "--stored-scores")
    out = tmp_path / "out"
    command(
        "export", tmp_path / "run", "--out", out, "--arm", "driven,control", "--format", "jsonl"
    )
    held = "".join(path.read_text() for path in out.rglob("*") if path.is_file())
    gone = {f'"{row["account"]}"' for row in rows if row["arm"] == "hidden_arm"}
    assert [name for name in ("hidden_arm", *gone) if name in held] == []
    found = as_json("analyze", out)
    assert found["integrity"] != "failed" and found["comparisons"][0]["corrected"]["ratio"] > 1


def test_an_export_of_a_placebo_can_be_read_and_does_not_name_the_arm_it_follows(tmp_path):
    arms = {
        "hidden_arm": {"policy": "threshold", "queries": ["hidden query"]},
        "placebo": {"policy": "random_likes", "rate_of": "hidden_arm"},
        "control": {"policy": "control"},
    }
    phases = [{"name": "search", "steps": 1}, {"name": "drive", "steps": 4}]
    Bench(tmp_path / "run", arms=arms, phases=phases).finish()
    out = tmp_path / "out"
    command("export", tmp_path / "run", "--out", out, "--arm", "placebo,control", "--format", "csv")
    assert [path.name for path in out.iterdir() if "hidden" in path.read_text()] == []
    assert len(as_json("analyze", out)["comparisons"]) == 1


def test_an_export_of_one_lab_names_no_other(tmp_path):
    labs = ("north", "hidden")
    rows = [row | {"lab": lab, "account": lab + row["account"]} for lab in labs for row in steps()]
    command("import", write_csv(tmp_path / "t.csv", rows), "--out", tmp_path / "in")
    out = tmp_path / "out"
    command("export", tmp_path / "in", "--out", out, "--lab", "north", "--format", "csv")
    assert [path.name for path in out.iterdir() if "hidden" in path.read_text()] == []


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    make_run(run := tmp_path_factory.mktemp("paths") / "run", accounts=2)
    return run, as_json("analyze", run)["comparisons"]


@pytest.mark.parametrize(
    "name", ["kind=ad/topic=pets", "a-05T10:30", os.fsdecode(b"caf\xe9"), "a/~"]
)
def test_a_path_is_only_a_path(plain, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(plain[0], f"{name}/run")
    assert as_json("analyze", f"{name}/run")["comparisons"] == plain[1]
    form = "csv" if "=" in name else "parquet"
    command("export", f"{name}/run", "--out", f"{name}/out", "--format", form, "--text")
    assert as_json("analyze", f"{name}/out")["comparisons"] == plain[1]
    table = as_json("analyze", f"{name}/run/steps")["comparisons"]
    assert table[0]["amplification"] == plain[1][0]["amplification"]
    command("import", f"{name}/out/steps.{form}", "--out", f"{name}/in", "--keep-scores")


def test_only_folders_inside_a_dataset_are_its_columns(tmp_path):
    place = tmp_path / "kind=ad/steps"
    pq.write_to_dataset(pa.table({"arm": ["a", "b", "b"], "step": [0, 1, 2]}), place, ["arm"])
    table = read_table(place, required=["arm", "step"], optional=["kind"], repeated=["arm"])
    assert (table.texts("arm"), "kind" in table) == (["a", "b", "b"], False)


def test_a_manifest_keeps_a_path_that_is_not_utf_8(plain, tmp_path):
    file = tmp_path / os.fsdecode(b"caf\xe9.yaml")
    write_manifest(tmp_path, read_manifest(plain[0]).model_copy(update={"campaign_file": file}))
    assert read_manifest(tmp_path).campaign_file == file


def test_a_read_only_run_is_merged_and_leaves_no_half_of_a_sheet(plain, tmp_path, monkeypatch):
    run = shutil.copytree(plain[0], tmp_path / "run")
    # Permissions do not stop root, as whom tests often run.
    monkeypatch.setattr(os, "access", lambda path, mode: (path, mode) != (run, os.W_OK))
    assert "read-only" in command("label", run, "--out", tmp_path / "sheet.csv", status=2)
    command("merge", run, "--out", tmp_path / "merged")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["merged", "run"]
    assert sorted(path.name for path in run.iterdir()) == ["manifest.json", "steps"]
