"""SigLIP's two halves: one embeds pictures, and the other the phrases to compare. Loads torch."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor

from classifiers.checkpoints import Checkpoint
from classifiers.embeddings import pack, unit
from classifiers.engine import device_for, halving, prepare
from classifiers.errors import MediaError, ModelError, loading
from classifiers.media import frames
from classifiers.packing import dense
from classifiers.senses import Media

# A CPU slows once a batch outgrows its cache.
_A_BATCH = {"cpu": 4, "cuda": 64}


def _load(checkpoint: Checkpoint, loader: Any) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with loading(checkpoint.name):
        config = json.loads((checkpoint.folder / "config.json").read_bytes())
        if config.get("model_type") != "siglip":
            raise ValueError("it is not a SigLIP model with a fixed picture size")
        model, report = loader.from_pretrained(
            checkpoint.folder, dtype=torch.float32, output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError("some of its weights are missing")
    return model


class Tower:
    """One half of SigLIP: an embedding for each row of its input, in batches that fit."""

    def __init__(self, model: Any, device: str) -> None:
        prepare(device)
        self._device, self._type = device, torch.float32 if device == "cpu" else torch.float16
        self._model = model.to(device, self._type).eval().requires_grad_(False)

    def run(self, rows: Sequence[Tensor]) -> Tensor:
        size = _A_BATCH[torch.device(self._device).type]
        batches = (rows[start : start + size] for start in range(0, len(rows), size))
        embeddings = torch.stack(
            [row for batch in batches for row in halving(self._forward, batch)]
        )
        if not embeddings.isfinite().all():
            raise ModelError("the picture model gave an embedding that is not a number")
        return embeddings

    def _forward(self, rows: Sequence[Tensor]) -> list[Tensor]:
        batch = torch.stack(list(rows)).to(self._device)
        if batch.dtype == torch.uint8:
            batch = batch.to(self._type) / 127.5 - 1
        with torch.inference_mode():
            return list(self._model(batch).pooler_output.float().cpu())


class PictureModel:
    """A picture's embedding, or the mean of a video's frames."""

    def __init__(
        self, checkpoint: Checkpoint, *, device: str | None = None, threads: int | None = None
    ) -> None:
        self.device = device_for(device, threads)
        model = _load(checkpoint, transformers.SiglipVisionModel)
        self._side = model.config.image_size
        self._tower = Tower(model, self.device)
        for name, layer in model.named_modules():
            if isinstance(layer, torch.nn.Linear) and "encoder." in name:
                layer.forward = dense(layer)
                del layer.weight

    def read(self, files: Sequence[Media]) -> list[str | MediaError]:
        """Each file's packed embedding: empty if it shows nothing, or the reason for failure."""
        opened = [self._open(media) for media in files]
        pixels = [frame for own in opened if isinstance(own, list) for frame in own]
        rows = iter(unit(self._tower.run(pixels)) if pixels else ())

        def mean(own: list[Tensor]) -> str:
            return pack(np.mean([next(rows) for _ in own], axis=0)) if own else ""

        return [mean(own) if isinstance(own, list) else own for own in opened]

    def _open(self, media: Media) -> list[Tensor] | MediaError:
        try:
            pictures = frames(media)
        except MediaError as error:
            return error
        squares = (frame.resize((self._side,) * 2, Image.Resampling.BILINEAR) for frame in pictures)
        return [torch.from_numpy(np.array(square)).permute(2, 0, 1) for square in squares]


class PhraseModel:
    """Answers (phrase, anything) with the phrase's embedding among pictures."""

    def __init__(self, checkpoint: Checkpoint, device: str = "cpu") -> None:
        model = _load(checkpoint, transformers.SiglipTextModel)
        self._length = model.config.max_position_embeddings
        self._tower = Tower(model, device)
        with loading(checkpoint.name):
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder)

    def answer(self, pairs: Sequence[tuple[str, str]]) -> list[Any]:
        # It was trained on lower case, padded to full length, and reads its last position.
        ids = self._tokenizer(
            [phrase.lower() for phrase, _ in pairs],
            padding="max_length",
            truncation=True,
            max_length=self._length,
            return_tensors="pt",
        )["input_ids"]
        return list(unit(self._tower.run(list(ids))).round(6).tolist())
