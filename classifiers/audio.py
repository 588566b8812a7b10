"""Decoding a media file's sound for Whisper."""

import io
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from classifiers.errors import MediaError

SAMPLE_RATE = 16_000
MAX_MINUTES = 65
"""TikTok's longest videos last an hour."""
# Playlist formats such as HLS would make the decoder open other files and addresses.
CONTAINERS = {"format_whitelist": "mov,mp4,m4a,matroska,webm,ogg,wav,mp3,aac,flac,avi,aiff"}


def decode(media: bytes | Path) -> NDArray[np.float32]:
    """16 kHz mono samples; empty if the file has no sound track. Raises MediaError."""
    chunks = [np.zeros(0, dtype=np.float32)]
    samples, limit = 0, MAX_MINUTES * 60 * SAMPLE_RATE
    resampler = av.AudioResampler(format="flt", layout="mono", rate=SAMPLE_RATE)
    try:
        # Opened here, so that FFmpeg never reads a protocol into a file's name.
        with (
            io.BytesIO(media) if isinstance(media, bytes) else media.open("rb") as file,
            av.open(file, "r", options=CONTAINERS, metadata_errors="ignore") as container,
        ):
            if not container.streams.audio:
                if not container.streams.video:
                    raise MediaError("the media has neither sound nor picture")
                return chunks[0]
            for frame in container.decode(container.streams.audio[0]):
                for converted in resampler.resample(frame):
                    chunks.append(converted.to_ndarray()[0])
                    samples += converted.samples
                if samples > limit:
                    raise MediaError(f"the media is longer than the limit of {MAX_MINUTES} minutes")
            chunks.extend(rest.to_ndarray()[0] for rest in resampler.resample(None))
    except (av.FFmpegError, ValueError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise MediaError(f"the media cannot be decoded: {reason}") from error
    if not samples and len(chunks) == 1:
        raise MediaError("the media cannot be decoded: its sound track is empty")
    return np.clip(np.nan_to_num(np.concatenate(chunks)), -4, 4)
