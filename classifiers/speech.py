"""Transcripts from OpenAI's Whisper, behind Silero's voice detector. Loads torch."""

import json
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
import whisper
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from classifiers.checkpoints import Checkpoint
from classifiers.decoding import Decoder, Heard
from classifiers.engine import device_for, halving, prepare
from classifiers.errors import MediaError, loading
from classifiers.media import SAMPLE_RATE, decode
from classifiers.senses import Media

CHUNK = 512
"""The samples that each chance of a voice stands for."""

_CONTEXT = 64
_CHUNKS_A_BATCH = 4096
_CLEAR, _CLEAR_CHUNKS = 0.9, 10
_NEAR = 2 * SAMPLE_RATE
_STRIDES = (1, 2, 2, 1)

# Hugging Face's names for the weights, and openai-whisper's. Applied in this order.
_RENAMES = (
    ("model.", ""),
    (".layers.", ".blocks."),
    (".self_attn_layer_norm.", ".attn_ln."),
    (".encoder_attn_layer_norm.", ".cross_attn_ln."),
    (".final_layer_norm.", ".mlp_ln."),
    (".self_attn.", ".attn."),
    (".encoder_attn.", ".cross_attn."),
    (".q_proj.", ".query."),
    (".k_proj.", ".key."),
    (".v_proj.", ".value."),
    (".out_proj.", ".out."),
    (".fc1.", ".mlp.0."),
    (".fc2.", ".mlp.2."),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens.", "token_embedding."),
    ("encoder.layer_norm.", "encoder.ln_post."),
    ("decoder.layer_norm.", "decoder.ln."),
)


# Spectrogram frames, at 100 a second.
_WINDOW = 3000
_SHORT_WINDOW, _SHORT_CLIP = 1600, 1500
_MARGIN = 100
# Whisper never saw a short window in training, so a reading from one must be this sure to stand.
_SURE = -0.5
_WINDOWS_A_BATCH = {"cpu": 8, "cuda": 32}


class VoiceDetector:
    """Silero's network, which finds the stretches of a clip in which someone speaks.

    Its own function calls it once for every 32 ms, which would hold a GPU to about a clip a second.
    Only the network's memory depends on the chunk before, so here all the rest is one batch.
    """

    def __init__(self, device: str) -> None:
        threads = torch.get_num_threads()
        import silero_vad

        # Importing silero_vad drops torch to one thread.
        torch.set_num_threads(threads)
        with warnings.catch_warnings(action="ignore"):
            stored = silero_vad.load_silero_vad().state_dict()
        self._weights = {name.removeprefix("_model."): w.to(device) for name, w in stored.items()}
        self._memory = torch.nn.LSTM(128, 128, device=device).requires_grad_(False)
        names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        self._memory.load_state_dict({f"{n}_l0": self._weights[f"decoder.rnn.{n}"] for n in names})
        self._device, self._stretches = device, silero_vad.get_speech_timestamps_from_probs

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def chances(self, audio: Tensor) -> list[float]:
        """The chance of a voice in each chunk."""
        if not len(audio):
            return []
        padded = functional.pad(audio.to(self._device), (_CONTEXT, -len(audio) % CHUNK))
        weights, state, chances = self._weights, None, []
        for chunks in padded.unfold(0, _CONTEXT + CHUNK, CHUNK).split(_CHUNKS_A_BATCH):
            rows = functional.pad(chunks[:, None], (0, _CONTEXT), mode="reflect")
            waves = functional.conv1d(rows, weights["stft.forward_basis_buffer"], stride=128)
            rows = torch.hypot(*waves.chunk(2, dim=1))
            for layer, stride in enumerate(_STRIDES):
                own = (weights[f"encoder.{layer}.reparam_conv.{p}"] for p in ("weight", "bias"))
                rows = functional.conv1d(rows, *own, stride=stride, padding=1).relu()
            rows, state = self._memory(rows[:, :, 0], state)
            last = (weights[f"decoder.decoder.2.{part}"] for part in ("weight", "bias"))
            chances += (
                functional.conv1d(rows.relu()[:, :, None], *last).sigmoid().flatten().tolist()
            )
        return chances

    def find(self, audio: Tensor) -> list[tuple[int, int]]:
        """The first and last sample of each stretch of voice.

        A bark or a note can pass for a syllable, and Whisper would make words of it. So a stretch
        counts only if it is clearly a voice for some time, or lies near one that is.
        """
        chances = self.chances(audio)
        stretches = self._stretches(
            chances, sampling_rate=SAMPLE_RATE, audio_length_samples=len(audio)
        )
        spans = [(part["start"], part["end"]) for part in stretches]
        clear = [
            (start - _NEAR, end + _NEAR)
            for start, end in spans
            if sum(c > _CLEAR for c in chances[start // CHUNK : end // CHUNK + 1]) >= _CLEAR_CHUNKS
        ]
        return [
            (start, end) for start, end in spans if any(a < end and start < b for a, b in clear)
        ]


@dataclass
class _Clip:
    """A clip that is being read, window by window. Times are in frames."""

    mel: torch.Tensor
    voice: list[tuple[int, int]]
    seek: int = 0
    language: int | None = None
    words: list[int] = field(default_factory=list)

    def has_more(self) -> bool:
        """Whether any voice is still to come. If it is far off, move on to it."""
        ahead = [start for start, end in self.voice if end > self.seek + _MARGIN // 4]
        if ahead and self.mel.shape[1] - self.seek > _WINDOW:
            self.seek = max(self.seek, ahead[0] - _MARGIN)
        return bool(ahead) and self.seek < self.mel.shape[1]

    def window(self, frames: int) -> torch.Tensor:
        # As in `transcribe()`, the padding is zeros in the spectrogram, which is not silence.
        padded: torch.Tensor = whisper.pad_or_trim(self.mel[:, self.seek :], frames)
        return padded

    def take(self, reading: Heard, first_timestamp: int) -> None:
        """Keep the window's finished phrases, and move to where an unfinished one begins."""
        tokens, step = [] if reading.silent else reading.tokens, _WINDOW
        times = [2 * (token - first_timestamp) for token in tokens]
        breaks = [i for i in range(1, len(times)) if times[i - 1] >= 0 and times[i] >= 0]
        closed = len(times) > 1 and times[-2] < 0 <= times[-1]
        if breaks and not closed and times[breaks[-1] - 1] > 0:
            tokens, step = tokens[: breaks[-1]], times[breaks[-1] - 1]
        for first, last in pairwise([0, *(i for i in breaks if i < len(tokens)), len(tokens)]):
            if first == last:
                continue
            start = self.seek + times[first]
            end = self.seek + (times[last - 1] if times[last - 1] > 0 else _WINDOW)
            if any(a - _MARGIN < end and start < b + _MARGIN for a, b in self.voice):
                self.words += [token for token in tokens[first:last] if token < first_timestamp]
        self.language = self.language or (reading.language if tokens else None)
        self.seek += step


class SpeechModel:
    """Whisper behind a voice detector, because Whisper invents text on silence and music."""

    def __init__(
        self, checkpoint: Checkpoint, *, device: str | None = None, threads: int | None = None
    ) -> None:
        self.device = device_for(device, threads)
        self._detector = VoiceDetector(self.device)
        with loading(checkpoint.name):
            try:
                self._decoder = Decoder(load_whisper(checkpoint), self.device)
            except KeyError as error:
                raise ValueError("it is not a Whisper model") from error
        prepare(self.device)

    def read(self, files: Sequence[Media]) -> list[str | MediaError]:
        """What is said in each media file: empty if nobody speaks, or the reason for failure."""
        opened = halving(self._open_all, files)
        clips = [clip for clip in opened if isinstance(clip, _Clip)]
        tokenizer = self._decoder.tokenizer
        while clips := [clip for clip in clips if clip.has_more()]:
            short = [c for c in clips if c.mel.shape[1] - c.seek <= _SHORT_CLIP]
            tried = self._read(short if self.device == "cpu" else [], _SHORT_WINDOW)
            sure = {id(c): r for c, r in tried if r.confidence > _SURE and not r.repetitive}
            rest = self._read([clip for clip in clips if id(clip) not in sure], _WINDOW)
            readings = sure | {id(clip): reading for clip, reading in rest}
            for clip in clips:
                clip.take(readings[id(clip)], tokenizer.timestamp_begin)
        return [tokenizer.decode(c.words).strip() if isinstance(c, _Clip) else c for c in opened]

    def _open_all(self, files: Sequence[Media]) -> list[_Clip | MediaError]:
        # FFmpeg lets go of the interpreter, so clips are decoded side by side.
        with ThreadPoolExecutor(torch.get_num_threads()) as threads:
            return list(threads.map(self._open, files))

    def _open(self, media: Media) -> _Clip | MediaError:
        try:
            audio = torch.from_numpy(decode(media)).to(self.device)
        except MediaError as error:
            return error
        spans = self._detector.find(audio)
        if not spans:
            return _Clip(torch.empty(0, 0), [])
        # Each clip alone, since a spectrogram is clamped by its own maximum.
        mel = whisper.log_mel_spectrogram(audio, self._decoder.mels, padding=SAMPLE_RATE)
        hop = whisper.audio.HOP_LENGTH
        voice = [(start // hop, end // hop) for start, end in spans]
        return _Clip(mel[:, : len(audio) // hop].cpu(), voice)

    def _read(self, clips: list[_Clip], frames: int) -> list[tuple[_Clip, Heard]]:
        def read(batch: Sequence[_Clip]) -> list[Heard]:
            windows, languages = [c.window(frames) for c in batch], [c.language for c in batch]
            with torch.inference_mode():
                return self._decoder.read(windows, languages, retry=frames == _WINDOW)

        size = _WINDOWS_A_BATCH[torch.device(self.device).type]
        batches = [clips[start : start + size] for start in range(0, len(clips), size)]
        readings = [reading for batch in batches for reading in halving(read, batch)]
        return list(zip(clips, readings, strict=True))


def load_whisper(checkpoint: Checkpoint) -> Any:
    """Load Hugging Face's copy, so that every model has one source, one cache and a revision."""
    config = json.loads((checkpoint.folder / "config.json").read_text(encoding="utf-8"))
    dimensions = whisper.ModelDimensions(
        n_mels=config["num_mel_bins"],
        n_audio_ctx=config["max_source_positions"],
        n_audio_state=config["d_model"],
        n_audio_head=config["encoder_attention_heads"],
        n_audio_layer=config["encoder_layers"],
        n_vocab=config["vocab_size"],
        n_text_ctx=config["max_target_positions"],
        n_text_state=config["d_model"],
        n_text_head=config["decoder_attention_heads"],
        n_text_layer=config["decoder_layers"],
    )
    path = checkpoint.weights
    stored = (
        load_file(path)
        if path.suffix == ".safetensors"
        else torch.load(path, map_location="cpu", weights_only=True)
    )
    # The output projection is the token embedding, which openai-whisper does not store twice.
    stored.pop("proj_out.weight", None)
    model = whisper.Whisper(dimensions)
    model.load_state_dict({_rename(name): tensor for name, tensor in stored.items()}, strict=True)
    return model


def _rename(name: str) -> str:
    for theirs, ours in _RENAMES:
        name = name.replace(theirs, ours)
    return name
