"""Tokens of many texts laid end to end, so that no linear layer sees padding. Loads torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Layer = Callable[[Tensor], Tensor]
Bias = Callable[[Tensor, Tensor], Tensor]
"""From a block's queries and keys, what to add to its attention scores."""


def dense(*modules: Any) -> Layer:
    """Linear layers with one input, as one product whose outputs lie side by side."""
    weight = torch.cat([module.weight.detach() for module in modules])
    biases = [getattr(module, "bias", None) for module in modules]
    bias = torch.cat(
        [
            weight.new_zeros(len(module.weight)) if own is None else own.detach()
            for module, own in zip(modules, biases, strict=True)
        ]
    )
    plain = weight.device.type == "cpu" and weight.dtype == torch.float32
    if not plain or not torch.backends.mkldnn.is_available():
        return lambda rows: functional.linear(rows, weight, bias)
    # oneDNN sums each row in one order however many rows there are, and lays the weights out
    # once. The default kernel does neither.
    kernels = torch.ops.mkldnn
    laid_out = kernels._reorder_linear_weight(weight, 256)
    return lambda rows: kernels._linear_pointwise(rows, laid_out, bias, "none", [], "")


@dataclass(frozen=True)
class _Group:
    """Texts that attend in one call. `real` marks their tokens, if their lengths differ."""

    tokens: slice
    texts: int
    width: int
    real: Tensor | None = None


class TokenLayout:
    """Where each text lies among the packed tokens. Sort texts by length for few blocks.

    A CPU attends to each run of equal lengths alone. A GPU pays for each call more than for
    each token, so there attention, and nothing else, is padded into one block.
    """

    def __init__(self, lengths: Sequence[int], device: str, *, padded: bool) -> None:
        ends = list(accumulate(lengths))
        self.last = torch.tensor(ends, device=device) - 1
        self.first = self.last + 1 - torch.tensor(lengths, device=device)
        self.positions = torch.cat([torch.arange(length) for length in lengths]).to(device)
        self._blocks = []
        if padded:
            width = max(lengths)
            self._real = torch.arange(width, device=device) <= (self.last - self.first)[:, None]
            self._slots = self._real.flatten().nonzero().squeeze(1)
            self._blocks.append(_Group(slice(None), len(lengths), width, self._real))
            return
        start = 0
        for length, run in groupby(lengths):
            texts = len(list(run))
            self._blocks.append(_Group(slice(start, start + texts * length), texts, length))
            start += texts * length

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        *,
        heads: int,
        causal: bool = False,
        scale: float | None = None,
        bias: Bias | None = None,
    ) -> Tensor:
        """Attention within each text."""
        results = []
        for block in self._blocks:
            q, k, v = (self._split(part, block, heads) for part in (query, key, value))
            mask = bias(q, k) if bias else None
            # Padding comes last, so under a causal mask no real token sees it.
            if block.real is not None and not causal:
                real = block.real[:, None, None, :]
                mask = real if mask is None else mask.masked_fill(~real, -torch.inf)
            mixed = functional.scaled_dot_product_attention(
                q, k, v, attn_mask=mask, is_causal=causal, scale=scale
            )
            rows = mixed.transpose(1, 2).reshape(block.texts * block.width, -1)
            results.append(rows if block.real is None else rows[self._slots])
        return results[0] if len(results) == 1 else torch.cat(results)

    def mean(self, rows: Tensor) -> Tensor:
        """Each text's mean row."""
        lengths = (self.last + 1 - self.first).tolist()
        return torch.stack([text.float().mean(dim=0) for text in rows.split(lengths)])

    def _split(self, rows: Tensor, block: _Group, heads: int) -> Tensor:
        rows = rows[block.tokens]
        if block.real is not None:
            grid = rows.new_zeros(block.texts * block.width, rows.shape[1])
            rows = grid.index_copy_(0, self._slots, rows)
        return rows.reshape(block.texts, block.width, heads, -1).transpose(1, 2)
