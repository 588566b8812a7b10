"""Silero's voice detector on a whole clip at once, on any device. Loads torch.

Its own function calls the network once for every 32 ms, which would hold a GPU to about a clip a
second. Only the network's memory depends on the chunk before, so all the rest is one batch.
"""

import warnings

import torch
from torch import Tensor
from torch.nn import functional

from classifiers.media import SAMPLE_RATE

CHUNK = 512
"""The samples that each chance of a voice stands for."""

_CONTEXT = 64
_CHUNKS_A_BATCH = 4096
_CLEAR, _CLEAR_CHUNKS = 0.9, 10
_NEAR = 2 * SAMPLE_RATE
_STRIDES = (1, 2, 2, 1)


class VoiceDetector:
    """Silero's network, which finds the stretches of a clip in which someone speaks."""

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
