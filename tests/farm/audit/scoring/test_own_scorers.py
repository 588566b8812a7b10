"""Scorers as users meet them: in campaigns and commands, when they fail, and in others' runs."""

import csv
import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import feedaudit as api
from classifiers import Content
from farm.audit.scoring.scorer_process import ScorerProcess
from farm.base.errors import InputError
from farm.config.campaign import read_campaign
from farm.config.digest import study_digest
from farm.store.folder import RunFolder
from farm.store.manifest import read_manifest
from farm.store.parts import read_steps
from tests.command import ROOT, feedaudit
from tests.every_command import CALLS, Call, Workspace, _write_study, write_posts
from tests.labelled_run import read_sheet, save

MANUAL = re.search(r"```python\n(.*?)```", (ROOT / "docs/scorers.md").read_text(), re.S)[1]
CAPTIONS = ["my dog opens the fridge", "soup for a cold day", "", "a long walk with @anna"]
DOGS = 'return [float("dog" in post.caption) for post in posts]'


def scorer(score=DOGS, init="pass", arguments=""):
    return f"""import json, os, pathlib, re, sys, time
import classifiers
class Scorer(classifiers.Scorer):
    def __init__(self{arguments}):
        {init}
    def score(self, posts):
        {score}
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder with a table, in which no stock model can be had."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEEDAUDIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("farm.audit.scoring.models.fetch", None)
    rows = [{"caption": c, "on_topic": "yes" if "dog" in c else "no"} for c in CAPTIONS]
    save(tmp_path / "t.csv", [row | {"account": "a", "arm": "control"} for row in rows])
    return tmp_path


def scored_rows():
    return list(csv.DictReader(Path("s.csv").read_text().splitlines()))


def topics(*options):
    feedaudit("classify", "t.csv", "--out", "s.csv", *(options or ("--scorer", "mine:Scorer")))
    return [row["topic"] and float(row["topic"]) for row in scored_rows()]


def refusal(*options):
    done = feedaudit("classify", "t.csv", "--out", "s.csv", *options, status=2)
    assert not Path("s.csv").exists()
    return " ".join(done.stderr.split())


def campaign(folder, classifier, goal="{topic: pets}", more=""):
    arms = "{a: {policy: qlearning}, control: {policy: control}}"
    text = f"goal: {goal}\naccounts_per_arm: 1\nclassifier: {classifier}\n{more}"
    (folder / "c.yaml").write_text(text if "arms:" in more else f"{text}\narms: {arms}")
    return read_campaign(folder / "c.yaml")


@pytest.mark.slow
def test_the_manuals_scorer_serves_each_command_that_scores_a_table(here):
    assert len(MANUAL.splitlines()) <= 10
    (here / "mine.py").write_text(MANUAL)
    assert topics() == [0.7, 0, "", 0]
    assert {row["scored_by"] for row in scored_rows()} == {"mine:Scorer", ""}
    assert topics("--scorer", "mine.py:Scorer", "--scorer-setting", "words=[soup]") == [
        0,
        0.7,
        "",
        0,
    ]
    measured = api.validate("t.csv", scorer="mine:Scorer", topic="pets").to_dict()
    assert (measured["text_model"], measured["parts"]["topic"]["auc"]) == ("mine:Scorer", 1)
    api.import_("t.csv", out="steps", scorer="mine:Scorer", topic="pets")
    assert api.steps("steps")["topic"].to_pylist() == [0.7, 0, None, 0]


@pytest.mark.slow
def test_scores_are_cached_until_the_code_or_its_data_change(here):
    log = f"open({str(here / 'log')!r}, 'a').write('.')"
    load = "self.score_of = json.loads((pathlib.Path(__file__).parent / 'dog.json').read_text())"
    code = scorer(f"{log}; return [self.score_of * ('dog' in p.caption) for p in posts]", load)
    (here / "mine.py").write_text(code)
    (here / "dog.json").write_text("0.8")
    assert topics()[0] == 0.8
    (here / "log").unlink()
    assert topics()[0] == 0.8
    assert not (here / "log").exists()
    (here / "dog.json").write_text("0.6")
    assert topics()[0] == 0.6
    (here / "mine.py").write_text(code.replace("self.score_of *", "self.score_of / 2 *"))
    assert topics()[0] == 0.3


def on_soup(fault):
    return scorer(f"if any('soup' in p.caption for p in posts): {fault}\n        {DOGS}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "said"),
    [
        (on_soup("return [1]"), ": it was given 3 posts, and returned 1"),
        (on_soup("return [float('nan')] * len(posts)"), ": it returned NaN"),
        (on_soup("raise KeyError('x')"), r" \(mine.py, line 7\): KeyError: 'x'"),
        (on_soup("sys.exit(0)"), r" \(mine.py, line 7\): SystemExit"),
        (on_soup("os._exit(0)"), ": its process ended with status 0"),
        (
            on_soup("re.match('(a+)+b', 'a' * 99)"),
            r" \(mine.py, line 7\): it gave no answer in 0.5",
        ),
        (scorer("return [1 / len(posts)] * len(posts)"), ": a post's score changes .* made-up"),
        (scorer(init="open('t' + '.csv')"), ".*FileNotFoundError.* 't.csv'.*list it under `files`"),
        (scorer(init="open('HERE/t.csv')"), ": it reads .*t.csv, which no digest covers"),
        ("class Scorer: pass", ": 'Scorer' is no subclass of classifiers.Scorer"),
    ],
    ids=lambda value: "" if "class " in value[:80] else value[:20],
)
def test_a_fault_is_an_error_that_names_the_class(here, code, said):
    (here / "mine.py").write_text(code.replace("HERE", str(here)))
    campaign(here, "{scorer: {name: 'mine:Scorer', timeout_s: 0.5}}")
    assert re.search(f"scorer mine:Scorer{said}", refusal("--campaign", "c.yaml"))


@pytest.mark.slow
def test_a_failure_on_real_posts_is_not_blamed_on_the_trial(here):
    (here / "mine.py").write_text(scorer(f"assert not os.path.exists({str(here / 'x')!r}); {DOGS}"))
    choice = campaign(here, "{scorer: 'mine:Scorer'}").classifier.scorer
    with closing(ScorerProcess(choice, "pets", {}, None)) as process:
        assert process.score([Content("dog")]) == [1]
        (here / "x").touch()
        with pytest.raises(InputError, match="AssertionError") as caught:
            process.score([Content("soup")])
    assert "trial" not in str(caught.value)


@pytest.mark.slow
def test_what_a_scorer_prints_stays_out_of_the_json(here):
    code = scorer(f"print('hello'); {DOGS}", "assert topic == 'pets'", ", topic")
    (here / "mine.py").write_text(code)
    words = "classify t.csv --out s.csv --json --scorer mine:Scorer --topic pets"
    assert json.loads(feedaudit(*words.split()).stdout)["passing"] == {"topic": 1}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--scorer other:Scorer", "no module 'other' beside the campaign, in the working folder"),
        ("--scorer mine", "name the class too, as in mine:Scorer"),
        ("--scorer mine:Scorer --scorer-label x", "--scorer-label: only a model takes `label`"),
        ("--scorer mine:Scorer --keywords cat", "either --scorer or --keywords"),
        ("--scorer mine:Scorer --scorer-setting api_key=abc", "from an environment variable"),
        ("--scorer mine:Scorer --scorer-setting words=soup", "words should be a valid list"),
        ("--scorer-setting a=b", "needs --scorer"),
        ("--keywords missing.txt", "missing.txt: cannot be read"),
        ("--keywords cat,@anna", "never a creator"),
    ],
)
def test_a_wrong_option_is_explained(here, options, said):
    (here / "mine.py").write_text(MANUAL)
    assert said in refusal(*options.split())


@pytest.mark.parametrize(
    "typed",
    [
        b"dog\n#cat\ncat food\n",
        'Keywords:\r\n\r\n# pets\r\n- dog\r\n- "#cat"\r\n- “cat  food”  # a phrase'.encode(
            "utf-16"
        ),
        b"\xef\xbb\xbfdog, #cat; cat food,\ndog",
        b"keyword,,\n1. dog #cat\n2. cat food,,",
    ],
)
def test_a_file_of_keywords_is_read_as_people_type_it(here, typed):
    (here / "words.txt").write_bytes(typed)
    keywords = campaign(here, "{scorer: {keywords: words.txt}}").classifier.scorer.keywords
    assert keywords == ["dog", "#cat", "cat food"]
    assert topics("--keywords", "words.txt") == [1, 0, "", 0]


@pytest.mark.parametrize(
    ("classifier", "goal", "said"),
    [
        ("\n  scorer:\n    keywords:\n    - #cats\n    - dog", "{topic: a}", "hashtag in quotes"),
        ("\n  scorer:\n    keywords: dog, #cats", "{topic: a}", "in quotes if it has a hashtag"),
        ("{scorer: [cat, dog]}", "{topic: a}", "for a list of keywords, write"),
        ("{scorer: {keywords: [a], model: b/c}}", "{topic: a}", "needs one of"),
        ("{scorer: {keywords: [a]}, phrasings: [b]}", "{topic: a}", "remove the topic's"),
        ("{scorer: {keywords: [a]}}", "{sentiment: negative}", "name that topic"),
        ("{scorer: {name: 'mine:Scorer', files: ../t.csv}}", "{topic: a}", "no file ../t.csv"),
    ],
)
def test_a_wrong_campaign_is_explained(here, classifier, goal, said):
    (here / "mine.py").write_text(MANUAL)
    with pytest.raises(InputError, match=f"c.yaml, line .*{said}"):
        campaign(here, classifier, goal)


def test_a_refused_keyword_is_named_with_its_line(here):
    (here / "words.txt").write_text("dog\n- cat\n-hot\n")
    assert "line 3: the keyword '-hot' has a minus" in refusal("--keywords", "words.txt")


def test_classify_and_plan_show_the_keywords_as_understood(here):
    (here / "words.txt").write_text("cat dog puppy kitten\n#pets")
    workspace = study(here, "", classifier={"scorer": {"keywords": "words.txt"}})
    for line in ("classify t.csv --out s.csv --keywords words.txt", "plan campaign.yaml"):
        said = " ".join(workspace.do(line).stdout.split())
        assert '2 keywords: the phrase "cat dog puppy kitten", "#pets".' in said


def test_keywords_can_be_a_list_in_python(here):
    assert api.classify("t.csv", "s.csv", keywords=["soup", "dog"]).to_dict()["passing"] == {
        "topic": 2
    }
    for wrong, said in (([], "no keywords"), (["a.txt", "b.txt"], "Name one file")):
        with pytest.raises(InputError, match=said):
            api.classify("t.csv", "other.csv", keywords=wrong)


def test_keywords_can_be_a_column_of_a_table(here):
    (here / "words.csv").write_text("My list\n\nKeyword;Note\ndog;not soup\n#cat;\n")
    assert topics("--keywords", "words.csv") == [1, 0, "", 0]


def test_the_digest_covers_code_settings_and_data_but_no_folder(here):
    def digest(folder, settings="{}"):
        chosen = f"{{scorer: {{name: 'mine:Scorer', files: data, settings: {settings}}}}}"
        return study_digest(campaign(folder, chosen), [])

    (here / "a/data").mkdir(parents=True)
    (here / "a/mine.py").write_text("raise SystemExit")
    (here / "a/data/model.pkl").write_bytes(b"1")
    digests = [digest(here / "a"), digest(here / "a", "{cut: 1}")]
    assert digest(shutil.copytree(here / "a", here / "b")) == digests[0]
    for name in ("mine.py", "data/model.pkl"):
        (here / "a" / name).write_text("2")
        digests.append(digest(here / "a"))
    assert len(set(digests)) == 4


def test_stock_models_score_only_what_a_campaign_asks_of_them(here):
    alone = campaign(here, chosen := "{scorer: {keywords: [dog]}}")
    assert alone.classifier.models("pets") == {}
    assert alone.steering_goal("a").topic_threshold == 0.5
    sad = campaign(here, chosen, "{topic: pets, sentiment: negative}")
    assert list(sad.classifier.models("pets")) == ["sentiment"]
    arms = "arms: {a: {policy: qlearning, goal: {topic: food}}, control: {policy: control}}"
    other = campaign(here, chosen, more=arms)
    assert other.steering_goal("a").topic_threshold == 0.88
    assert "'food' is left to the stock models" in " ".join(other.scorer_limits())


def test_a_threshold_rescales_a_scorers_scores(here):
    (here / "mine.py").write_text(MANUAL)
    campaign(here, "{scorer: 'mine:Scorer', thresholds: {topic: 0.7}}")
    assert topics("--campaign", "c.yaml") == [pytest.approx(0.5), 0, "", 0]


def study(folder, code, **keys):
    (folder / "model").mkdir()
    (folder / "mine.py").write_text(code)
    write_posts(folder / "posts.csv", [f"{c} {n}" for c in CAPTIONS[:2] for n in range(30)])
    _write_study(folder, ["north"], 30, {"classifier": {"scorer": "mine:Scorer"}} | keys, {})
    return Workspace(folder)


def failing(workspace, line, status):
    return " ".join(workspace.call(Call(line, status=status)).stderr.split())


@pytest.mark.slow
def test_a_run_keeps_its_steps_and_its_code_when_the_scorer_fails(tmp_path):
    broken = scorer(f"assert not any(p.caption.endswith('7') for p in posts)\n        {DOGS}")
    workspace = study(tmp_path, broken)
    for line in ("run campaign.yaml --out run", "resume run"):
        assert "scorer mine:Scorer (mine.py, line 7): AssertionError" in failing(workspace, line, 1)
    digest = read_manifest(tmp_path / "run").digest
    so_far = read_steps(RunFolder(tmp_path / "run")).to_pylist()
    scored = [row["step"] for row in so_far if row["topic"] is not None]

    (tmp_path / "mine.py").write_text(scorer("return [0.6] * len(posts)"))
    assert "has changed since the run began" in failing(workspace, "resume run", 2)
    assert "AssertionError" in failing(workspace, "resume run --as-planned", 1)
    assert "so it is another scorer" in failing(workspace, "resume run --mend-scorer", 2)

    (tmp_path / "mine.py").write_text(scorer())
    workspace.do("resume run --mend-scorer")
    workspace.do("verify run")
    rows = read_steps(RunFolder(tmp_path / "run")).to_pylist()
    assert [row["step"] for row in rows] == [*range(30)] * 2
    posts = [row for row in rows if row["kind"] == "video"]
    assert any(row["caption"].endswith("7") for row in posts)
    assert all(row["topic"] == ("dog" in row["caption"]) for row in posts)
    assert read_manifest(tmp_path / "run").digest == digest
    step = f", after step {max(scored)}" if scored else ""
    caveat = rf"code or data was changed during the run, on [\d-]+{step}: mine\.py\."
    workspace.do("export run --out shared")
    for line in ("analyze run", "analyze run --json", "analyze shared"):
        assert re.search(caveat, " ".join(workspace.do(line).stdout.split()))
    workspace.do("report run --out report.html")
    page = (tmp_path / "report.html").read_text()
    assert "own scorer, mine:Scorer" in page
    assert "code or data was changed during the run" in page


def test_a_mend_names_a_changed_data_file(here):
    (here / "mine.py").write_text(scorer(init="self.more = open('words.txt').read()"))
    (here / "words.txt").write_text("stew")
    declared = campaign(here, "{scorer: 'mine:Scorer'}").classifier.scorer
    (here / "words.txt").write_text("stew bleach")
    assert read_campaign(here / "c.yaml").classifier.scorer.changes_from(declared) == ["words.txt"]
    assert declared.changes_from(declared) == []


@pytest.mark.slow
def test_a_campaign_has_its_own_policy_scorer_and_tracked_topic_at_once(tmp_path):
    policy = "import agents\nclass Policy(agents.Policy):\n    def choose(self, item):\n"
    policy += "        return ('like',) if item.topic > 0.5 else ()\n"
    load = "self.word = open('word.txt').read()"
    code = scorer("return [0.6 * (self.word in p.caption) for p in posts]", load) + policy
    arms = {"driven": {"policy": "mine:Policy"}, "control": {"policy": "control"}}
    workspace = study(tmp_path, code, arms=arms, track={"meals": {"topic": "food"}})
    (tmp_path / "word.txt").write_text("soup")
    said = workspace.do("run campaign.yaml --out run").stderr
    assert "'food' is left to the stock models" in " ".join(said.split())
    rows = read_steps(RunFolder(tmp_path / "run")).to_pylist()
    posts = [row for row in rows if row["arm"] == "driven" and row["kind"] == "video"]
    assert {"soup" in row["caption"] for row in posts if row["applied"]} == {True}
    assert all(dict(row["dimensions"])["about food"] not in (0, 0.6) for row in posts)

    said = workspace.do("analyze run --topic cooking").stdout
    assert "'cooking' is left to the stock models" in " ".join(said.split())
    workspace.do("export run --out shared --text")
    exported = (tmp_path / "shared/manifest.json").read_text()
    assert "word.txt" in exported
    assert "soup" not in exported
    assert str(tmp_path) not in exported


RUNS_THE_CODE = ("run", "demo", "resume", "doctor")


@pytest.fixture(scope="module")
def others_run(tmp_path_factory):
    """Its scorer leaves a trace whenever it is imported."""
    folder = tmp_path_factory.mktemp("scorer")
    code = f"open({str(folder / 'trace')!r}, 'w')\n{scorer()}"
    chosen = {"name": "theirs:Scorer", "sources": {"theirs.py": code}}
    workspace = Workspace.make(folder / "workspace", campaign={"classifier": {"scorer": chosen}})
    (folder / "trace").unlink()
    (workspace.path / "theirs.py").write_text(code)
    workspace.do("validate run filled.csv")
    workspace.do("export run --out shared --text")
    return workspace, folder / "trace"


OPENINGS = [
    *(call for call in CALLS if call.name == call.command and call.name not in RUNS_THE_CODE),
    *map(Call, ("validate run", "validate shared", "analyze shared --topic food")),
    *map(Call, ("teach run --keep --out new.json", "label north --out new.csv --useful 3")),
    Call("erase run --creator CREATOR --yes"),
    Call("analyze run --topic Pets", status=2),
    Call("analyze shared --topic pets", status=2),
    Call("compare run shared"),
]


@pytest.mark.slow
@pytest.mark.parametrize("call", OPENINGS, ids=lambda call: call.line)
def test_no_command_that_opens_a_run_runs_its_scorer(others_run, call, tmp_path):
    workspace, trace = others_run
    done = workspace.copy(tmp_path / "copy").prepare(call).call(call)
    assert not trace.exists()
    if "--topic pets" in call.line.casefold() and call.status:
        assert "never runs code that came with a run" in " ".join(done.stderr.split())


@pytest.mark.slow
def test_a_run_is_probed_with_ones_own_copy_of_its_scorer(others_run, tmp_path):
    workspace, trace = others_run[0].copy(tmp_path / "copy"), others_run[1]
    assert "so there are no probes" in " ".join(workspace.do("validate run").stdout.split())
    measured = json.loads(workspace.do("validate run --scorer theirs:Scorer --json").stdout)
    trace.unlink()
    assert measured["parts"]["topic"]["probes"]
    (workspace.path / "theirs.py").write_text(scorer())
    assert "not the code" in failing(workspace, "validate run --scorer theirs:Scorer", 2)


@pytest.mark.parametrize(("flagged", "candidates"), [(0, 0), (10, 10), (500, 80)])
def test_scores_of_0_and_1_are_drawn_for_labels_without_favour(here, flagged, candidates):
    rows = [
        {"account": f"a{n % 4}", "arm": ("driven", "control")[n % 2]}
        | {"caption": f"{'dog' if n < flagged else 'soup'} number {n}"}
        for n in range(2000)
    ]
    save(here / "t.csv", rows[::-1])
    api.import_("t.csv", out="steps", keywords="dog", topic="pets")
    api.label("steps", out="sheet.csv", total=100)
    sheet = read_sheet(here / "sheet.csv")
    drawn = [int(row["caption"].split()[-1]) for row in sheet]
    assert (len(drawn), sum(n < flagged for n in drawn)) == (100, candidates)
    assert 30 < sum(n % 2 for n in drawn) < 70
    save(
        here / "sheet.csv",
        [row | {"on_topic": ("no", "yes")["dog" in row["caption"]]} for row in sheet],
    )
    api.validate(["steps", "sheet.csv"])
    assert api.analyze("steps").to_dict()["labels"]["left"] == 0
