"""The pool's supervision, in real Ray, with a model that misbehaves on request."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from classifiers import ModelError
from classifiers.checkpoints import Checkpoint
from classifiers.judge.prompt import JudgeQuestion, ShownPost
from classifiers.judge.steering import JudgeSpec
from classifiers.recipe import Recipe
from classifiers.senses import SENSES, Post
from farm.base.errors import FeedauditError, SetAsideError
from farm.fleet.cluster.start import embedded_ray
from tests.chaos import eventually
from tests.judge_server import HANG, MODEL, JudgeServer

pytestmark = pytest.mark.heavy

WAIT_S = 240


@pytest.fixture(scope="module", autouse=True)
def _ray():
    with embedded_ray():
        yield


def make_pool(folder, **limits):
    """Its model notes each text and process in `folder`, and obeys files put there."""
    from farm.fleet.actors.pool import Pool
    from farm.fleet.actors.workers import PoolSpec

    def load(kind, checkpoints, threads):
        if (folder / "unloadable").exists():
            raise ModelError("model 'fake' cannot be loaded: its file is gone")
        (folder / "worker").write_text(str(os.getpid()))

        def answer(batch):
            texts = [item.decode("latin-1") if type(item) is bytes else item.text for item in batch]
            with (folder / "asked").open("a") as log:
                log.writelines(f"{os.getpid()} {text[:40]!a}\n" for text in texts)
            while "slow" in str(texts) and (folder / "hold").exists():
                time.sleep(0.02)
            if "deadly" in str(texts):
                os._exit(1)
            if "greedy" in str(texts) and len(asked(folder, "greedy")) <= 3:
                raise RuntimeError("CUDA error: out of memory")
            if "awkward" in str(texts) or (folder / "broken").exists():
                raise IndexError("index out of range")
            return [[1.0, 1.0]] * len(batch) if "text" in checkpoints else texts

        return "cpu", answer

    roles = ("text", "speech", "picture") if "most_media_bytes" in limits else ("text",)
    senses = [SENSES[role] for role in roles[1:]]
    checkpoints = {role: Checkpoint("fake", "1", folder) for role in roles}
    recipe = Recipe.paper(None)
    return Pool(PoolSpec(checkpoints, recipe, folder / "cache", senses, load=load, **limits))


def asked(folder, word):
    """The processes that were asked about `word`, once for each time."""
    lines = (folder / "asked").read_text().splitlines()
    return [int(line.split()[0]) for line in lines if word in line]


def score(pool, text):
    return pool.score(Post(text), urgent=True).result(WAIT_S).sentiment


@pytest.fixture(scope="module")
def shared(_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    return make_pool(folder, most_requests=8, most_media_bytes=10), folder


def test_an_item_that_raises_is_set_aside_and_its_batch_is_scored(shared):
    pool, folder = shared
    calls = [pool.score(Post(text), urgent=True) for text in ("one", "awkward", "two", "three")]
    with pytest.raises(SetAsideError, match=r"'fake' keeps failing.*IndexError: index out of"):
        calls.pop(1).result(WAIT_S)
    assert all(call.result(WAIT_S).sentiment > 0.5 for call in calls)
    assert len(asked(folder, "awkward")) >= 2
    with pytest.raises(SetAsideError):
        pool.read("speech", b"awkward").result(WAIT_S)


def test_a_clip_outlasts_a_card_that_is_full_for_a_while(shared):
    assert shared[0].read("speech", b"greedy").result(WAIT_S) == "greedy"


def test_a_later_run_tries_an_item_that_was_set_aside(shared):
    pool, folder = shared
    with pytest.raises(SetAsideError):
        score(pool, "awkward twice")
    tries = len(asked(folder, "awkward twice"))
    with pytest.raises(SetAsideError):
        score(later := make_pool(folder, run=folder / "later"), "awkward twice")
    later.dispatcher.kill()
    assert len(asked(folder, "awkward twice")) > tries
    assert score(pool, "harmless afterwards")


def test_the_queue_is_counted_and_bounded(shared):
    pool, folder = shared
    (folder / "hold").touch()
    clips = [pool.read("speech", b"slow clip")]
    eventually(lambda: asked(folder, "slow clip"))
    clips.append(pool.read("speech", b"next clip"))
    texts = [pool.score(Post(f"slow queue {'x' * n}"), urgent=False) for n in range(7)]
    eventually(lambda: pool.waiting().result(WAIT_S) == 8)
    with pytest.raises(FeedauditError, match="pool is full"):
        score(pool, "one too many")
    assert not any(call.done() for call in clips + texts)
    (folder / "hold").unlink()
    assert [clip.result(WAIT_S) for clip in clips] == ["slow clip", "next clip"]
    assert all(text.result(WAIT_S).sentiment for text in texts)
    assert pool.waiting().result(WAIT_S) == 0


def test_a_slow_frame_holds_up_no_caption_and_a_bad_one_fails_alone(shared):
    pool, folder = shared
    (folder / "hold").touch()
    frame = pool.read("picture", b"slow frame")
    eventually(lambda: asked(folder, "slow frame"))
    assert score(pool, "meanwhile") and not frame.done()
    (folder / "hold").unlink()
    with pytest.raises(SetAsideError):
        pool.read("picture", b"awkward frame").result(WAIT_S)
    assert frame.result(WAIT_S) == "slow frame"


def test_an_item_in_flight_at_two_kills_is_answered(shared):
    pool, folder = shared
    (folder / "hold").touch()
    call = pool.score(Post("slow but innocent"), urgent=True)
    for kills in range(2):
        eventually(lambda kills=kills: len(asked(folder, "innocent")) > kills)
        os.kill(asked(folder, "innocent")[-1], signal.SIGKILL)
    (folder / "hold").unlink()
    assert call.result(WAIT_S).sentiment > 0.5


def test_a_deadly_item_is_set_aside_and_a_new_dispatcher_answers_and_remembers(shared):
    pool, folder = shared
    with pytest.raises(SetAsideError, match="crashed"):
        score(pool, "deadly")
    deaths = len(asked(folder, "deadly"))
    (folder / "hold").touch()
    call = pool.score(Post("slow survivor"), urgent=True)
    eventually(lambda: asked(folder, "survivor"))
    pid = pool.dispatcher.handle.__ray_call__.remote(lambda _: os.getpid()).future().result()
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not psutil.pid_exists(pid))
    (folder / "hold").unlink()
    assert call.result(WAIT_S).sentiment > 0.5
    with pytest.raises(SetAsideError):
        score(pool, "deadly")
    assert len(asked(folder, "deadly")) == deaths


def test_a_handle_brings_nothing_heavy_into_an_actor(shared):
    import ray

    @ray.remote(num_cpus=0)
    class Holder:
        def use(self, handle):
            handle.score(Post("light"), urgent=True).result()
            return {"av", "openai", "pyarrow", "torch", "wordninja", "py3langid"} & set(sys.modules)

    assert Holder.remote().use.remote(shared[0]).future().result(WAIT_S) == set()


def test_a_run_of_failures_is_the_models_fault(shared):
    pool, folder = shared
    assert score(pool, "all is well so far")
    notes = set(folder.glob("cache/set-aside/*"))
    for word in ("ant", "bee", "cat", "dog"):
        with pytest.raises(SetAsideError):
            score(pool, f"awkward {word}")
    with pytest.raises(FeedauditError, match="5 items in a row") as caught:
        score(pool, "awkward eel")
    assert not isinstance(caught.value, SetAsideError)
    assert set(folder.glob("cache/set-aside/*")) == notes


def test_a_model_that_breaks_ends_in_an_error_with_nothing_set_aside(tmp_path):
    pool = make_pool(tmp_path)
    (tmp_path / "broken").touch()
    with pytest.raises(FeedauditError, match="text model fails on everything: IndexError") as info:
        score(pool, "anything")
    assert "in answer" in Path(str(info.value).split("traceback is in ")[1][:-1]).read_text()
    assert not (tmp_path / "cache" / "set-aside").exists()


def test_phones_that_meet_one_post_share_one_request_to_the_judge(tmp_path):
    with JudgeServer(
        lambda request: HANG if "hang" in request.post["caption"] else "yes"
    ) as server:
        spec = JudgeSpec(
            server.url, MODEL, {"pets": JudgeQuestion("Is it about pets?")}, within_s=5
        )
        pool = make_pool(tmp_path, judge=spec, judge_key="the-drivers-key")
        captions = ("hang", "dog", "hang", "dog")
        calls = [pool.judge("pets", ShownPost({"caption": text}), [text]) for text in captions]
        assert [call.result(WAIT_S) for call in calls] == ["late", "yes", "late", "yes"]
    assert [r.headers["authorization"] for r in server.requests] == ["Bearer the-drivers-key"] * 2


def test_a_model_that_cannot_load_is_a_plain_error(tmp_path):
    (tmp_path / "unloadable").touch()
    with pytest.raises(ModelError) as raised:
        make_pool(tmp_path)
    assert str(raised.value) == "model 'fake' cannot be loaded: its file is gone"


def test_embedded_ray_is_every_labs_host_and_workers_see_its_folders():
    import ray

    from farm.base.host import state_folder
    from farm.fleet.actors.calls import on_host, placed_on

    assert on_host("north", os.getpid) == os.getpid()
    task = ray.remote(num_cpus=0, **placed_on("north"))(lambda: (state_folder(), Path.home()))
    state, home = task.remote().future().result(WAIT_S)
    assert state == state_folder()
    assert (home / "ray_bootstrap_config.yaml").exists()


def test_starting_and_keeping_can_be_imported_without_ray():
    code = "import sys, farm.fleet.cluster.start, farm.fleet.cluster.kept_runs; "
    code += "sys.exit('ray' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_fault_in_an_actor_brings_its_traceback_to_the_log(tmp_path):
    from farm.base import error_log
    from farm.fleet.actors.calls import start_actor
    from farm.fleet.actors.collector import RemoteCollector
    from farm.store.folder import RunFolder

    class Unstartable:
        def __init__(self):
            raise KeyError("in the constructor")

        def answer(self): ...

    def faulty(collector):
        return 1 / 0

    calls = [
        RemoteCollector(RunFolder(tmp_path), ["s0001"]).call(faulty),
        (actor := start_actor("an actor", {}, Unstartable)).call(Unstartable.answer),
    ]
    error_log.log_to(tmp_path)
    lines = [error_log.explain(call.exception(WAIT_S)) for call in calls]
    error_log.log_to(None)
    actor.kill()
    log = tmp_path / "errors.log"
    assert all(line.endswith(f"Its traceback is in {log}.") and "\n" not in line for line in lines)
    assert "in faulty" in log.read_text()
    assert "KeyError: 'in the constructor'" in log.read_text()


def test_every_worker_gets_the_precision_that_the_pool_chose(tmp_path, monkeypatch):
    from farm.fleet.actors.pool import Pool
    from farm.fleet.actors.workers import PoolSpec

    def load(kind, checkpoints, threads):
        odds = 9.0 if checkpoints["text"].precision == "bfloat16" else -9.0
        return "cpu", lambda batch: [[odds, odds]] * len(batch)

    # Only this process sees such a processor.
    monkeypatch.setattr("classifiers.precision.has_bfloat16", lambda: True)
    recipe = Recipe.paper(None).model_copy(update={"precision": "auto"})
    models = {"text": Checkpoint("fake", "1", tmp_path)}
    pool = Pool(PoolSpec(models, recipe, tmp_path / "cache", load=load))
    assert pool.recipe.precision == "bfloat16" and score(pool, "a walk") > 0.99
