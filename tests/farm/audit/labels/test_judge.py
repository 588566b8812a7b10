"""`judge`, against a stand-in for the server."""

import io
import json
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from types import SimpleNamespace

import pytest
import yaml
from PIL import Image

import feedaudit
from classifiers.judge.client import KEY_VARIABLE
from farm.audit.labels.store import read_answers, read_roster, stored_labels
from farm.config.judge import note_named
from farm.store.folder import PICTURE, RunFolder
from farm.store.manifest import read_manifest
from tests.chaos import eventually
from tests.command import ROOT
from tests.every_command import Call, Workspace
from tests.judge_server import HANG, MODEL, JudgeServer, completion, error
from tests.labelled_run import as_json, command, is_pet, make_run, read_sheet
from tests.releases import copy_of

TOTAL = 30


def truthfully(request):
    return " Yes." if is_pet(request.post.get("caption", "")) else " No."


@pytest.fixture
def server():
    with JudgeServer(truthfully) as server:
        yield server


@pytest.fixture
def run(tmp_path):
    make_run(tmp_path / "run", accounts=2, analysis={"labels": TOTAL})
    return tmp_path / "run"


def words(run, server, *options):
    return ["judge", run, "--server", server.url, "--model", MODEL, *options]


def asked(server):
    """How often each caption was sent. The client's own trials hold no post."""
    posts = (r.post for r in server.requests if r.question != "Is this a test?")
    return Counter(post.get("caption") for post in posts)


def log_of(run):
    return [json.loads(line) for line in (run / "labels/judge.jsonl").read_text().splitlines()]


def answers_of(run):
    """The stored answers, by the caption that each is about."""
    captions = {
        record["item"]: json.loads(record["prompt"].split("\n")[0][6:]).get("caption")
        for record in log_of(run)
        if record["type"] == "reply"
    }
    return {captions[label.item]: label.answer for label in stored_labels(run)}


def test_it_answers_the_posts_that_label_would_draw(run, server, tmp_path):
    make_run(twin := tmp_path / "twin", accounts=2, analysis={"labels": TOTAL})
    command("label", twin, "--out", tmp_path / "sheet.csv")
    rows = read_sheet(tmp_path / "sheet.csv")

    printed = command(*words(run, server, "--parallel", 1))

    assert list(asked(server).items()) == [(row["caption"], 1) for row in rows]
    labels = stored_labels(run)
    truth = {row["item"]: "yes" if is_pet(row["caption"]) else "no" for row in rows}
    assert {label.item: label.answer for label in labels} == truth
    assert {(x.source, x.modality, x.labeller) for x in labels} == {("model", "both", 1)}
    assert [one.name for one in read_roster(run).from_sheets] == [MODEL]
    start, question, reply, *_ = log_of(run)
    assert (start["format"], start["model"], reply["text"][0]) == (1, MODEL, " ")
    assert f"{question['system']}\n\n{reply['prompt']}" == server.requests[0].text
    assert f"answered {TOTAL} of {TOTAL}" in printed and "model-labelled" in printed
    assert f"Next: feedaudit label {run} --out sheet.xlsx\n" in printed
    assert not re.search("driven|control", printed)


def test_the_estimate_sends_and_stores_nothing_and_is_near(run, server):
    before = sorted(run.rglob("*"))
    estimate = as_json(*words(run, server, "--estimate"))["estimate"]
    assert not server.requests and sorted(run.rglob("*")) == before
    done = feedaudit.judge(run, server=server.url, model=MODEL).to_dict()
    assert estimate["requests"] == len(server.requests) == TOTAL
    assert estimate["tokens"] == pytest.approx(done["tokens"], rel=0.2)


def test_more_posts_or_all_are_asked_once_each(run, server):
    assert as_json(*words(run, server))["answered"] == TOTAL
    assert as_json(*words(run, server, "--total", 50))["replies"] == 20
    steps = feedaudit.steps(run).to_pylist()
    posts = {step["caption"] for step in steps if step["kind"] == "video"}
    assert as_json(*words(run, server, "--all"))["answered"] == len(posts)
    assert asked(server) == Counter(posts)


def test_what_is_no_answer_gets_no_label_and_is_not_asked_again(run, server):
    replies = ["No, I am sorry, I cannot help", completion("No", "length"), "", "yes no", "Unsure"]
    server.answer = lambda _: [*replies, "no"][min(len(server.requests), 6) - 1]
    done = as_json(*words(run, server, "--parallel", 1))
    assert done["unanswered"] == {"refused": 1, "cut_off": 1, "empty": 1, "unclear": 1}
    assert Counter(x.answer for x in stored_labels(run)) == {"no": TOTAL - 5, "unsure": 1}
    assert "1: the model refused" in command(*words(run, server))
    assert len(server.requests) == TOTAL
    assert as_json(*words(run, server, "--max-tokens", 4000))["replies"] == 1


@pytest.mark.parametrize("failure", [error(429), error(500), HANG], ids=["429", "500", "hang"])
def test_a_failure_is_no_reply_and_is_asked_again(run, server, failure, monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0)

    def answer(request):
        return failure if request.post == server.requests[0].post else truthfully(request)

    server.answer = answer
    assert "1: the server gave no reply" in command(*words(run, server, "--timeout", 1), status=1)
    assert len(stored_labels(run)) == len(log_of(run)) - 2 == TOTAL - 1
    server.answer = truthfully
    done = as_json(*words(run, server))
    assert (done["replies"], done["answered"], done["unanswered"]) == (1, TOTAL, {})


def test_posts_that_always_fail_do_not_hold_up_the_others(run, server):
    server.answer = lambda request: error(500) if "dog" in request.post["caption"] else "no"
    command(*words(run, server, "--parallel", 1), status=1)
    assert len(asked(server)) == TOTAL
    assert answers_of(run).keys() == {text for text in asked(server) if "dog" not in text}


@pytest.mark.parametrize(
    ("fault", "said"),
    [("dead", "no connection"), ("path", "ends in /v1"), ("model", "has the model")],
)
def test_a_server_that_cannot_work_stops_it_and_nothing_is_stored(run, server, fault, said):
    server.answer = lambda _: error(404, "The model `stand-in` does not exist.")
    if fault == "dead":
        server.close()
    elif fault == "path":
        server.url = server.url.removesuffix("/v1")
    assert said in command(*words(run, server), status=1)
    assert len(server.requests) <= 4 and not (run / "labels").exists()


def test_a_server_that_breaks_down_leaves_the_answers_so_far(run, server):
    server.answer = lambda request: error(503) if len(server.requests) > 7 else "no"
    assert "HTTP 503" in command(*words(run, server, "--parallel", 1), status=1)
    assert len(stored_labels(run)) == 7 and len(asked(server)) == 8


def test_several_requests_are_under_way_at_once(run, server):
    together = threading.Barrier(5, timeout=60)
    server.answer = lambda _: "yes" if together.wait() else "no"
    assert as_json(*words(run, server, "--parallel", 5))["answered"] == TOTAL


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_it_goes_on_after_a_kill_and_asks_nothing_twice(run, server, how):
    server.answer = lambda request: HANG if len(server.requests) > 10 else truthfully(request)
    program = [sys.executable, "-c", "from farm.ui.cli import main; main()"]
    line = [*program, *map(str, words(run, server, "--parallel", 1))]
    with subprocess.Popen(line, cwd=ROOT, stderr=subprocess.PIPE, text=True) as first:
        try:
            eventually(lambda: len(server.requests) > 10, "ten replies", 120)
            assert "in use" in command(*words(run, server), status=2)
            assert "in use" in command("erase", run, "--creator", "maker1", "--yes", status=2)
        finally:
            first.send_signal(how)
        assert "Traceback" not in first.communicate(timeout=120)[1]
    assert len(stored_labels(run)) == (0 if how == signal.SIGKILL else 10)
    with (run / "labels/judge.jsonl").open("a") as log:
        log.write('{"n":12,"type":"rep')
    del server.requests[10:]
    server.answer = truthfully
    assert as_json(*words(run, server))["answered"] == TOTAL
    assert list(asked(server).values()) == [1] * TOTAL


def test_a_new_draw_reuses_replies_even_while_they_come(run, server, tmp_path):
    command("label", run, "--out", tmp_path / "first.csv")

    def answer(request):
        if len(server.requests) == 5:
            feedaudit.label(run, tmp_path / "second.csv", again=True)
        return truthfully(request)

    server.answer = answer
    assert "not asked yet" in command(*words(run, server, "--parallel", 1), status=1)
    command(*words(run, server))
    rows = read_sheet(tmp_path / "second.csv")
    truth = {row["item"]: "yes" if is_pet(row["caption"]) else "no" for row in rows}
    assert {label.item: label.answer for label in stored_labels(run)} == truth
    assert set(asked(server).values()) == {1}


def write_codebook(path, kinds):
    kind = {"asks": "Which pet?", "within": "on_topic", "choices": kinds}
    on_topic = {"definition": "A pet is tame.", "examples": {"yes": ["my cat by @ann.lee"]}}
    book = {"definitions": "Food is no pet.", "questions": {"on_topic": on_topic, "kind": kind}}
    path.write_text(yaml.safe_dump(book, sort_keys=False))
    return path


def test_it_follows_the_codebook_and_asks_again_only_what_changed(run, server, tmp_path):
    server.answer = lambda request: (
        "Dog" if request.question == "Which pet?" else truthfully(request)
    )
    book = write_codebook(tmp_path / "book.yaml", ["dog", "ferret"])
    assert as_json(*words(run, server, "--codebook", book))["estimate"]["more_requests"] == TOTAL
    assert all(times == 1 + is_pet(caption) for caption, times in asked(server).items())
    for told in ("A pet is tame.", "Food is no pet.", '"my cat by @…" -> yes'):
        assert told in server.requests[0].text
    pets = len(server.requests) - TOTAL
    assert 0 < pets == sum(label.answer == "dog" for label in stored_labels(run))

    server.answer = lambda _: "I cannot say"
    write_codebook(book, ["hound", "ferret"])
    done = as_json(*words(run, server, "--codebook", book))
    assert (done["replies"], done["unanswered"]) == (pets, {"refused": pets})
    labels = stored_labels(run)
    assert {(x.question, x.codebook) for x in labels} == {("on_topic", done["codebook"])}


def test_one_judge_counts_at_a_time(run, server):
    command(*words(run, server))
    first, server.answer = answers_of(run), lambda _: "unsure"
    printed = command(*words(run, server, "--model", "b"))
    assert f"labeller 1 ({MODEL}) are set aside" in printed
    assert f"The server's own name for the model: {MODEL}." in printed
    assert {(x.labeller, x.answer) for x in stored_labels(run)} == {(2, "unsure")}
    assert as_json(*words(run, server))["replies"] == 0
    assert answers_of(run) == first and len(read_answers(run).set_aside) == TOTAL


def naming(row):
    row["author"] = f"Zelda Quux{row['step'] % 7}"
    row["caption"] += f" #ZeldaQuux{row['step'] % 7} with @best.friend https://vm.tiktok.com/ZM1/"
    row["sound"] = f"original sound - {row['author']}"
    row["transcript"] = f"I am {row['author']}, write to zq@mail.example"
    row["screen_text"] = "follow @best.friend"
    row["item_id"] = f"7{len(row['caption']):09}{row['step']:09}"


def test_nothing_that_names_anyone_is_sent(tmp_path, server):
    make_run(run := tmp_path / "run", naming, accounts=2, analysis={"labels": TOTAL})
    command(*words(run, server))
    assert {tuple(r.post) for r in server.requests} == {("caption", "transcript", "screen_text")}
    sent = json.dumps([[request.body, request.headers] for request in server.requests]).lower()
    ours = [name for one in read_manifest(run).plan for name in (one.account, one.arm)]
    for name in ("zelda", "quux", "friend", "tiktok", "mail.", "70000", "0.9", *ours):
        assert name.lower() not in sent


def with_pictures(run):
    for step in feedaudit.steps(run).to_pylist():
        path = RunFolder(run).evidence(step["session_id"], step["step"], PICTURE)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20, 40), "green").save(path, comment=step["account"])


@pytest.mark.parametrize("how", ["sees", "rejects", "drops", "is sent none"])
def test_it_records_whether_the_model_saw_the_picture(run, server, how):
    with_pictures(run)
    if how == "rejects":
        server.answer = lambda r: error(400, "x is not a multimodal model") if r.picture else "no"
    elif how == "drops":
        server.answer = lambda request: completion("no", prompt_tokens=len(request.text))
    done = as_json(*words(run, server, *["--no-pictures"] * (how == "is sent none")))
    seen, unseen = TOTAL * (how == "sees"), TOTAL * (how in ("rejects", "drops"))
    assert (done["answered"], done["with_picture"], done["picture_unseen"]) == (TOTAL, seen, unseen)
    assert sum(record.get("picture", False) for record in log_of(run)) == seen
    assert bool(picture := server.requests[-1].picture) == (how in ("sees", "drops"))
    assert not picture or "comment" not in Image.open(io.BytesIO(picture)).info


def test_a_server_that_fails_on_any_picture_stops_it_before_any_post(run, server):
    with_pictures(run)
    server.answer = lambda request: error(500) if request.picture else "no"
    assert "Give --no-pictures" in command(*words(run, server), status=1)
    assert not asked(server)


def test_ctrl_c_ends_a_wait_whichever_thread_receives_it(run, server):
    server.answer = lambda _: signal.pthread_kill(threading.get_ident(), signal.SIGINT) or HANG
    assert "Interrupted" in command(*words(run, server, "--parallel", 1), status=1)
    assert len(server.requests) == 1


def test_a_server_that_is_slow_with_pictures_gets_fewer_at_once(run, server, monkeypatch):
    with_pictures(run)
    clock = SimpleNamespace(monotonic=lambda: 20 * len(server.requests))
    monkeypatch.setattr("farm.ui.api.judging.time", clock)
    assert "took 40 s, so the server gets only 1 request" in command(*words(run, server))


@pytest.mark.slow
def test_a_whole_screenshot_is_sent_without_the_creators_name(tmp_path, server):
    workspace = Workspace.make(tmp_path, campaign={"keep_pictures": False})
    crop = read_manifest(tmp_path / "north").campaign.profile().picture
    for path in (tmp_path / "north/evidence").rglob("*.jpg"):
        with Image.open(path) as shown:
            marked = Image.new("RGB", shown.size, "red")
        area = crop.box(*marked.size)
        video = Image.linear_gradient("L").resize((area[2] - area[0], area[3] - area[1]))
        marked.paste(video, area)
        marked.save(path)
    workspace.call(Call(" ".join(words("north", server))))
    pictures = [Image.open(io.BytesIO(request.picture)) for request in server.requests[2:]]
    assert pictures
    for picture in pictures:
        inside = picture.crop((8, 8, picture.width - 8, picture.height - 8))
        assert max(red - green for _, (red, green, _) in inside.getcolors(2**24)) < 50


def test_posts_go_only_to_a_server_that_this_user_named(tmp_path, server):
    judge = {"server": server.url, "model": MODEL}
    make_run(run := tmp_path / "run", accounts=2, analysis={"labels": TOTAL}, judge=judge)
    assert "--server is needed" in command("judge", run, status=2)
    assert "hunter2" not in command("judge", run, "--server", "http://a:hunter2@b/v1", status=2)
    assert not server.requests
    note_named(server.url)
    assert as_json("judge", run)["answered"] == TOTAL


def test_no_export_holds_the_address_the_key_or_a_reply(tmp_path, server, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "sk-hunter2")
    server.answer = lambda request: f"<think>zqx {request.headers['authorization']}</think>no"
    judge = {"server": server.url, "model": MODEL}
    make_run(run := tmp_path / "run", accounts=2, analysis={"labels": TOTAL}, judge=judge)
    command(*words(run, server))
    assert "zqx Bearer $" in (text := (run / "labels/judge.jsonl").read_text())
    assert "hunter2" not in text
    command("export", run, "--out", export := tmp_path / "export", "--text")
    held = b"".join(path.read_bytes() for path in export.rglob("*") if path.is_file())
    assert b"127.0.0.1" not in held and b"zqx" not in held
    command("verify", export)
    assert as_json(*words(export, server, "--model", "b"))["answered"] == TOTAL
    assert [label.labeller for label in stored_labels(export)] == [2] * TOTAL


def test_an_erasure_reaches_prompts_and_replies(run, server, tmp_path):
    server.answer = lambda request: completion("no", reasoning=request.post["caption"][::-1])
    command(*words(run, server))
    caption = next(text for text in asked(server) if len(text) > 22)
    author = next(s["author"] for s in feedaudit.steps(run).to_pylist() if s["caption"] == caption)
    book = {"questions": {"on_topic": {"examples": {"no": [f"{caption} @friend", "a sunset"]}}}}
    (tmp_path / "book.yaml").write_text(yaml.safe_dump(book))
    command(*words(run, server, "--codebook", tmp_path / "book.yaml"))

    assert "labels/judge.jsonl" in as_json("erase", run, "--creator", author, "--yes")["edited"]

    text = (run / "labels/judge.jsonl").read_text()
    assert caption not in text and caption[::-1] not in text and "a sunset" in text
    assert len(stored_labels(run)) == TOTAL
    server.requests.clear()
    command(*words(run, server))
    assert not any(caption in request.text for request in server.requests)
    assert len(stored_labels(run)) == TOTAL


@pytest.mark.parametrize(("edit", "said"), [('"no"', "line 3: damaged"), (None, "newer")])
def test_a_damaged_or_newer_log_is_refused(run, server, edit, said):
    server.answer = lambda _: "no"
    command(*words(run, server))
    log = run / "labels/judge.jsonl"
    newer = '{"n":0,"type":"start","format":2}\n'
    log.write_text(log.read_text().replace(edit, '"yes"') if edit else newer)
    assert said in command(*words(run, server), status=2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["14b76e8/runs/north", "698c638/runs/north"])
def test_a_run_of_format_1_is_judged_and_stays_sound(tmp_path, server, name):
    copy_of(name, run := tmp_path / "old")
    assert as_json(*words(run, server))["answered"] == len(stored_labels(run)) > 0
    command("verify", run)


def test_an_import_is_judged(run, server, tmp_path):
    feedaudit.export(run, out=tmp_path / "table", text=True, format="csv")
    imported = tmp_path / "imported"
    feedaudit.import_(tmp_path / "table/steps.csv", out=imported, topic="pets", keep_scores=True)
    assert as_json(*words(imported, server, "--total", TOTAL))["answered"] == TOTAL
    assert all((answer == "yes") == is_pet(text) for text, answer in answers_of(imported).items())
