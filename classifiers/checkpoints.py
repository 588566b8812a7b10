"""Finding a model's files: in a local folder, in the Hugging Face cache, or by download."""

import hashlib
import io
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from classifiers.errors import ModelError, loading
from classifiers.precision import Precision, settled

DownloadProgress = Callable[[int, int], None]
"""Called with the bytes fetched so far and the bytes in all."""

WHISPER_SIZES = (
    *(size + suffix for size in ("tiny", "base", "small", "medium") for suffix in ("", ".en")),
    *("large", "large-v2", "large-v3", "large-v3-turbo"),
)
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_SMALL_FILES = (".json", ".txt", ".model", ".codes")


@dataclass(frozen=True)
class Checkpoint:
    """A model on this machine. `revision` is its commit, or a local folder's digest.

    A scorer that is code or keywords has no weights, and its fingerprint as its revision.
    `precision` is the one to run it in, if not the device's usual one.
    """

    name: str
    revision: str
    folder: Path
    has_weights: bool = True
    precision: Precision | None = None

    @property
    def weights(self) -> Path:
        return next(self.folder / name for name in WEIGHTS if (self.folder / name).is_file())

    def identity(self, device: str) -> str:
        """For the cache. The results of each device and precision are kept apart."""
        precision = settled(self.precision, device)
        unusual = "" if precision == settled(None, device) else f" in {precision}"
        return f"{self.name}@{self.revision} on {device}{unusual}"


def speech_model_name(name: str) -> str:
    """Expand a Whisper size to its Hugging Face name; leave any other name as it is."""
    return f"openai/whisper-{name}" if name in WHISPER_SIZES else name


def fetch(
    name: str, *, revision: str | None = None, progress: DownloadProgress | None = None
) -> Checkpoint:
    """Return the model's files, downloading them only if they are not on this machine yet."""
    if Path(name).is_absolute():
        return _local(name, revision)
    folder = _cached(name, revision) or _download(name, revision, progress)
    return Checkpoint(name, folder.name, folder)


def _complete(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any((folder / w).is_file() for w in WEIGHTS)


def _local(name: str, revision: str | None) -> Checkpoint:
    folder = Path(name)
    if not _complete(folder):
        raise ModelError(
            f"model '{name}' cannot be loaded: it is not a folder with config.json and {WEIGHTS[0]}"
        )
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and (path.name in WEIGHTS or path.suffix in _SMALL_FILES):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    if revision not in (None, actual := f"sha256:{digest.hexdigest()}"):
        raise ModelError(f"model '{name}' has changed since the run began; put it back")
    return Checkpoint(name, actual, folder)


def _cached(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with loading(name):
        config = try_to_load_from_cache(name, "config.json", revision=revision)
    if isinstance(config, str) and _complete(Path(config).parent):
        return Path(config).parent
    return None


def _download(name: str, revision: str | None, progress: DownloadProgress | None) -> Path:
    from huggingface_hub import hf_hub_download, list_repo_files

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    advice = (
        " Check its name on huggingface.co and this machine's connection, or name a local folder."
    )
    with loading(name, advice):
        files = list_repo_files(name, revision=revision)
        weights = next((file for file in WEIGHTS if file in files), None)
        if weights is None or "config.json" not in files:
            raise ModelError(f"model '{name}' cannot be loaded: it has no {WEIGHTS[0]}")
        for file in files:
            if "/" not in file and file.endswith(_SMALL_FILES):
                hf_hub_download(name, file, revision=revision, tqdm_class=_bar(None))
        # Weights come last, so that their presence shows a finished download.
        path = hf_hub_download(name, weights, revision=revision, tqdm_class=_bar(progress))
    return Path(path).parent


def _bar(progress: DownloadProgress | None) -> Any:
    """A tqdm class that prints nothing and reports to `progress`."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_args: Any, **_options: Any) -> None:
            if progress is not None and self.total:
                progress(int(self.n), int(self.total))

    return Bar
