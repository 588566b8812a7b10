"""The models that read a file, by sense. Each loads its libraries only when it is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from classifiers.checkpoints import Checkpoint
from classifiers.errors import MediaError, ModelError


class Reader(Protocol):
    """Answers each file with text: words, or a packed embedding. Empty means nothing there."""

    device: str

    def read(self, files: Sequence[bytes | Path]) -> list[str | MediaError]: ...


def _speech(checkpoint: Checkpoint | None, device: str | None, threads: int | None) -> Reader:
    from classifiers.speech import SpeechModel

    assert checkpoint
    return SpeechModel(checkpoint, device=device, threads=threads)


def _picture(checkpoint: Checkpoint | None, device: str | None, threads: int | None) -> Reader:
    from classifiers.vision import PictureModel

    assert checkpoint
    return PictureModel(checkpoint, device=device, threads=threads)


def _screen_text(_: Checkpoint | None, _device: str | None, threads: int | None) -> Reader:
    from classifiers.screen_text import ScreenTextModel

    return ScreenTextModel(threads=threads)


@dataclass(frozen=True, kw_only=True)
class ReaderKind:
    """`batch` is the most files in a batch, by device. `package` ships weights of its own.

    `method` is raised whenever the same models come to read a file differently, so that the
    cache forgets. `extra` is the optional install that brings `modules`.
    """

    load: Callable[[Checkpoint | None, str | None, int | None], Reader]
    batch: dict[str, int]
    method: int = 1
    package: str | None = None
    extra: str | None = None
    modules: tuple[str, ...] = ()

    @property
    def identity(self) -> str:
        package = f", {self.package} {version(self.package)}" if self.package else ""
        return f"method {self.method}{package}"


READERS = {
    "speech": ReaderKind(load=_speech, batch={"cpu": 8, "gpu": 32}, method=2, package="silero-vad"),
    "picture": ReaderKind(load=_picture, batch={"cpu": 4, "gpu": 64}),
    "screen_text": ReaderKind(
        load=_screen_text,
        batch={"cpu": 2, "gpu": 2},
        package="rapidocr",
        extra="ocr",
        modules=("rapidocr", "onnxruntime"),
    ),
}


def check_installed(kind: str) -> None:
    """Raise ModelError if this sense needs an optional install that is missing."""
    if not all(map(find_spec, READERS[kind].modules)):
        raise ModelError(
            f"the sense {kind} is an optional part. Install it with "
            f"`pip install 'feedaudit[{READERS[kind].extra}]'`."
        )


def load_reader(
    kind: str,
    checkpoint: Checkpoint | None,
    *,
    device: str | None = None,
    threads: int | None = None,
) -> Reader:
    check_installed(kind)
    return READERS[kind].load(checkpoint, device, threads)
