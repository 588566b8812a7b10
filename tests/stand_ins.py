"""Stand-ins for the models and for Ray, with which any command runs in this process."""

import hashlib
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace

import numpy as np

from classifiers.cache import Cache
from classifiers.checkpoints import Checkpoint
from classifiers.judge.steering import SteeringJudge
from classifiers.local import LocalPool
from classifiers.service import TEXT
from farm.device.phones.capture import VirtualRecorder
from farm.device.session.session import Session
from farm.fleet.run.parking import Rescue
from tests.bench import PhonesClock

# Stand-ins for the models. The service in front of them and its cache are real.


def _embedding(text):
    noise = np.frombuffer(hashlib.sha256(text.encode()).digest()[:7], np.int8) / 500
    vector = np.array([1 if "dog" in text or text == "pets" else -1, *noise])
    return vector / np.linalg.norm(vector)


def _answer(question):
    role, text, hypothesis = question
    if role == "sentiment":
        return [0.0, 0.0, 0.0]
    if role == "retrieval":
        return [0.0]
    if role not in ("similarity", "picture"):
        return [8.0 if ("dog" if "pets" in hypothesis else "sad") in text else -8.0] * 2
    if text and hypothesis:
        return [float(_embedding(text) @ _embedding(hypothesis)) / 2]
    return _embedding(text or hypothesis).tolist()


def without_models(patch, folder, readings):
    def load_model(kind, *_):
        read = _answer if kind == TEXT else lambda media: readings.get(kind, "")
        return "cpu", lambda batch: list(map(read, batch))

    def fetch(name, *, revision=None, progress=None):
        return Checkpoint(name, revision or "0" * 40, folder)

    engine = SimpleNamespace(devices=lambda: ["cpu"], gpu_problem=lambda: None)
    patch.setitem(sys.modules, "classifiers.engine", engine)
    patch.setattr("classifiers.local.load_model", load_model)
    patch.setattr("farm.audit.scoring.models.fetch", fetch)


# Stand-ins for Ray. The actors' own classes are real, and run in threads.


class _Actor:
    def __init__(self, options, instance):
        self.instance, self.threads = instance, ThreadPoolExecutor(options["max_concurrency"])

    def call(self, method, *arguments):
        return self.threads.submit(method, self.instance, *arguments)

    def kill(self):
        self.threads.shutdown()
        # Its locks end with it.
        vars(self.instance).clear()


class _Pool(LocalPool):
    idle_cards = ()

    def judge(self, *arguments):
        return self._submit(self.steering.ask(*arguments))

    def waiting(self):
        answer = Future()
        answer.set_result(0)
        return answer


def without_ray(patch):
    ray = ExitStack()

    def start_actor(name, options, kind, *arguments):
        actor = _Actor(options, kind(*arguments))
        ray.callback(actor.kill)
        return actor

    def rescue(stop, *others, **options):
        # The threads of a run's loop end with its process.
        ray.callback(stop.set)
        return Rescue(stop, *others, **options)

    def pool(spec):
        load = spec.scorer and partial(spec.scorer.load, ending=ray)
        local = ray.enter_context(_Pool(spec.checkpoints, spec.recipe, spec.cache_folder, load))
        if spec.judge:
            cache = ray.enter_context(closing(Cache(spec.cache_folder)))
            judge = SteeringJudge(spec.judge, cache, spec.judge_key)
            local.steering = ray.enter_context(closing(judge))
        return local

    patch.setattr("farm.fleet.run.start.embedded_ray", lambda phones: ray)
    patch.setattr("farm.fleet.actors.pool.Pool", pool)
    patch.setattr("farm.fleet.actors.phones.start_actor", start_actor)
    patch.setattr("farm.fleet.actors.collector.start_actor", start_actor)
    patch.setattr("farm.fleet.actors.collector._NICENESS", 0)
    patch.setattr("farm.fleet.run.loop.Rescue", rescue)
    patch.setattr("farm.fleet.run.loop.own_ray_processes", list)
    # A cluster's node is Ray itself, so these commands go only as far as its start.
    patch.setattr("farm.fleet.cluster.control.supervise", lambda record, say: None)
    patch.setattr("farm.fleet.cluster.control._check_address", lambda record, free: None)


class _Hurried:
    """The module `time`, in which only sleep takes time, and is over at once."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def in_virtual_time(patch, lab):
    """A trial on this lab follows its phones' clocks and hears them without scrcpy.

    It tries only the senses of its campaign.
    """

    def session(campaign, assignment, site, **parts):
        phone = lab.adb_address, assignment.serial
        parts |= {"clock": PhonesClock(*phone), "recorder": VirtualRecorder(*phone)}
        return Session(campaign, assignment, site, **parts)

    patch.setattr("farm.fleet.trial.trial.Session", session)
    patch.setattr("farm.fleet.trial.trial.SENSES", {})
    patch.setattr("farm.fleet.preflight.phone_checks.Scrcpy", VirtualRecorder)
    for module in ("farm.fleet.trial.trial", "farm.fleet.preflight.doctor"):
        patch.setattr(f"{module}.check_scrcpy", lambda address: None)
    patch.setattr("farm.fleet.preflight.phone_checks.time", _Hurried())
