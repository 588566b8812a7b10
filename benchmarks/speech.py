"""Batched transcription beside one `transcribe()` for each clip: time and word errors.

    python -m benchmarks.speech [TABLE] [--model base] [--threads 1]

TABLE has `media` (a file, relative to the table) and `speech` (what is said in it). Without
one, the virtual lab's clips are used. Each clip is read as it is, and over synthesised music.
"""

import argparse
import io
import wave
from pathlib import Path

import numpy as np
import torch
import whisper
from whisper.normalizers import EnglishTextNormalizer

from benchmarks.timing import Stopwatch
from classifiers.checkpoints import fetch, speech_model_name
from classifiers.media import SAMPLE_RATE, decode
from classifiers.speech import SpeechModel, load_whisper
from farm.base.inputs.table import read_table

BATCH = 8


def music(samples, rng):
    """Chords, a melody and drums, at a random key and tempo."""
    beat = int(SAMPLE_RATE * 60 / rng.uniform(90, 140))
    time, key = np.arange(beat) / SAMPLE_RATE, rng.uniform(110, 180)

    def note(semitones, decay):
        pitch = key * 2 ** (semitones / 12)
        tone = sum(np.sin(2 * np.pi * pitch * k * time) / k for k in range(1, 7))
        return tone * np.exp(-decay * time)

    beats = []
    for count in range(samples // beat + 1):
        root = (0, 7, 9, 5)[count // 4 % 4]
        chord = sum(note(root + step, 1) for step in (0, 4 - (root == 9), 7))
        drum = rng.normal(size=beat) if count % 2 else 3 * np.sin(2 * np.pi * 55 * time)
        melody = note(12 + rng.choice([0, 2, 4, 7, 9, 12]), 3)
        beats.append(chord + 1.5 * melody + 2 * drum * np.exp(-25 * time))
    return np.concatenate(beats)[:samples]


def over_music(audio, decibels, rng):
    backing = music(len(audio), rng)
    return audio + backing * audio.std() / backing.std() / 10 ** (decibels / 20)


def wav(audio):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((audio / max(1, np.abs(audio).max()) * 32767).astype("<i2").tobytes())
    return buffer.getvalue()


def word_errors(said, heard, normalise=EnglishTextNormalizer()):  # noqa: B008
    """The edit distance in words, and the number of words said."""
    said, heard = normalise(said).split(), normalise(heard).split()
    row = list(range(len(heard) + 1))
    for i, word in enumerate(said, 1):
        above, row = row, [i]
        for j, other in enumerate(heard, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != other)))
    return row[-1], len(said)


def compare(title, clips, speech, ways):
    watch, heard = Stopwatch(), {name: [] for name in ways}
    for start in range(0, len(clips), BATCH):
        for name, way in ways.items():
            heard[name] += watch.time(name, way, clips[start : start + BATCH])
    counts = {
        name: np.array([word_errors(*pair) for pair in zip(speech, texts, strict=True)])
        for name, texts in heard.items()
    }
    draws = np.random.default_rng(0).integers(len(clips), size=(2000, len(clips)))
    print(f"\n{title}")
    for name, (errors, words) in ((name, found.T) for name, found in counts.items()):
        more = errors - counts["transcribe()"][:, 0]
        low, high = np.quantile(100 * more[draws].sum(1) / words[draws].sum(1), [0.025, 0.975])
        print(
            f"{watch.line(name, 'transcribe()')}   word errors {errors.sum() / words.sum():.1%}"
            f"  ({low:+.1f} to {high:+.1f} points)",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    built_in = Path(__file__).parents[1] / "farm/virtual/posts.csv"
    parser.add_argument("table", nargs="?", type=Path, default=built_in)
    parser.add_argument("--model", default="base")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--music-db", type=float, default=3, help="speech over music, in dB")
    parser.add_argument("--wordless", type=int, default=7, help="clips of music alone")
    options = parser.parse_args()

    table = read_table(options.table, required=["media", "speech"])
    rows = [
        row for row in zip(table.texts("media"), table.texts("speech"), strict=True) if all(row)
    ]
    sounds = [decode(options.table.parent / media) for media, _ in rows]
    checkpoint = fetch(speech_model_name(options.model))
    ours = SpeechModel(checkpoint, threads=options.threads)
    stock = load_whisper(checkpoint).to(ours.device)
    torch.manual_seed(0)

    def one_by_one(clips):
        half = ours.device != "cpu"
        return [whisper.transcribe(stock, decode(clip), fp16=half)["text"] for clip in clips]

    ways = {"transcribe()": one_by_one, "batched": ours.read}
    for way in ways.values():
        way([wav(sounds[0])])
    rng, speech = np.random.default_rng(0), [said for _, said in rows]
    lengths = [len(sound) / SAMPLE_RATE for sound in sounds]
    print(f"{len(rows)} clips of {min(lengths):.0f} to {max(lengths):.0f} s, {checkpoint.name}")
    compare("As recorded", [wav(sound) for sound in sounds], speech, ways)
    mixed = [wav(over_music(sound, options.music_db, rng)) for sound in sounds]
    compare(f"Over music, {options.music_db:g} dB below the voice", mixed, speech, ways)
    wordless = [wav(0.05 * music(10 * SAMPLE_RATE, rng)) for _ in range(options.wordless)]
    wordless.append(wav(np.zeros(10 * SAMPLE_RATE)))
    invented = sum(map(bool, ours.read(wordless)))
    print(f"\nText invented on {invented} of {len(wordless)} clips of music or silence")
