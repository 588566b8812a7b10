"""Running a transformers model on many texts, on a CPU or a GPU. Loads torch."""

import ctypes
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from classifiers.errors import ModelError, out_of_memory
from classifiers.gpu_card import driver_problem, installed_driver
from classifiers.packing import Network, TokenLayout, dense, packed
from classifiers.precision import Precision, settled

Item = TypeVar("Item")
Result = TypeVar("Result")
Encoded = tuple[list[int], list[int]]
"""A text's token ids and token types."""

# A CPU is at full speed from a few hundred tokens, and slows once they outgrow its cache.
_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}
_TOLERANCE = {torch.float32: 2e-4, torch.float16: 0.05, torch.bfloat16: 0.25}

_log = logging.getLogger(__name__)


def devices() -> list[str]:
    """Every GPU that torch can use, or else the CPU."""
    if problem := gpu_problem():
        _log.warning(problem)
    return [f"cuda:{index}" for index in _usable_gpus()] or ["cpu"]


def device_for(device: str | None, threads: int | None) -> str:
    """The device that was named, or else the first. `threads` holds for the whole process."""
    if threads:
        torch.set_num_threads(threads)
    return device or devices()[0]


def gpu_problem() -> str | None:
    """Why this host's NVIDIA card would lie idle. None if it can be used, or there is none."""
    if _usable_gpus() or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    if (driver := installed_driver()) is None and not torch.cuda.is_available():
        return None
    mend = "Install a build of torch that suits the card and its driver"
    if torch.version.cuda is None:
        problem = f"this torch is built for CPUs only. {mend}"
    elif torch.cuda.is_available():
        problem = f"torch {torch.__version__} no longer supports so old a card. {mend}"
    else:
        problem = driver_problem(driver, torch.version.cuda)
    return f"This host has an NVIDIA card, but the models run on the CPU: {problem}."


def _usable_gpus() -> list[int]:
    if not torch.cuda.is_available():
        return []
    built_for = [int(number) for number in re.findall(r"sm_(\d+)", str(torch.cuda.get_arch_list()))]
    cards = map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))
    oldest = min(built_for, default=0)
    return [index for index, (major, minor) in enumerate(cards) if 10 * major + minor >= oldest]


def halving(work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """Work on the items together, or in halves for as long as memory runs out."""
    try:
        return work(items)
    except (RuntimeError, MemoryError) as error:
        if not out_of_memory(error):
            raise
        if len(items) == 1:
            raise ModelError(
                "there is too little free memory for even one item. Lower workers_per_gpu, or "
                "name a smaller model."
            ) from error
    # Only out here have the traceback, and the tensors that it holds, been let go.
    torch.cuda.empty_cache()
    half = len(items) // 2
    return halving(work, items[:half]) + halving(work, items[half:])


class Engine:
    """A classifier's logits, or a bare encoder's mean token, for each text.

    An encoder that has `output_hidden_states` gives the mean token of each of its layers.
    The packed pass is used only if it agrees with the model's own on `probe`. Any other model
    runs as it is, on batches of one length, so there is no padding either way.

    A lower `precision` holds for the products inside the layers, which are most of the work. Sums,
    norms, attention and the head stay single, except that a GPU runs all of a model in float16.
    """

    def __init__(
        self,
        model: Any,
        probe: Sequence[Encoded],
        *,
        device: str,
        name: str = "this model",
        precision: Precision | None = None,
        padded: bool | None = None,
    ) -> None:
        kind = getattr(torch, settled(precision, device))
        whole = kind if device != "cpu" and kind == torch.float16 else torch.float32
        self._device = device
        self._padded = device != "cpu" if padded is None else padded
        self._budget = _BATCH_TOKENS[torch.device(device).type]
        self._model = model.to(device, whole).eval()
        self.network: Network | None = None
        prepare(device)
        expected = self.run(probe)
        products = [part.to(kind) for part in _inner_products(model)] if kind != whole else []
        if problem := self._pack(probe, expected, _TOLERANCE[kind]):
            self.network = None
            for part in products:
                part.forward = dense(part)
            _log.warning("%s runs without feedaudit's speed-up: %s.", name, problem)
            return
        self._model = None
        # The packed pass has its own linear layers. Once the rest is copied too, the file of
        # weights need not stay mapped into memory.
        rest = [part for part in model.modules() if not isinstance(part, torch.nn.Linear)]
        for weights in {own for part in rest for own in part.parameters(recurse=False)}:
            weights.data = weights.data.clone()

    def _pack(self, probe: Sequence[Encoded], expected: Tensor, tolerance: float) -> str | None:
        """Switch to the packed pass, or say why not. Running out of memory is an error."""
        try:
            with torch.inference_mode():
                self.network = packed(self._model)
            if self.network is None:
                return f"there is none for {self._model.config.model_type} models"
            agrees = torch.allclose(self.run(probe), expected, atol=tolerance)
        except (AttributeError, TypeError, RuntimeError) as error:
            if out_of_memory(error):
                raise
            # A variant of a known architecture may lack a part, and torch a private operator.
            return f"{type(error).__name__}: {error}"
        return None if agrees else "its results differ from the model's own"

    def run(self, texts: Sequence[Encoded]) -> Tensor:
        rows: dict[int, Tensor] = {}
        for batch in self._batches([len(ids) for ids, _ in texts]):
            with torch.inference_mode():
                outputs = halving(self._forward, [texts[index] for index in batch])
            rows.update(zip(batch, outputs, strict=True))
        return torch.stack([rows[index] for index in range(len(texts))])

    def _batches(self, lengths: list[int]) -> Iterator[list[int]]:
        batch: list[int] = []
        tokens = 0
        for index in sorted(range(len(lengths)), key=lengths.__getitem__):
            length = lengths[index]
            tokens = length * (len(batch) + 1) if self._padded else tokens + length
            if batch and (
                tokens > self._budget or (length != lengths[batch[0]] and not self.network)
            ):
                yield batch
                batch, tokens = [], length
            batch.append(index)
        yield batch

    def _forward(self, texts: Sequence[Encoded]) -> list[Tensor]:
        ids, types = (
            torch.tensor([token for text in texts for token in text[part]], device=self._device)
            for part in (0, 1)
        )
        if self.network:
            layout = TokenLayout(
                [len(text[0]) for text in texts], self._device, padded=self._padded
            )
            rows = self.network(ids, types, layout)
        else:
            inputs = {"input_ids": ids} | ({"token_type_ids": types} if types.any() else {})
            output = self._model(**{name: t.view(len(texts), -1) for name, t in inputs.items()})
            if "logits" in output:
                rows = output.logits
            elif output.hidden_states:
                rows = torch.stack(output.hidden_states[1:], dim=1).mean(dim=2)
            else:
                rows = output.last_hidden_state.mean(dim=1)
        return list(rows.float().cpu())


def _inner_products(model: Any) -> list[Any]:
    """The linear layers inside the model's stacks of layers."""
    stacks = [part for part in model.modules() if isinstance(part, torch.nn.ModuleList)]
    inner = dict.fromkeys(part for stack in stacks for part in stack.modules())
    return [part for part in inner if isinstance(part, torch.nn.Linear)]


def prepare(device: str) -> None:
    """Settings that hold for the whole process."""
    if device != "cpu":
        # cuDNN's attention plans anew for each shape of batch, which takes longer than the batch.
        torch.backends.cuda.enable_cudnn_sdp(False)
    # glibc hands each large tensor back to the kernel, which then faults every page in again.
    trim_threshold, mmap_threshold = -1, -3
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(mmap_threshold, 32 << 20)
        mallopt(trim_threshold, 256 << 20)
