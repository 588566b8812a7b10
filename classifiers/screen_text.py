"""The words written over a picture, read by RapidOCR on the CPU."""

import os
from collections.abc import Sequence

from PIL import Image

from classifiers.errors import MediaError, loading
from classifiers.media import frames
from classifiers.senses import Media

# Words meant to be read on a phone are still clear at this size, and the time grows with it.
_LONGEST_SIDE = 640
_SURE = 0.8


class ScreenTextModel:
    """The reader of screen text. RapidOCR has weights of its own, so it needs no checkpoint."""

    device = "cpu"

    def __init__(self, checkpoint: None, *, device: str | None, threads: int | None) -> None:
        # Without this, onnxruntime reports its use to its maker.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        with loading("rapidocr"):
            import onnxruntime
            from rapidocr import RapidOCR

            onnxruntime.disable_telemetry_events()
            self._ocr = RapidOCR(
                params={
                    "Global.log_level": "critical",
                    "Global.use_cls": False,
                    "Global.text_score": _SURE,
                    "Det.limit_side_len": 32,
                    "Rec.rec_batch_num": 1,
                    "EngineConfig.onnxruntime.intra_op_num_threads": threads or -1,
                }
            )

    def read(self, files: Sequence[Media]) -> list[str | MediaError]:
        """Each file's words from top to bottom: empty if it has none, or the reason for failure."""
        return [self._read(media) for media in files]

    def _read(self, media: Media) -> str | MediaError:
        try:
            lines = [line for frame in frames(media) for line in self._lines(frame)]
        except MediaError as error:
            return error
        return " ".join(dict.fromkeys(lines))

    def _lines(self, frame: Image.Image) -> list[str]:
        frame.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        # A strip has no room for words, and the detector cannot scale it.
        lines = getattr(self._ocr(frame), "txts", None) if min(frame.size) >= 32 else None
        # A pattern is often read as one stray letter.
        return [line.strip() for line in lines or () if sum(map(str.isalnum, line)) > 1]
