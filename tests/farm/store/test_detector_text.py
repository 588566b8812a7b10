"""What real posts taught a detector can leave a manifest, and the study stays the same one."""

import json

import pytest

import feedaudit
from classifiers import ModelError
from farm.audit.scoring.models import recipe_of
from farm.config.classifier import read_detector
from farm.config.inventory import Inventory
from farm.config.plan import make_plan
from farm.fleet.preflight.preparation import new_manifest
from farm.fleet.run.start import check_unchanged
from farm.store.manifest import read_manifest, write_manifest
from tests import studies
from tests.releases import copy_of, stored

FILE = "14b76e8/detectors/pets.json"


@pytest.fixture(params=["new", "detector", "detector-unfinished"])
def manifest(request):
    if request.param != "new":
        return read_manifest(stored(f"14b76e8/runs/{request.param}"))
    campaign = studies.campaign(classifier={"detector": read_detector(stored(FILE))})
    inventory = Inventory(labs=[{"name": "lab", "virtual": {"phones": 12}}])
    return new_manifest(campaign, inventory, make_plan(campaign, inventory, source=""), {})


def stored_again(manifest, folder):
    write_manifest(folder, manifest)
    return read_manifest(folder), (folder / "manifest.json").read_text()


def test_erased_words_and_all_keys_go_and_the_digests_hold(manifest, tmp_path):
    whole = manifest.campaign.classifier.detector
    left = manifest
    for word in ("rabbit", "quiet"):
        assert word in whole.words
        detector = left.campaign.classifier.detector.without({word})
        left, text = stored_again(left.with_detector(detector), tmp_path)
    assert not any(f'"{gone}"' in text for gone in ("rabbit", "quiet"))
    assert not any(key in text for key in whole.heads["text"].held_out)
    assert list(left.changed_declaration()) == []
    assert (left.digest, left.full_digest) == (manifest.digest, manifest.full_digest)
    assert left.scoring_hash == manifest.scoring_hash
    head, before = recipe_of(left).detector.heads["text"], whole.heads["text"]
    post = {"similarity": before.weights["similarity"]}, "a cat with him"
    assert head.log_odds(*post) == before.log_odds(*post)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("edit", ["campaign", "detector"])
def test_an_edit_still_shows(manifest, tmp_path, when, edit):
    def edited(manifest):
        campaign = manifest.campaign
        if edit == "campaign":
            campaign = campaign.model_copy(update={"watch_s": 31})
        else:
            other = read_detector(stored(FILE)).model_copy(update={"other_labels": 9})
            classifier = campaign.classifier.model_copy(update={"detector": other})
            campaign = campaign.model_copy(update={"classifier": classifier})
        return manifest.model_copy(update={"campaign": campaign})

    manifest = edited(manifest) if when == "before" else manifest
    manifest = manifest.with_detector(manifest.campaign.classifier.detector.without({"cat"}))
    manifest = edited(manifest) if when == "after" else manifest
    assert list(stored_again(manifest, tmp_path)[0].changed_declaration())


def test_a_run_resumes_beside_the_whole_detector_file(tmp_path):
    manifest = read_manifest(stored("14b76e8/runs/detector-unfinished"))
    manifest.campaign_file = stored("14b76e8/campaigns/detector/campaign.yaml")
    left = manifest.with_detector(manifest.campaign.classifier.detector.without({"rabbit"}))
    resumed = check_unchanged(tmp_path, left, as_planned=False)
    assert "rabbit" not in resumed.campaign.classifier.detector.words


def test_an_export_holds_nothing_that_was_taught_and_scores_nothing_with_the_rest(tmp_path):
    run, out = copy_of("14b76e8/runs/detector", tmp_path / "run"), tmp_path / "out"
    feedaudit.export(run, out=out)
    head, text = read_detector(stored(FILE)).heads["text"], (out / "manifest.json").read_text()
    taught = ['"rabbit"', *head.held_out, json.dumps(head.weights["similarity"][0])]
    assert not any(part in text for part in taught)
    assert studies.found(out)["integrity"] == "verified"
    with pytest.raises(ModelError, match="--detector"):
        recipe_of(read_manifest(out)).detector.check({})
