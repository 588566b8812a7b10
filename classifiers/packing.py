"""BART, BERT, RoBERTa and DeBERTa over the tokens of many texts, laid end to end. Loads torch.

No linear layer sees padding. Each pass takes the weights of a transformers model, and computes
what that model computes.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from classifiers.precision import has_bfloat16

Layer = Callable[[Tensor], Tensor]
Bias = Callable[[Tensor, Tensor], Tensor]
"""From a block's queries and keys, what to add to its attention scores."""

Network = Callable[[Tensor, Tensor, "TokenLayout"], Tensor]
"""From token ids, token types and their layout to a row for each text."""

_BERTS = ("bert", "roberta", "xlm-roberta")
_warn_once = cache(logging.getLogger(__name__).warning)


def dense(*modules: Any) -> Layer:
    """Linear layers with one input, as one product whose outputs lie side by side.

    It multiplies in the precision of their weights, and answers in that of its input.
    """
    weight = torch.cat([module.weight.detach() for module in modules])
    biases = [getattr(module, "bias", None) for module in modules]
    bias = torch.cat(
        [
            weight.new_zeros(len(module.weight)) if own is None else own.detach()
            for module, own in zip(modules, biases, strict=True)
        ]
    )
    kind = weight.dtype
    if weight.device.type != "cpu" or (kind == torch.bfloat16 and has_bfloat16()):
        product = _product(weight, bias)
        return lambda rows: product(rows.to(kind)).to(rows.dtype)
    # Those instructions take rounded numbers, add up in single precision, and round the sum.
    # Without them this does the same, many times as fast as torch's own stand-in.
    single = _product(weight.float(), bias.float())
    return lambda rows: single(rows.to(kind).float()).to(kind).to(rows.dtype)


def _product(weight: Tensor, bias: Tensor) -> Layer:
    if weight.device.type == "cpu" and torch.backends.mkldnn.is_available():
        # oneDNN sums each row in one order however many rows there are, and lays the weights out
        # once. The default kernel does neither.
        kernels = torch.ops.mkldnn
        try:
            laid_out = kernels._reorder_linear_weight(weight, 256)
            kernels._linear_pointwise(weight[:1], laid_out, bias, "none", [], "")
            return lambda rows: kernels._linear_pointwise(rows, laid_out, bias, "none", [], "")
        except (AttributeError, RuntimeError):
            _warn_once(f"torch's quickest kernel refuses {weight.dtype}, so the models are slower.")
    return lambda rows: functional.linear(rows, weight, bias)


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


def packed(model: Any) -> Network | None:
    """What `classifiers.engine.Engine` gives for this model. None for other architectures."""
    kinds: dict[str, Callable[[Any], Network]] = {"bart": _Bart, "deberta-v2": _Deberta}
    kind = _Bert if model.config.model_type in _BERTS else kinds.get(model.config.model_type)
    return kind(model) if kind else None


class _Attention:
    """Attention, its residual and its norm. `keep` names the only rows needed afterwards."""

    def __init__(self, query: Any, key: Any, value: Any, out: Any, norm: Any, heads: int) -> None:
        self._query, self._key_and_value = dense(query), dense(key, value)
        self._out, self._norm, self._heads = dense(out), norm, heads

    def __call__(
        self,
        rows: Tensor,
        source: Tensor,
        layout: TokenLayout,
        keep: Tensor | None = None,
        **how: Any,
    ) -> Tensor:
        key, value = self._key_and_value(source).chunk(2, dim=1)
        mixed = layout.attend(self._query(rows), key, value, heads=self._heads, **how)
        if keep is not None:
            rows, mixed = rows[keep], mixed[keep]
        return self._norm(self._out(mixed).add_(rows))


def _feed_forward(up: Any, activation: Any, down: Any, norm: Any) -> Layer:
    up, down = dense(up), dense(down)
    return lambda rows: norm(down(activation(up(rows))).add_(rows))


class _Bart:
    def __init__(self, model: Any) -> None:
        def attention(part: Any, norm: Any) -> _Attention:
            return _Attention(
                part.q_proj, part.k_proj, part.v_proj, part.out_proj, norm, part.num_heads
            )

        def own(layer: Any) -> _Attention:
            return attention(layer.self_attn, layer.self_attn_layer_norm)

        def forward(layer: Any) -> Layer:
            return _feed_forward(layer.fc1, layer.activation_fn, layer.fc2, layer.final_layer_norm)

        encoder, decoder = model.model.encoder, model.model.decoder
        self._embeddings = [
            (side.embed_tokens, side.embed_positions, side.layernorm_embedding)
            for side in (encoder, decoder)
        ]
        self._encoder = [(own(layer), forward(layer)) for layer in encoder.layers]
        self._decoder = [
            (own(la), attention(la.encoder_attn, la.encoder_attn_layer_norm), forward(la))
            for la in decoder.layers
        ]
        self._start = model.config.decoder_start_token_id
        self._head = dense(model.classification_head.dense)
        self._logits = dense(model.classification_head.out_proj)

    def __call__(self, ids: Tensor, _types: Tensor, layout: TokenLayout) -> Tensor:
        shifted = ids.roll(1).index_fill_(0, layout.first, self._start)
        source, rows = (
            norm(tokens(side) + positions.weight[layout.positions + positions.offset])
            for side, (tokens, positions, norm) in zip(
                (ids, shifted), self._embeddings, strict=True
            )
        )
        for attention, forward in self._encoder:
            source = forward(attention(source, source, layout))
        for layer in self._decoder:
            attention, across, forward = layer
            keep = layout.last if layer is self._decoder[-1] else None
            rows = attention(rows, rows, layout, causal=True)
            rows = forward(across(rows, source, layout, keep))
        return self._logits(self._head(rows).tanh())


def _encoder_layer(layer: Any, names: tuple[str, ...]) -> tuple[_Attention, Layer]:
    own, out = layer.attention.self, layer.attention.output
    query, key, value = (getattr(own, name) for name in names)
    middle = layer.intermediate
    return (
        _Attention(query, key, value, out.dense, out.LayerNorm, own.num_attention_heads),
        _feed_forward(
            middle.dense, middle.intermediate_act_fn, layer.output.dense, layer.output.LayerNorm
        ),
    )


class _Bert:
    """BERT and RoBERTa: a classifier's logits, or a bare encoder's mean token."""

    def __init__(self, model: Any) -> None:
        base, config = model.base_model, model.config
        self._embeddings = base.embeddings
        self._offset = 0 if config.model_type == "bert" else config.pad_token_id + 1
        self._layers = [_encoder_layer(la, ("query", "key", "value")) for la in base.encoder.layer]
        self._how: list[dict[str, Any]] = [{}] * len(self._layers)
        self._head, self._activation, self._every_layer = None, torch.tanh, False
        if base is not model and config.model_type == "bert":
            self._head = dense(base.pooler.dense), dense(model.classifier)
        elif base is not model:
            self._head = dense(model.classifier.dense), dense(model.classifier.out_proj)

    def __call__(self, ids: Tensor, types: Tensor, layout: TokenLayout) -> Tensor:
        positions = layout.positions + self._offset
        rows = self._embeddings(
            input_ids=ids[None], token_type_ids=types[None], position_ids=positions[None]
        )[0]
        means = []
        for layer, how in zip(self._layers, self._how, strict=True):
            attention, forward = layer
            keep = layout.first if self._head and layer is self._layers[-1] else None
            rows = forward(attention(rows, rows, layout, keep, **how))
            if self._every_layer:
                means.append(layout.mean(rows))
        if self._head is None:
            return torch.stack(means, dim=1) if means else layout.mean(rows)
        pooler, logits = self._head
        return logits(self._activation(pooler(rows)))


class _Deberta(_Bert):
    """DeBERTa v3. The stock model projects 512 relative positions again in every call."""

    def __init__(self, model: Any) -> None:
        from transformers.activations import ACT2FN

        base, config = model.base_model, model.config
        encoder, self._embeddings, self._offset = base.encoder, base.embeddings, 0
        names = ("query_proj", "key_proj", "value_proj")
        self._layers = [_encoder_layer(layer, names) for layer in encoder.layer]
        relative, heads = encoder.get_rel_embedding(), config.num_attention_heads
        positions = [
            [
                dense(projection)(relative).view(len(relative), heads, -1).permute(1, 2, 0)
                for projection in (layer.attention.self.query_proj, layer.attention.self.key_proj)
            ]
            for layer in encoder.layer
        ]
        longest = relative.new_zeros(1, config.max_position_embeddings, 1)
        span = len(relative) // 2
        self._buckets = (encoder.get_rel_pos(longest)[0] + span).clamp(0, 2 * span - 1).long()
        self._ranges = self._buckets[0].tolist(), self._buckets[:, 0].tolist()
        self._scale = (3 * config.hidden_size / heads) ** -0.5
        self._how = [{"scale": self._scale, "bias": self._bias(*own)} for own in positions]
        self._head = None if base is model else (dense(model.pooler.dense), dense(model.classifier))
        self._activation = ACT2FN[config.pooler_hidden_act]
        self._every_layer = config.output_hidden_states

    def _bias(self, queries: Tensor, keys: Tensor) -> Bias:
        def bias(query: Tensor, key: Tensor) -> Tensor:
            width = query.shape[2]
            low, high = self._ranges[0][width - 1], self._ranges[1][width - 1] + 1
            buckets = (self._buckets[:width, :width] - low).expand(*query.shape[:3], width)
            to_position = torch.gather(query @ keys[..., low:high], 3, buckets)
            from_position = torch.gather(key @ queries[..., low:high], 3, buckets.transpose(2, 3))
            return (to_position + from_position.transpose(2, 3)) * self._scale

        return bias
