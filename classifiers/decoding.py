"""Whisper on many windows of sound at once, by the rules of its `transcribe()`. Loads torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from whisper.decoding import DecodingOptions, DecodingTask
from whisper.utils import compression_ratio

from classifiers.packing import dense

_TEMPERATURES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_Memory = list[tuple[Tensor, Tensor]]
"""Each layer's keys and values, as (window, head, position, feature)."""


@dataclass(frozen=True)
class Heard:
    """What was heard in a window. `tokens` has timestamps among its words."""

    tokens: list[int]
    language: int | None
    confidence: float
    """The mean log probability of a token."""
    repetitive: bool
    quiet: bool

    @property
    def silent(self) -> bool:
        return self.quiet and self.confidence < -1

    @property
    def failed(self) -> bool:
        return (self.repetitive or self.confidence < -1) and not self.silent


class _WhisperLayer:
    def __init__(self, block: Any) -> None:
        own, across = block.attn, block.cross_attn
        self.heads = own.n_head
        self.norms = block.attn_ln, block.cross_attn_ln, block.mlp_ln
        self.own, self.own_out = dense(own.query, own.key, own.value), dense(own.out)
        self.up, self.down = dense(block.mlp[0]), dense(block.mlp[2])
        if across:
            self.query, self.across_out = dense(across.query), dense(across.out)
            self.source = dense(across.key, across.value)

    def split(self, rows: Tensor, parts: int) -> tuple[Tensor, ...]:
        return tuple(rows.unflatten(2, (parts, self.heads, -1)).permute(2, 0, 3, 1, 4))

    def feed(self, rows: Tensor) -> Tensor:
        return self.down(functional.gelu(self.up(self.norms[2](rows)))).add_(rows)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)


class _TokenRules:
    """Which tokens Whisper may write next, for all windows at once on their device.

    These are the rules of its own logit filters, which take one window at a time on the CPU.
    """

    def __init__(self, task: Any, device: str) -> None:
        self._first_time, self._end = task.tokenizer.timestamp_begin, task.tokenizer.eot
        _, suppressed, timestamps = task.logit_filters
        self._ids = torch.arange(task.model.dims.n_vocab, device=device)
        never = [*suppressed.suppress_tokens, task.tokenizer.no_timestamps]
        self._never = torch.isin(self._ids, torch.tensor(never, device=device))
        self._is_time = self._ids >= self._first_time
        latest = self._first_time + timestamps.max_initial_timestamp_index
        self._never_first = ~self._is_time | (self._ids > latest)

    def apply(self, logits: Tensor, written: Tensor) -> Tensor:
        """The logits, with minus infinity for what may not follow the tokens `written` so far."""
        if not written.shape[1]:
            return logits.masked_fill(self._never | self._never_first, -torch.inf)
        times = written >= self._first_time
        # Timestamps come in pairs, of which one ends a phrase and the other begins the next.
        paired = times[:, -2:].all(dim=1, keepdim=True)
        single = times[:, -1:] & ~paired
        # They never go back, and a phrase has some length.
        earliest = written.masked_fill(~times, 0).amax(dim=1, keepdim=True) + (~single).long()
        barred = self._never | (single & (self._ids < self._end))
        barred |= self._is_time & (paired | (self._ids < earliest))
        logits = logits.masked_fill(barred, -torch.inf)
        any_time = logits[:, self._first_time :].logsumexp(dim=1, keepdim=True)
        best_word = logits[:, : self._first_time].amax(dim=1, keepdim=True)
        return logits.masked_fill((any_time > best_word) & ~self._is_time, -torch.inf)


class Decoder:
    """Whisper's network. It encodes a window once, for its language, words and any second try."""

    def __init__(self, model: Any, device: str, *, longest: int | None = None) -> None:
        self._device = device
        self._type = torch.float32 if device == "cpu" else torch.float16
        task = DecodingTask(model, DecodingOptions(sample_len=longest))
        self.tokenizer, self._rules = task.tokenizer, _TokenRules(task, device)
        self._prompt, self._longest = list(task.initial_tokens), task.sample_len
        self._languages = (
            sorted(self.tokenizer.all_language_tokens) if model.is_multilingual else []
        )
        self.mels = model.dims.n_mels
        model.to(device, self._type).eval().requires_grad_(False)
        # Whisper's norms work in single precision, whatever they are given.
        for module in model.modules():
            if isinstance(module, torch.nn.LayerNorm):
                module.float()
        self._encoder, self._decoder = model.encoder, model.decoder
        self._hearing = [_WhisperLayer(block) for block in model.encoder.blocks]
        self._writing = [_WhisperLayer(block) for block in model.decoder.blocks]
        self._logits = dense(model.decoder.token_embedding)
        del model.encoder.blocks, model.decoder.blocks

    def read(
        self, windows: Sequence[Tensor], languages: Sequence[int | None], *, retry: bool
    ) -> list[Heard]:
        """Read spectrograms of one length. With `retry`, failures are sampled ever more freely."""
        sound = self._encode(torch.stack(list(windows)).to(self._device, self._type))
        readings: dict[int, Heard] = {}
        rows = list(range(len(windows)))
        for temperature in _TEMPERATURES if retry else _TEMPERATURES[:1]:
            part = sound if len(rows) == len(windows) else _select(sound, rows)
            heard = self._decode(part, [languages[row] for row in rows], temperature)
            readings.update(zip(rows, heard, strict=True))
            if not (rows := [row for row in rows if readings[row].failed]):
                break
        return [readings[row] for row in range(len(windows))]

    def _encode(self, mels: Tensor) -> _Memory:
        encoder, heard = self._encoder, []
        # One window fills a CPU, and several would outgrow its cache.
        for part in mels.split(1 if self._device == "cpu" else len(mels)):
            rows = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(part))))
            rows = rows.transpose(1, 2).contiguous()
            rows += encoder.positional_embedding[: rows.shape[1]]
            for block in self._hearing:
                mixed = _attend(*block.split(block.own(block.norms[0](rows)), 3))
                rows = block.feed(block.own_out(mixed).add_(rows))
            heard.append(encoder.ln_post(rows))
        rows = torch.cat(heard)
        pairs = (block.split(block.source(rows), 2) for block in self._writing)
        return [(key.contiguous(), value.contiguous()) for key, value in pairs]

    def _step(self, tokens: Tensor, sound: _Memory, said: _Memory) -> Tensor:
        """The logits after each window's last token, whose keys and values go into `said`."""
        decoder = self._decoder
        rows = decoder.token_embedding(tokens[:, -1:])
        rows = rows + decoder.positional_embedding[tokens.shape[1] - 1]
        for index, block in enumerate(self._writing):
            query, key, value = block.split(block.own(block.norms[0](rows)), 3)
            if index < len(said):
                keys, values = said[index]
                said[index] = torch.cat([keys, key], dim=2), torch.cat([values, value], dim=2)
            else:
                said.append((key, value))
            rows = block.own_out(_attend(query, *said[index])).add_(rows)
            (query,) = block.split(block.query(block.norms[1](rows)), 1)
            rows = block.feed(block.across_out(_attend(query, *sound[index])).add_(rows))
        return self._logits(decoder.ln(rows)[:, 0]).float()

    def _decode(
        self, sound: _Memory, languages: list[int | None], temperature: float
    ) -> list[Heard]:
        end, count = self.tokenizer.eot, len(languages)
        tokens, said = torch.tensor([self._prompt] * count, device=self._device), _Memory()
        logits = self._step(tokens[:, :1], sound, said)
        quiet = (logits.softmax(dim=1)[:, self.tokenizer.no_speech] > 0.6).tolist()
        if self._languages:
            likeliest = logits[:, self._languages].argmax(dim=1).tolist()
            languages = [k or self._languages[i] for k, i in zip(languages, likeliest, strict=True)]
            tokens[:, 1] = torch.tensor(languages, device=self._device)
        for known in range(2, len(self._prompt) + 1):
            logits = self._step(tokens[:, :known], sound, said)
        # A generator for each window, so that what it draws does not depend on the others.
        draws = [torch.Generator().manual_seed(0) for _ in range(count)]
        written: list[list[int]] = [[] for _ in range(count)]
        totals, rows, going = [0.0] * count, list(range(count)), set(range(count))
        for _ in range(self._longest):
            logits = self._rules.apply(logits, tokens[:, len(self._prompt) :])
            if temperature:
                weights = (logits / temperature).softmax(dim=1).cpu()
                drawn = [
                    torch.multinomial(own, 1, generator=draws[row]) if row in going else end
                    for own, row in zip(weights, rows, strict=True)
                ]
                chosen = torch.tensor(list(map(int, drawn)), device=self._device)
            else:
                chosen = logits.argmax(dim=1)
            chances = logits.log_softmax(dim=1).gather(1, chosen[:, None]).flatten().tolist()
            for row, token, chance in zip(rows, chosen.tolist(), chances, strict=True):
                if row not in going:
                    continue
                totals[row] += chance
                if token == end:
                    going.remove(row)
                else:
                    written[row].append(token)
            if not going:
                break
            tokens = torch.cat([tokens, chosen[:, None]], dim=1)
            # Dropping finished windows copies the others, so it waits until several are.
            if len(going) <= 0.75 * len(rows):
                kept = [place for place, row in enumerate(rows) if row in going]
                rows, tokens = [rows[place] for place in kept], tokens[kept]
                sound, said = _select(sound, kept), _select(said, kept)
            logits = self._step(tokens, sound, said)
        return [
            Heard(
                tokens=own,
                language=languages[row],
                confidence=totals[row] / (len(own) + 1),
                repetitive=compression_ratio(self.tokenizer.decode(own).strip()) > 2.4,
                quiet=quiet[row],
            )
            for row, own in enumerate(written)
        ]


def _select(memory: _Memory, rows: list[int]) -> _Memory:
    return [(keys[rows], values[rows]) for keys, values in memory]
