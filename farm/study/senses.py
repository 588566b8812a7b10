"""The senses: the ways in which a run learns what a post is about.

The campaign's `senses`, the pool's workers, the journal, the columns, an export's masking and
`doctor` all follow from the entries here.
"""

from dataclasses import dataclass
from typing import Literal

Capture = Literal["sound", "frame"]
"""What a phone can take from a post, besides the text that every dump has."""

CAPTION = "caption"
"""Every run has this sense. The screen gives its text, so no model has to read it first."""


@dataclass(frozen=True, kw_only=True)
class Sense:
    """A model that turns what the phone `captures` into a reading, which is one string.

    `classifiers.readers` knows the model by the sense's `name`. The reading is stored in `column`,
    whose `privacy` is a `farm.data.columns.Privacy`, and takes about `reading_bytes`. Scoring gets
    it as the argument of that `name`; only speech joins the post's text instead. An empty reading
    is an error if the sense says what `empty_means`. If its model also `reads_topics`, the
    workers that score hold that model too.
    """

    name: str
    captures: Capture
    column: str
    meaning: str
    privacy: Literal["text", "private"]
    error_column: str
    error_meaning: str
    reading_bytes: int
    uses_gpu: bool = True
    reads_topics: bool = False
    empty_means: str | None = None


SPEECH = Sense(
    name="speech",
    captures="sound",
    column="transcript",
    meaning="What is said. Empty if nobody speaks, null if no media was heard.",
    privacy="text",
    error_column="media_error",
    error_meaning="Why the link or its media could not be read.",
    reading_bytes=500,
)

# The quickest first: a decision uses as many from the start of this list as arrive in time.
SENSES = (
    SPEECH,
    Sense(
        name="picture",
        captures="frame",
        column="picture_embedding",
        meaning="The picture model's vector for the post's frame: 16-bit floats in base 64.",
        privacy="private",
        error_column="picture_error",
        error_meaning="Why there is no embedding, such as a black frame.",
        reading_bytes=2_100,
        reads_topics=True,
        empty_means="the frame is black or blank",
    ),
    Sense(
        name="screen_text",
        captures="frame",
        column="screen_text",
        meaning="The words in the post's frame. Empty if it has none, null if it was not read.",
        privacy="private",
        error_column="screen_text_error",
        error_meaning="Why the frame's words could not be read.",
        reading_bytes=200,
        uses_gpu=False,
    ),
)

NAMES = (CAPTION, *(sense.name for sense in SENSES))
