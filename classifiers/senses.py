"""The senses, by which a run learns what a post is about, and a post as they give it.

A campaign's `senses`, the pool's workers, the cache, the journal, the columns, an export's masking,
`doctor`, `classify`, `teach` and rescoring all follow from the entries here.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from classifiers.errors import ModelError

Capture = Literal["sound", "frame"]
"""What a phone can take from a post, besides the text that every dump has."""

Media = bytes | Path

CAPTION = "caption"
"""Every run has this sense. The screen gives its text, so no model has to read it first."""


@dataclass(frozen=True, kw_only=True)
class Sense:
    """One way to read a post: a model that turns what the phone captures into a string.

    That reading is words, which are scored with the caption. Only PICTURE's is an embedding.
    """

    name: str
    captures: Capture
    # A class, as "module:Class", which is imported only to be run since it may load torch. It takes
    # a checkpoint, `device` and `threads`, and has a `device`. Its `read(files)` gives each file's
    # reading, which is empty if there is nothing in it for this sense, or else a MediaError.
    reader: str
    # The weights that the reader is given, unless a campaign chooses them or it has its own.
    model: str | None = None
    # The package that ships the reader's own weights.
    package: str | None = None
    # Raise it whenever the same weights come to read a file differently, so that the cache forgets.
    method: int = 1
    # The optional install that the reader needs, and the modules that come with it.
    extra: str | None = None
    modules: tuple[str, ...] = ()
    # The most files in a batch. A reader with no size for a GPU stays on the CPU.
    cpu_batch: int
    gpu_batch: int | None = None
    # The column of the steps table that holds the reading, and the one for its error.
    column: str
    meaning: str
    error_column: str
    error_meaning: str
    # An export masks `text`, and leaves out what is `private`.
    privacy: Literal["text", "private"]
    # About how much disk a reading takes.
    reading_bytes: int
    # The error to record, if an empty reading is one.
    empty_means: str | None = None

    @property
    def uses_gpu(self) -> bool:
        return self.gpu_batch is not None

    @cached_property
    def identity(self) -> str:
        """All that changes a reading, besides the file and the checkpoint."""
        package = f", {self.package} {version(self.package)}" if self.package else ""
        return f"method {self.method}{package}"

    def check_installed(self) -> None:
        if not all(map(find_spec, self.modules)):
            raise ModelError(
                f"the sense {self.name} is an optional part. Install it with "
                f"`pip install 'feedaudit[{self.extra}]'`."
            )


SPEECH = Sense(
    name="speech",
    captures="sound",
    reader="classifiers.speech:SpeechModel",
    package="silero-vad",
    method=2,
    cpu_batch=8,
    gpu_batch=32,
    column="transcript",
    meaning="What is said. Empty if nobody speaks, null if no media was heard.",
    error_column="media_error",
    error_meaning="Why the link or its media could not be read.",
    privacy="text",
    reading_bytes=500,
)
PICTURE = Sense(
    name="picture",
    captures="frame",
    reader="classifiers.vision:PictureModel",
    cpu_batch=4,
    gpu_batch=64,
    column="picture_embedding",
    meaning="The picture model's vector for the post's frame: 16-bit floats in base 64.",
    error_column="picture_error",
    error_meaning="Why there is no embedding, such as a black frame.",
    privacy="private",
    reading_bytes=2_100,
    empty_means="the frame is black or blank",
)
SCREEN_TEXT = Sense(
    name="screen_text",
    captures="frame",
    reader="classifiers.screen_text:ScreenTextModel",
    package="rapidocr",
    extra="ocr",
    modules=("rapidocr", "onnxruntime"),
    cpu_batch=2,
    column="screen_text",
    meaning="The words in the post's frame. Empty if it has none, null if it was not read.",
    error_column="screen_text_error",
    error_meaning="Why the frame's words could not be read.",
    privacy="private",
    reading_bytes=200,
)

# Words are joined in this order, so changing it changes scores. The quickest come first: a
# decision uses as many from the start as arrive in time.
SENSES = {sense.name: sense for sense in (SPEECH, PICTURE, SCREEN_TEXT)}

NAMES = (CAPTION, *SENSES)


@dataclass(frozen=True)
class Post:
    """What is scored of a post: its caption, its sound's title, and its readings by sense.

    Empty readings are dropped, so posts that would get the same scores are equal.
    """

    caption: str | None
    sound: str | None = None
    readings: Mapping[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        names = sorted(self.readings, key=list(SENSES).index)
        kept = {name: self.readings[name] for name in names if self.readings[name]}
        object.__setattr__(self, "readings", kept)

    def __hash__(self) -> int:
        return hash((self.caption, self.sound, *self.readings.items()))

    @property
    def words(self) -> list[str]:
        """The caption, and then the words of each sense."""
        words = (reading for name, reading in self.readings.items() if name != PICTURE.name)
        return list(filter(None, (self.caption, *words)))

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def picture(self) -> str | None:
        """A packed embedding."""
        return self.readings.get(PICTURE.name)
