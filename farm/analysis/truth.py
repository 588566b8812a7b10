"""What the virtual labs of a run know to have happened."""

from pathlib import Path

from farm.data.folder import RunFolder
from farm.data.manifest import Manifest
from farm.virtual import Impression, read_impressions


def read_ledgers(run: Path, manifest: Manifest) -> dict[str, list[Impression]]:
    """Each virtual account's impressions. The one at index n is that account's step n."""
    labs = manifest.inventory.labs if manifest.inventory else []
    folders = {lab.name: RunFolder(run).virtual_lab(i) for i, lab in enumerate(labs) if lab.virtual}
    return {
        assignment.account: read_impressions(folders[assignment.lab], assignment.device)
        for assignment in manifest.sessions
        if assignment.lab in folders
    }
