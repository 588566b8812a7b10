"""What a judge is asked about a run: the codebook's questions, of posts that name nobody."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from classifiers.judge.prompt import JudgeQuestion, ShownPost
from farm.audit.labels.draw_sample import SampleRequest, draw_sheet
from farm.audit.labels.sampling import read_posts
from farm.audit.labels.sheet import SheetRow, blind_picture
from farm.base.errors import InputError
from farm.base.inputs import limits
from farm.base.inputs.text import read_bytes, read_text
from farm.config.codebook import UNSURE, Codebook
from farm.config.digest import json_digest
from farm.device.phones.capture import NoFrameError, frame_of
from farm.store.folder import PICTURE
from farm.store.manifest import Manifest
from farm.store.masking import Masking

# A sheet also has the sound's title, which mostly names a creator.
_SENT = ("caption", "transcript", "screen_text")
_ABOUT_THE_TEXT = (
    "Names and links were taken out. Two dots may stand for an emoji, and a caption may be cut "
    "short."
)
_UNSURE = "only if what is shown gives you nothing to go on."


@dataclass(frozen=True)
class BlindPost:
    """A row of a sheet, with its texts masked. One of its views is at `step`, which is not sent."""

    row: SheetRow
    session_id: str
    step: int

    @cached_property
    def digest(self) -> str:
        """Of what it says and shows, and so the same in any draw."""
        file = None
        with suppress(OSError):
            if self.row.screenshot:
                with self.row.screenshot.open("rb") as picture:
                    file = hashlib.file_digest(picture, "sha256").hexdigest()
        return json_digest([self.row.texts, file])


class BlindSheet:
    """A `sample`, its `posts` in a sheet's random order, and the `questions` of its `book`."""

    def __init__(self, run: Path, manifest: Manifest, request: SampleRequest) -> None:
        self.sample, sheet = draw_sheet(run, manifest, request)
        self.book, self._manifest = sheet.book, manifest
        views = read_posts(run, manifest, "session_id", whole=True)
        authors, sounds, sessions = map(views.texts, ("author", "sound", "session_id"))
        # Another tool may have logged a post's author in only some of its rows.
        drawn = sorted(views.drawn(self.sample).items(), key=lambda view: bool(authors[view[0]]))
        view_of, mask = {one.code: at for at, one in drawn}, Masking(views.dataset).text
        self.posts: list[BlindPost] = []
        for row in sheet.rows:
            at = view_of[row.item]
            texts = {n: mask(t, authors[at], sounds[at]) for n in _SENT if (t := row.texts.get(n))}
            post = BlindPost(replace(row, texts=texts), sessions[at], int(views.step[at]))
            self.posts.append(post)
        self.questions = {
            name: question_for(self.book, name, lambda quote: mask(quote, None, None))
            for name in self.book.questions
        }

    def content(self, post: BlindPost) -> ShownPost:
        return ShownPost(post.row.texts, self._picture(post.row))

    def _picture(self, row: SheetRow) -> bytes | None:
        """A whole screenshot shows the creator's name, so it is cut down as a kept picture was."""
        if row.screenshot is None or row.screenshot.name.endswith(PICTURE):
            return blind_picture(replace(row, item=""))
        try:
            dump = read_text(row.screenshot.with_suffix(".xml"), limit=limits.DUMP_BYTES)
            whole = read_bytes(row.screenshot, limit=limits.SCREENSHOT_BYTES)
            return frame_of(whole, dump, self._manifest.campaign.profile().picture, small=True)
        except (InputError, NoFrameError):
            return None


def question_for(book: Codebook, name: str, mask: Callable[[str], str]) -> JudgeQuestion:
    asked = book.questions[name]
    instructions = [
        _ABOUT_THE_TEXT,
        asked.within
        and f"For this post, the answer is yes to: {book.questions[asked.within].asks}",
        asked.definition,
        book.definitions and f"The study's definitions, which go first:\n{mask(book.definitions)}",
    ]
    return JudgeQuestion(
        asked.asks,
        asked.choices | {UNSURE: asked.unsure or _UNSURE},
        "\n\n".join(filter(None, instructions)),
        {choice: list(map(mask, examples)) for choice, examples in asked.examples.items()},
    )
