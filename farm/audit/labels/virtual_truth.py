"""What a virtual lab itself knows of each post that it served, and labels from that."""

from pathlib import Path

from farm.audit.labels.changing import changing_labels
from farm.audit.labels.draw_sample import SampleRequest, draw_sheet
from farm.audit.labels.store import Label, Place, SheetLabeller, read_codebook
from farm.config.codebook import ON_TOPIC
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest
from farm.virtual import Impression, read_impressions


def read_ledgers(run: Path, manifest: Manifest) -> dict[str, list[Impression]]:
    """Each virtual account's impressions. The one at index n is that account's step n."""
    labs = manifest.labs
    folders = {lab.name: RunFolder(run).virtual_lab(i) for i, lab in enumerate(labs) if lab.virtual}
    return {
        assignment.account: read_impressions(folders[assignment.lab], assignment.device)
        for assignment in manifest.sessions
        if assignment.lab in folders
    }


def label_from_ledgers(run: Path) -> None:
    """Draw the posts to confirm in a run whose goal is a category, and answer by the catalogue."""
    with changing_labels(run) as stored:
        sample, _ = draw_sheet(run, stored.manifest, SampleRequest())
        ledgers, topic = read_ledgers(run, stored.manifest), stored.manifest.campaign.goal.topic
        answers = {
            drawn.code: "yes" if ledgers[account][drawn.step].category == topic else "no"
            for account, own in sample.accounts.items()
            for drawn in own.drawn
        }
        stored.set_sample(sample)
        stored.set_codebook(codebook := read_codebook(run, stored.manifest))
        version = codebook.version
        stored.roster.from_sheets = [SheetLabeller(number=1, name="the virtual lab")]
        stored.answers.labels = [
            Label.at(Place(code, "both", ON_TOPIC), 1, answer, "virtual_lab", version)
            for code, answer in answers.items()
        ]
