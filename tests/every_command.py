"""A small workspace, and working calls of every command in it: all real but Ray and the models.

    workspace = Workspace.make(folder)
    for call in CALLS:
        done = workspace.copy(elsewhere).prepare(call).call(call)

A new command is called with the arguments that its parameters' names suggest. It needs an entry in
`VARIANTS` only if those do not work, or if an option makes it change other files.
"""

import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass, field, replace
from inspect import Parameter
from io import StringIO
from operator import methodcaller
from pathlib import Path
from typing import get_args

import pytest
import yaml

from farm.base.errors import FeedauditError
from farm.device.session.holds import Holds
from farm.ui.api import CLUSTER_COMMANDS, COMMANDS
from farm.ui.api.parameters import flag, parameters
from farm.virtual import VirtualLab, catalogue, read_catalogue
from farm.virtual.phone import VirtualPhone
from tests.command import in_this_process
from tests.farm.fleet.preflight.test_rack import Person
from tests.farm.ui.console.harness import Client
from tests.judge_server import MODEL, JudgeServer
from tests.labelled_run import read_sheet, save
from tests.releases import copy_of
from tests.stand_ins import in_virtual_time, without_models, without_ray

CAPTIONS = (
    *("my dog opens the fridge", "soup for a cold day", "the dog sleeps", "a long walk"),
    *("a dog in the snow", "fresh bread", "our dog is sad", "rain again"),
)
"""A caption with "dog" in it is on the topic, for the stand-in models and for the labeller."""

_ARMS = {"driven": {"policy": "qlearning"}, "control": {"policy": "control"}}


@dataclass(frozen=True)
class Call:
    """A command line, to be given in the workspace.

    `before` has command lines, or functions of the workspace, which prepare for it. `around` is a
    context manager of the workspace and the patches, and `visit` is given a console's address.
    """

    line: str
    before: Sequence[str | Callable] = ()
    around: Callable | None = None
    visit: Callable[[str], None] = lambda address: None
    status: int = 0
    name: str = ""

    @property
    def command(self):
        return re.match(r"(cluster )?\S+", self.line)[0]


@dataclass(frozen=True)
class Workspace:
    """A folder that holds a user's files, and the host's `state` and `cache` too.

    campaign.yaml, inventory.yaml, posts.csv   a study of four accounts in two virtual labs
    short/                                     a study of one account and one step
    run/, north/, south/                       the study's run with evidence, and its parts
    unfinished/                                the short study's run, stopped before its end
    sheet.csv, filled.csv, second.csv          the run's sheet, and two labellers' answers
    table.csv, dump.xml                        another tool's labelled steps, and a screen
    """

    path: Path
    creators: Sequence[str] = ()
    readings: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def make(
        cls,
        path,
        *,
        captions=CAPTIONS,
        creators=(),
        readings=None,
        campaign=None,
        lab=None,
        steps=10,
    ):
        """The `creators` take turns to make the posts. `readings` has what each sense reads in any
        post. `campaign` and `lab` are further keys of the campaign and of each lab."""
        workspace = cls(path, creators, readings or {})
        (path / "short").mkdir(parents=True)
        (path / "model").mkdir()
        for name in ("config.json", "model.safetensors"):
            (path / "model" / name).write_text("{}")
        write_posts(path / "posts.csv", captions)
        usual = {"evidence": True, "media": "link"}
        _write_study(path, ["north", "south"], steps, usual | (campaign or {}), lab or {})
        short = {key: value for key, value in (campaign or {}).items() if key != "senses"}
        one_arm = {"arms": {"driven": _ARMS["driven"]}}
        _write_study(path / "short", ["north"], 1, short | one_arm, lab or {})
        workspace.do("run campaign.yaml --out run")
        for part in ("north", "south"):
            workspace.do(f"run campaign.yaml --out {part} --lab {part}")
        workspace.call(Call(f"run {_SHORT} --out unfinished", around=_interrupted, status=1))
        workspace.do("label run --out sheet.csv --per-account 5")
        for name in ("filled.csv", "second.csv"):
            fill(path / "sheet.csv", path / name)
        _write_table(path / "table.csv", captions, creators or ["maker1", "maker2", "maker3"])
        shutil.copy(min((path / "run/evidence").rglob("*.xml")), path / "dump.xml")
        return workspace

    def copy(self, path):
        return replace(self, path=shutil.copytree(self.path, path))

    def prepare(self, call):
        for step in call.before:
            self.do(step) if isinstance(step, str) else step(self)
        return self

    def do(self, line):
        return self.call(Call(line))

    def call(self, call):
        """What the command printed. It must end as it usually does."""
        done = self.attempt(call)
        assert done.returncode == call.status, f"feedaudit {call.line}\n{done.stdout}{done.stderr}"
        return done

    def attempt(self, call):
        words = [self._name(word) for word in shlex.split(call.line)]
        with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
            patch.setenv("FEEDAUDIT_STATE", str(self.path / "state"))
            patch.setenv("FEEDAUDIT_CACHE", str(self.path / "cache"))
            patch.setenv("FEEDAUDIT_ADB", "127.0.0.1:0")
            patch.setattr("farm.ui.api.running._DEMO_FILES", self.path)
            patch.setattr(
                "farm.ui.api.running.wait_for_a_stop", lambda tell: call.visit(_address(tell))
            )
            without_models(patch, self.path / "model", self.readings)
            without_ray(patch)
            name_creators(patch, self.creators)
            if call.around:
                stack.enter_context(call.around(self, patch))
            return in_this_process(words, self.path)

    def _name(self, word):
        """CREATOR is whoever made the post with the first caption."""
        if word != "CREATOR":
            return word
        if self.creators:
            return self.creators[0]
        first = read_catalogue(self.path / "posts.csv")[0]
        return catalogue.handle(first).replace("creator", "Creator ")


def fill(sheet, filled):
    rows = read_sheet(sheet)
    return save(filled, [row | {"on_topic": _yes_or_no(row["caption"])} for row in rows])


def _yes_or_no(caption):
    return "yes" if "dog" in caption else "no"


def write_posts(path, captions):
    clip = next(post.media_file() for post in read_catalogue() if post.media)
    rows = [
        {
            "item_id": 7 * 10**18 + number,
            "caption": caption,
            "category": "pets" if "dog" in caption else "food",
            "media": clip,
        }
        for number, caption in enumerate(captions)
    ]
    save(path, rows)


def _write_study(folder, labs, steps, campaign_keys, lab_keys):
    campaign = {
        "name": "study",
        "seed": 3,
        "goal": {"topic": "pets"},
        "accounts_per_arm": len(labs),
        "phases": [{"name": "drive", "steps": steps}],
        "arms": _ARMS,
    }
    posts = "../posts.csv" if folder.name == "short" else "posts.csv"
    campaign |= campaign_keys
    virtual = {"phones": len(campaign["arms"]), "catalogue": posts}
    inventory = {"labs": [{"name": name, "virtual": dict(virtual)} | lab_keys for name in labs]}
    (folder / "campaign.yaml").write_text(yaml.safe_dump(campaign, sort_keys=False))
    (folder / "inventory.yaml").write_text(yaml.safe_dump(inventory))


def _write_table(path, captions, creators):
    rows = [
        {
            "account": f"{arm}{number}",
            "arm": arm,
            "step": step,
            "author": creators[step % len(creators)],
            "caption": caption,
            "topic": 0.9 if "dog" in caption else 0.1,
            "on_topic": _yes_or_no(caption),
        }
        for arm in ("driven", "control")
        for number in range(2)
        for step, caption in enumerate(captions)
    ]
    save(path, rows)


def _address(tell):
    with redirect_stdout(StringIO()) as printed:
        tell()
    return re.search(r"http\S+", printed.getvalue())[0]


def name_creators(patch, creators):
    usual = catalogue.handle

    def handle(post):
        ours = post.item_id.startswith("7000000000") and post.item_id[:19].isdecimal()
        return creators[int(post.item_id[10:19]) % len(creators)] if ours else usual(post)

    for name, module in list(sys.modules.items()) if creators else ():
        if name.startswith("farm.") and getattr(module, "handle", None) is usual:
            patch.setattr(module, "handle", handle)


# What some calls need around them.


@contextmanager
def _interrupted(workspace, patch):
    def press_ctrl_c(loop):
        raise KeyboardInterrupt

    patch.setattr("farm.fleet.run.loop.RunLoop._finish", press_ctrl_c)
    yield


@contextmanager
def _phone(workspace, patch):
    """One phone with its app open, and a person who does what `confirm` asks."""
    with tempfile.TemporaryDirectory() as name:
        folder, posts = Path(name), read_catalogue(workspace.path / "posts.csv")
        VirtualLab.create(folder, serials=["P1"], world="default", seed=1, catalogue=posts)
        with VirtualLab(folder) as lab:
            lab.by_hand("P1", "launch")
            patch.setenv("FEEDAUDIT_ADB", lab.adb_address)
            patch.setattr("farm.ui.api.phones._ask", Person(lab, "P1").do)
            yield lab


@contextmanager
def _spare_phone(workspace, patch):
    """One phone on a spare account, in an app whose feed has a new name."""
    with _phone(workspace, patch) as lab:
        lab.by_hand("P1", "sign_in", "spare")
        lab.condition("P1").renamed = {"For You": "Picks"}
        in_virtual_time(patch, lab)
        yield


@contextmanager
def _held(workspace, patch):
    """Each virtual phone's feed has a new name, and the run ends once a phone is held for that."""
    put_on_hold, dump = Holds._put_on_hold, VirtualPhone.dump

    def hold_and_end(holds, error):
        put_on_hold(holds, error)
        raise FeedauditError("held")

    patch.setattr(Holds, "_put_on_hold", hold_and_end)
    patch.setattr(VirtualPhone, "dump", lambda *a, **k: dump(*a, **k).replace("For You", "Picks"))
    yield


@contextmanager
def _judge(workspace, patch):
    """A server that quotes each post as it thinks, whichever address is named."""

    def answer(request):
        return f"<think>{request.post}</think>{_yes_or_no(request.post['caption'])}"

    with JudgeServer(answer) as server:
        patch.setattr("classifiers.judge.client.server_address", lambda _: server.url)
        yield


def _press(client, url, button, **fields):
    """Send the page's form that has such a button, as a browser would."""
    pressed = client.page(url).xpath(f"//button[{button}]")[0]
    form = next(pressed.iterancestors("form"))
    own = {pressed.get("name"): pressed.get("value")} if pressed.get("name") else {}
    client.submit(form.action or url, **dict(form.form_values()) | own | fields)


def _add_a_labeller(address):
    with Client(address) as operator:
        _press(operator, "/runs/run/labels", ".='Add a labeller'", every_post="on")


def _answer_an_item(address):
    with Client(address) as operator:
        link = operator.page("/runs/run/labels").xpath("//input[@readonly]/@value")[-1]
    with Client(link) as labeller:
        _press(labeller, labeller.item, "@value='yes'")


def _draw_the_sample(address):
    with Client(address) as operator:
        operator.submit("/runs/north/labels/sample", total=20)


def _edit_the_codebook(address):
    with Client(address) as operator:
        _press(operator, "/runs/north/labels/codebook", ".='Save'", definitions="A pet is tame.")


def _released(name, as_name="old"):
    return lambda workspace: copy_of(name, workspace.path / as_name)


def _without(*names):
    def remove(workspace):
        for name in names:
            (workspace.path / name).unlink()

    return remove


_SHORT = "short/campaign.yaml --inventory short/inventory.yaml"
_CONSOLE = "console run --port 0"
_LABELLER = Call(_CONSOLE, visit=_add_a_labeller)
_VALIDATE = "validate run filled.csv --no-probes"
_TEACH = "teach table.csv --topic pets --keep --out detector.json"
_CLASSIFY = "classify table.csv --topic pets --out scores.csv"
_PAUSE = "pause unfinished --phone VIRTUAL0001"
_REHEARSE = "rehearse campaign.yaml --campaigns 2 --most-accounts 2"
_ERASE = "erase run --creator CREATOR --yes"
_REBUILD = "verify north --rebuild"
_JUDGE = Call(
    f"judge north --server http://127.0.0.1:1/v1 --model {MODEL} --parallel 1", around=_judge
)
_BUNDLE = "bundle held --phone VIRTUAL0001"
_HOLD = methodcaller("call", Call(f"run {_SHORT} --out held", around=_held, status=1))
_TOKEN = "cluster start --address 127.0.0.1"

VARIANTS = {
    "init": Call("init new"),
    "screen": Call("screen dump.xml"),
    "screen a phone": Call("screen --save new.xml --draw new.png", around=_phone),
    "confirm": Call("confirm", around=_phone),
    "trial": Call(
        "trial short/campaign.yaml --handle spare --no-models", [], _spare_phone, status=1
    ),
    "bundle": Call(_BUNDLE, [_HOLD]),
    "replay": Call("replay bundle.zip", [_HOLD, _BUNDLE], status=1),
    "rehearse": Call(f"{_REHEARSE} --figure curves.svg"),
    "demo": Call("demo --out new"),
    "run": Call(f"run {_SHORT} --out new"),
    "resume": Call("resume unfinished"),
    "pause": Call(_PAUSE),
    "stop a phone": Call("stop unfinished --phone VIRTUAL0001", [_PAUSE]),
    "console": Call(_CONSOLE),
    "console with a new token": Call(f"{_CONSOLE} --new-token", [_CONSOLE]),
    "console draws a sample": Call("console north --port 0", visit=_draw_the_sample),
    "console edits the codebook": Call("console north --port 0", visit=_edit_the_codebook),
    "console adds a labeller": replace(_LABELLER, before=[_CONSOLE]),
    "console takes an answer": Call(
        _CONSOLE, [_VALIDATE, lambda workspace: workspace.call(_LABELLER)], visit=_answer_an_item
    ),
    "verify and rebuild": Call(_REBUILD),
    "verify and mend": Call(_REBUILD, [_REBUILD, _without("north/journals/s0001.jsonl")]),
    "verify a released run": Call("verify old --rebuild", [_released("698c638/runs/north")]),
    "merge onto a merge": Call("merge north south --out new", ["merge north --out new"]),
    "merge released runs": Call(
        "merge old older --out new",
        [_released("14b76e8/runs/north"), _released("14b76e8/runs/south", "older")],
    ),
    "freeze": Call("freeze old --out new.yaml", [_released("698c638/runs/pilot")]),
    "classify over its output": Call(_CLASSIFY, [_CLASSIFY.replace("pets", "food")]),
    "judge": _JUDGE,
    "export what a judge read": Call("export north --out new", [lambda w: w.call(_JUDGE)]),
    "label": Call("label north"),
    "label as CSV": Call("label north --out new.csv"),
    "label more": Call("label run --out new.csv --per-account 6", [_VALIDATE]),
    "label to confirm": Call("label run --out new.csv --total 400 --unlabelled", [_VALIDATE]),
    "label again": Call("label run --out new.xlsx --again", [_VALIDATE]),
    "label to teach": Call("label run --out new.csv --useful 3"),
    "label for two": Call("label north --labellers 2"),
    "validate": Call(_VALIDATE),
    "validate and set aside": Call("validate run --set-aside 1", [_VALIDATE]),
    "validate a second sheet": Call(
        "validate run second.csv --no-probes --out rates.json", [_VALIDATE]
    ),
    "validate a table": Call("validate table.csv --topic pets --no-probes --out rates.json"),
    "teach": Call(_TEACH),
    "teach over its output": Call("teach run --keep --out detector.json", [_VALIDATE, _TEACH]),
    "report with figures": Call("report run --out new.html --figures figures"),
    "report over its output": Call("report run --out new.html", ["report north --out new.html"]),
    "compare with a figure": Call("compare run north south --out new.html"),
    "export as CSV": Call("export run --out new --format csv", [_VALIDATE]),
    "erase": Call("erase run --creator CREATOR", status=2),
    "erase for good": Call(_ERASE, [_VALIDATE]),
    "cluster join": Call("cluster join 127.0.0.1 --address 127.0.0.1 --lab north", [_TOKEN]),
}
"""Further calls. One that has a command's name replaces the call that its signature suggests."""

_BY_NAME = {
    "run": "run",
    "path": "run",
    "a": "run",
    "b": "north",
    "runs": "north south",
    "paths": "table.csv",
    "campaign": "campaign.yaml",
    "account": "north-01",
    "creator": "CREATOR",
    "address": "127.0.0.1",
}


def _new_output(help):
    """A file of the first kind that the option's help names, or else a folder."""
    kind = re.search(r"\.([a-z]+)\b|\b(HTML) file", help.text)
    return f"new.{(kind[1] or kind[2]).lower()}" if kind else "new"


def suggested_call(function):
    """A parameter of an unknown name is left out, so the call fails and says which it lacks."""
    words = [function.__name__.rstrip("_").replace("cluster_", "cluster ")]
    for parameter in parameters(function):
        name = parameter.name
        if parameter.default is not Parameter.empty:
            continue
        if name == "out":
            words += ["--out", _new_output(get_args(parameter.annotation)[1])]
        elif name in _BY_NAME:
            words += [flag(name)] * (parameter.kind is Parameter.KEYWORD_ONLY) + [_BY_NAME[name]]
    return Call(" ".join(words))


def _calls():
    functions = [*(one for group in COMMANDS.values() for one in group), *CLUSTER_COMMANDS]
    suggested = {call.command: call for call in map(suggested_call, functions)}
    return [replace(call, name=name) for name, call in (suggested | VARIANTS).items()]


CALLS = _calls()
