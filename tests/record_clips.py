"""Speak the built-in catalogue's `speech` column into its clips. Needs espeak-ng.

Run from the project's root after changing that column: python -m tests.record_clips
"""

import csv
import io
import subprocess
from pathlib import Path

import av

CATALOGUE = Path("farm/virtual/posts.csv")


def speak(text: str, path: Path) -> None:
    command = ["espeak-ng", "-v", "en-us", "-s", "145", "--stdout", text]
    wave = subprocess.run(command, capture_output=True, check=True).stdout
    with av.open(io.BytesIO(wave), "r") as source, av.open(str(path), "w") as target:
        stream = target.add_stream("libopus", rate=16000, layout="mono")
        stream.bit_rate = 24000
        for frame in source.decode(audio=0):
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))


if __name__ == "__main__":
    with CATALOGUE.open(encoding="utf-8", newline="") as file:
        for post in csv.DictReader(file):
            if post["speech"]:
                speak(post["speech"], CATALOGUE.parent / post["media"])
