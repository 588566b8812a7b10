"""Two virtual phones on spare accounts, whose posts have a marker in every name and caption."""

import base64
import zipfile
from contextlib import ExitStack

import numpy as np
import yaml

from farm.config.profile import MARKERS, load_profile
from farm.device.phones.markers import ConfirmedMarkers
from farm.virtual import VirtualLab, read_catalogue
from tests.command import as_json
from tests.every_command import name_creators, write_posts
from tests.stand_ins import in_virtual_time, without_models

MARKER = "quokka"
EMBEDDING = base64.b64encode(np.ones(8, np.float16).tobytes()).decode()
SERIALS = {"SERIAL0ONE": "spare.one", "SERIAL0TWO": "spare.two"}
FIRST, SECOND = SERIALS


class Rack(ExitStack):
    def __init__(self, folder, patch, app="tiktok"):
        super().__init__()
        self.folder, self.app = folder, app
        write_posts(folder / "posts.csv", [f"my dog and the {MARKER} {n}" for n in range(40)])
        name_creators(patch, [f"{MARKER}.{letter * 4}" for letter in "abcdefghijklmnopqrst"])
        posts = read_catalogue(folder / "posts.csv")
        keys = {"world": "default", "seed": 1, "catalogue": posts, "app": app}
        VirtualLab.create(folder / "lab", serials=list(SERIALS), **keys)
        self.lab = self.enter_context(VirtualLab(folder / "lab"))
        for serial, handle in SERIALS.items():
            self.lab.by_hand(serial, "sign_in", handle)
            self.lab.by_hand(serial, "back")
        patch.setenv("FEEDAUDIT_ADB", self.lab.adb_address)
        patch.setenv("FEEDAUDIT_STATE", str(folder / "state"))
        (folder / "model").mkdir()
        without_models(patch, folder / "model", {"speech": "a dog", "picture": EMBEDDING})
        in_virtual_time(patch, self.lab)
        ConfirmedMarkers(folder / "state", load_profile(app)).confirm("1.0-virtual", "en", MARKERS)
        self.campaign()

    def campaign(self, **keys):
        arms = {"driven": {"policy": "qlearning"}, "control": {"policy": "control"}}
        usual = {"goal": {"topic": "pets"}, "accounts_per_arm": 1, "arms": arms, "app": self.app}
        usual |= {"keep_pictures": False}
        (self.folder / "campaign.yaml").write_text(yaml.safe_dump(usual | keys))

    def words(self, *serials):
        phones = [w for s in serials or [FIRST] for w in ("--serial", s, "--handle", SERIALS[s])]
        return ["trial", *phones, "--minutes", "0.01"]

    def trial(self, *options, serials=(), status=0):
        return as_json(*self.words(*serials), *options, cwd=self.folder, status=status)

    def bundled(self, name="trial.zip"):
        with zipfile.ZipFile(self.folder / name) as archive:
            return {name: archive.read(name).decode() for name in archive.namelist()}


def named(result, outcome):
    return {check["name"]: check for check in result["checks"] if check["result"] == outcome}
