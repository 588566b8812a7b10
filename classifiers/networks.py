"""The forward passes of BART, BERT, RoBERTa and DeBERTa over packed tokens. Loads torch.

Each takes the weights of a transformers model, and computes what that model computes.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from classifiers.packing import Layer, TokenLayout, dense

Network = Callable[[Tensor, Tensor, TokenLayout], Tensor]
"""From token ids, token types and their layout to a row for each text."""

_BERTS = ("bert", "roberta", "xlm-roberta")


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
    def __init__(self, model: Any) -> None:
        base, config = model.base_model, model.config
        self._embeddings = base.embeddings
        self._offset = 0 if config.model_type == "bert" else config.pad_token_id + 1
        self._layers = [_encoder_layer(la, ("query", "key", "value")) for la in base.encoder.layer]
        self._head = None
        if base is not model and config.model_type == "bert":
            self._head = dense(base.pooler.dense), dense(model.classifier)
        elif base is not model:
            self._head = dense(model.classifier.dense), dense(model.classifier.out_proj)

    def __call__(self, ids: Tensor, types: Tensor, layout: TokenLayout) -> Tensor:
        positions = layout.positions + self._offset
        rows = self._embeddings(
            input_ids=ids[None], token_type_ids=types[None], position_ids=positions[None]
        )[0]
        for layer in self._layers:
            attention, forward = layer
            keep = layout.first if self._head and layer is self._layers[-1] else None
            rows = forward(attention(rows, rows, layout, keep))
        if self._head is None:
            return layout.mean(rows)
        pooler, logits = self._head
        return logits(pooler(rows).tanh())


class _Deberta:
    """DeBERTa v3. The stock model projects 512 relative positions again in every call."""

    def __init__(self, model: Any) -> None:
        from transformers.activations import ACT2FN

        base, config = model.base_model, model.config
        encoder, self._embeddings = base.encoder, base.embeddings
        names = ("query_proj", "key_proj", "value_proj")
        self._layers = [_encoder_layer(layer, names) for layer in encoder.layer]
        relative, heads = encoder.get_rel_embedding(), config.num_attention_heads
        self._positions = [
            [
                projection(relative).view(len(relative), heads, -1).permute(1, 2, 0)
                for projection in (layer.attention.self.query_proj, layer.attention.self.key_proj)
            ]
            for layer in encoder.layer
        ]
        longest = relative.new_zeros(1, config.max_position_embeddings, 1)
        span = len(relative) // 2
        self._buckets = (encoder.get_rel_pos(longest)[0] + span).clamp(0, 2 * span - 1).long()
        self._ranges = self._buckets[0].tolist(), self._buckets[:, 0].tolist()
        self._scale = (3 * config.hidden_size / heads) ** -0.5
        self._head = None if base is model else (dense(model.pooler.dense), dense(model.classifier))
        self._activation = ACT2FN[config.pooler_hidden_act]
        self._every_layer = config.output_hidden_states

    def __call__(self, ids: Tensor, types: Tensor, layout: TokenLayout) -> Tensor:
        rows = self._embeddings(
            input_ids=ids[None], token_type_ids=types[None], position_ids=layout.positions[None]
        )[0]
        means = []
        for layer, positions in zip(self._layers, self._positions, strict=True):
            attention, forward = layer
            keep = layout.first if self._head and layer is self._layers[-1] else None
            bias = self._bias(*positions)
            rows = forward(attention(rows, rows, layout, keep, scale=self._scale, bias=bias))
            if self._every_layer:
                means.append(layout.mean(rows))
        if self._head is None:
            return torch.stack(means, dim=1) if means else layout.mean(rows)
        pooler, logits = self._head
        return logits(self._activation(pooler(rows)))

    def _bias(self, queries: Tensor, keys: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        def bias(query: Tensor, key: Tensor) -> Tensor:
            width = query.shape[2]
            low, high = self._ranges[0][width - 1], self._ranges[1][width - 1] + 1
            buckets = (self._buckets[:width, :width] - low).expand(*query.shape[:3], width)
            to_position = torch.gather(query @ keys[..., low:high], 3, buckets)
            from_position = torch.gather(key @ queries[..., low:high], 3, buckets.transpose(2, 3))
            return (to_position + from_position.transpose(2, 3)) * self._scale

        return bias
