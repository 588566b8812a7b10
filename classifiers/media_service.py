"""The cache and batching in front of the models that read files: clips and pictures."""

import asyncio
import hashlib
import stat
import time
from collections.abc import Sequence
from pathlib import Path

from classifiers.batching import Batcher, Budget, Worker
from classifiers.cache import Cache, key
from classifiers.checkpoints import Checkpoint
from classifiers.errors import MediaError
from classifiers.senses import Sense

Media = bytes | Path

MAX_MEDIA_BYTES = 4 * 2**30


class MediaService:
    """Reads files for one sense. One that cannot be read raises MediaError, and fails alone."""

    def __init__(
        self,
        sense: Sense,
        workers: Sequence[Worker[Media]],
        checkpoint: Checkpoint | None,
        *,
        cache: Cache,
        device: str = "cpu",
    ) -> None:
        size = (device == "gpu" and sense.gpu_batch) or sense.cpu_batch
        self._batcher = Batcher(workers, cache, Budget(size, size, seconds=1))
        self._model = (sense.name, checkpoint and checkpoint.identity(device), sense.identity)

    async def read(self, media: Media) -> str:
        """Words, or a packed embedding. Empty if the file has nothing for this sense."""
        since = time.monotonic()
        digest, size = await asyncio.to_thread(_digest, media)
        # Large files go in smaller batches: they are long, and a batch is held in memory.
        cost = max(1, size / 2**22)
        reading = self._batcher.submit(key(self._model, digest), media, cost=cost, since=since)
        return str(await reading)


def _digest(media: Media) -> tuple[str, int]:
    if isinstance(media, bytes):
        return hashlib.sha256(media).hexdigest(), len(media)
    try:
        if not stat.S_ISREG((facts := media.stat()).st_mode):
            raise MediaError("the media cannot be read: it is not a file")
        if facts.st_size > MAX_MEDIA_BYTES:
            raise MediaError(f"the media is larger than the limit of {MAX_MEDIA_BYTES >> 30} GB")
        with media.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest(), facts.st_size
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise MediaError(f"the media cannot be read: {reason}") from error
