"""A judge that steers, as a stand-in server. The stand-in models flag each post with "dog"."""

import json
import shutil
from collections import Counter
from contextlib import contextmanager

import pytest
import yaml

from classifiers.judge.address import KEY_VARIABLE
from farm.base.errors import FeedauditError
from farm.device.session.stepper import Stepper
from farm.store.folder import RunFolder
from farm.store.parts import read_steps
from tests.every_command import Call, Workspace, write_posts
from tests.judge_server import HANG, MODEL, JudgeServer, error

CAPTIONS = (
    *("my dog opens the fridge, says Marisol", "hot dog stand with @frank https://x.example/a"),
    *("our dog is sad", "soup for a cold day", "a long walk", "rain again"),
)
STEPS = 30
RUN = "run campaign.yaml --out run"


def sensible(request):
    return "no" if "hot dog" in request.post["caption"] else "yes"


def on_posts(answer):
    """It passes the trial before a run."""
    return lambda request: "no" if "my kitchen" in request.text else answer(request)


def posts_sent(server):
    return [request for request in server.requests if "my kitchen" not in request.text]


@pytest.fixture
def server():
    with JudgeServer(on_posts(sensible)) as running:
        yield running


def study(path, server, *, real_time=False, **keys):
    (path / "model").mkdir(parents=True, exist_ok=True)
    write_posts(path / "posts.csv", CAPTIONS)
    campaign = {
        "goal": {"topic": "pets"},
        "accounts_per_arm": 1,
        "phases": [{"name": "drive", "steps": STEPS}],
        "arms": {"driven": {"policy": "threshold"}, "control": {"policy": "control"}},
        "keep_pictures": False,
        "classifier": {"scorer": "judge"},
        "judge": {"server": server.url, "model": MODEL},
    }
    lab = {"phones": 3, "catalogue": "posts.csv", "real_time": real_time}
    (path / "campaign.yaml").write_text(yaml.safe_dump(campaign | keys))
    (path / "inventory.yaml").write_text(yaml.safe_dump({"labs": [{"name": "a", "virtual": lab}]}))
    return Workspace(path, creators=["Marisol"])


def steps(workspace, arm="driven", run="run"):
    rows = read_steps(RunFolder(workspace.path / run)).to_pylist()
    return [row for row in rows if row["arm"] == arm]


def having(word, rows):
    chosen = [row for row in rows if row["kind"] == "video" and word in (row["caption"] or "")]
    assert chosen
    return chosen


def test_it_steers_on_candidates_alone_and_changes_no_score(tmp_path, server, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "secret-key-123")
    here = study(tmp_path, server)
    here.do(RUN)
    driven, control = steps(here), steps(here, "control")
    assert {(row["judged"], row["action"]) for row in having("hot dog", driven)} == {("no", "skip")}
    assert {row["judged"] for row in having("fridge", driven)} == {"yes"}
    assert having("fridge", driven)[0]["applied"] == "like"
    assert {row["judged"] for row in [*having("soup", driven), *control]} == {None}
    (score,) = {row["topic"] for row in having("hot dog", driven + control)}
    assert score > 0.9

    sent = posts_sent(server)
    assert Counter(request.post["caption"].split(" #")[0] for request in sent).keys() == {
        *("my dog opens the fridge, says [creator]", "hot dog stand with @… [link]"),
        "our dog is sad",
    }
    assert len({request.text for request in sent}) == len(sent)
    assert {(*r.post, r.picture, r.question) for r in sent} == {
        ("caption", None, "Is the post about pets?")
    }
    assert sent[0].headers["authorization"] == "Bearer secret-key-123"
    assert not any(b"secret-key" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())

    said = Counter(row["judged"] for row in driven)
    counts = f"{said['yes']} yes, {said['no']} no."
    assert f"went to the judge: {counts}" in here.do("status run").stdout
    here.do("report run --out report.html")
    assert f"Its replies: {counts}" in (tmp_path / "report.html").read_text()
    here.do("verify run")

    here.do("run campaign.yaml --out again")
    assert len(posts_sent(server)) == len(sent)
    here.do("erase run --creator Marisol --yes")
    here.do("run campaign.yaml --out after")
    assert len(posts_sent(server)) == 2 * len(sent)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("No, I am sorry, I cannot help with that.", "refused"),
        ("unsure", "unsure"),
        (error(500), "failed"),
        (error(401), "failed"),
    ],
)
def test_without_an_answer_the_models_steer_as_with_no_judge(tmp_path, server, reply, outcome):
    server.answer = on_posts(lambda request: reply)
    here = study(tmp_path, server, arms={"driven": {"policy": "qlearning"}})
    assert ("no reply from the judge" in here.do(RUN).stderr) == (outcome == "failed")
    study(tmp_path, server, arms={"driven": {"policy": "qlearning"}}, classifier={})
    here.do("run campaign.yaml --out alone")
    rows = steps(here)
    assert {row["judged"] for row in having("dog", rows)} == {outcome}
    same = ("caption", "topic", "decision_topic", "action")
    alone = steps(here, run="alone")
    assert [[row[k] for k in same] for row in rows] == [[row[k] for k in same] for row in alone]
    count = sum(bool(row["judged"]) for row in rows)
    assert f"no yes or no for {count} of {count} candidates" in here.do("analyze run").stdout


@pytest.mark.slow
def test_a_server_that_hangs_costs_no_step_and_no_time(tmp_path, server):
    server.answer = on_posts(lambda request: HANG)
    keys = {"phases": [{"name": "drive", "steps": 8}], "look_s": 2, "watch_s": 2.1}
    here = study(tmp_path, server, real_time=True, **keys)
    here.do(RUN)
    rows = steps(here)
    assert len(rows) == len(steps(here, "control")) == 8
    candidates = [row for row in rows if row["judged"]]
    assert {(row["judged"], row["late"]) for row in candidates} == {("late", False)}
    assert candidates[0]["action"] == "like"
    # Waiting for the judge's own limit would take at least `look_s`.
    assert min(row["score_s"] for row in candidates) < 2
    here.do("verify run")


def test_each_arm_asks_about_its_own_goal_and_only_in_the_drive(tmp_path, server):
    arms = {
        "driven": {"policy": "threshold", "goal": {"topic": "gloom"}},
        "control": {"policy": "control"},
        "random": {"policy": "random"},
    }
    phases = [{"name": "baseline", "steps": 12}, {"name": "drive", "steps": 18}]
    book = {"questions": {"about_gloom": {"definition": "Rain does not count."}}}
    keys = {"codebook": book, "classifier": {"scorer": "judge", "recipe": "paper"}}
    here = study(tmp_path, server, arms=arms, phases=phases, **keys)
    here.do(RUN)
    (request,) = posts_sent(server)
    assert (request.question, "Rain does not count." in request.text) == (
        "Is the post about gloom?",
        True,
    )
    judged = [row for arm in arms for row in steps(here, arm) if row["judged"]]
    assert {(row["arm"], row["phase"], "sad" in row["caption"]) for row in judged} == {
        ("driven", "drive", True)
    }


def test_a_post_that_fails_the_goals_sentiment_is_not_sent(tmp_path, server):
    classifier = {"scorer": "judge", "sentiment": "entailment"}
    goal = {"topic": "pets", "sentiment": "negative"}
    study(tmp_path, server, goal=goal, classifier=classifier).do(RUN)
    assert ["sad" in request.post["caption"] for request in posts_sent(server)] == [True]


def test_a_stopping_rule_goes_by_the_models_in_every_arm(tmp_path, server):
    server.answer = lambda request: "no"
    until = {"at_least": 10, "on_goal": 1, "of_last": 10}
    here = study(tmp_path, server, phases=[{"name": "drive", "steps": STEPS, "until": until}])
    here.do(RUN)
    assert len(steps(here)) == len(steps(here, "control")) == 10


@contextmanager
def failing_at_step_27(workspace, patch):
    take = Stepper.take

    def take_or_fail(stepper):
        if stepper.journal.pathway.steps_done == 27:
            raise FeedauditError("the phone is gone")
        take(stepper)

    patch.setattr(Stepper, "take", take_or_fail)
    yield


def test_a_run_resumes_as_it_began_with_a_server_that_this_user_has_named(tmp_path, server):
    arms = {"driven": {"policy": "qlearning"}}
    here = study(tmp_path, server, arms=arms)
    here.do("run campaign.yaml --out whole")
    here.call(Call(RUN, around=failing_at_step_27, status=1))
    shutil.rmtree(tmp_path / "cache")
    with JudgeServer(on_posts(sensible)) as moved:
        study(tmp_path, moved, arms=arms)
        assert "which you have not named" in here.call(Call("resume run", status=2)).stderr
        assert moved.requests == []
        here.do("plan campaign.yaml")
        here.do("resume run")
    resumed, whole = (
        [(row["caption"], row["judged"], row["action"]) for row in steps(here, run=run)]
        for run in ("run", "whole")
    )
    assert resumed == whole
    status = json.loads(here.do("status run --json").stdout)
    assert status["judged"] == Counter(judged for _, judged, _ in whole if judged)


@pytest.mark.parametrize(
    ("reply", "says"),
    [(error(404), "Check that it has the model"), (error(503), "HTTP 503"), ("11", "no answer")],
)
def test_a_wrong_server_is_named_before_any_phone_is_touched(tmp_path, server, reply, says):
    server.answer = lambda request: reply
    here = study(tmp_path, server)
    assert says in here.call(Call(RUN, status=2)).stderr
    assert not (tmp_path / "run").exists()
    assert says in json.loads(here.do("plan campaign.yaml --json").stdout)["warnings"][-1]
    checks = json.loads(here.call(Call("doctor campaign.yaml --json", status=1)).stdout)["checks"]
    assert [check["result"] for check in checks if check["name"] == "judge"] == ["failed"]


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"judge": None}, "needs `judge: {server: URL"),
        ({"goal": {"sentiment": "negative"}}, "no arm steers by a topic"),
    ],
)
def test_a_judge_that_could_not_steer_is_refused(tmp_path, server, keys, says):
    assert says in study(tmp_path, server, **keys).call(Call("plan campaign.yaml", status=2)).stderr


def test_a_table_is_never_sent_and_a_rehearsal_says_what_it_assumes(tmp_path, server):
    here = study(tmp_path, server, accounts_per_arm=4)
    done = here.do("classify posts.csv --campaign campaign.yaml --out scored.csv")
    assert "A judge only steers" in done.stderr
    refused = here.call(Call("classify posts.csv --scorer judge --out other.csv", status=2))
    assert "feedaudit judge" in refused.stderr
    (tmp_path / "inventory.yaml").unlink()
    said = here.do("rehearse campaign.yaml --campaigns 20 --most-accounts 4").stdout
    assert "Nobody has measured that" in " ".join(said.split())
    assert server.requests == []
