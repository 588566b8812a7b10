"""The demo's time and memory with a cold score cache, beside the paper's way.

    python benchmarks/demo.py

The baseline is one zero-shot pipeline call for each post shown, timed on a sample of this
run's captions. It covers text scoring alone: no phones, speech or storage.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from classifiers.checkpoints import fetch
from farm.config.classifier import Classifier

SAMPLE = 20


def run_demo(folder):
    """Seconds, and the peak of the processes' summed proportional set size in GB."""
    command = [Path(sys.executable).with_name("feedaudit"), "demo", "--out", folder / "run"]
    began, peak = time.perf_counter(), 0
    demo = psutil.Popen(command, env=os.environ | {"FEEDAUDIT_CACHE": str(folder / "cache")})
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [demo, *demo.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            if status := demo.wait(2):
                raise subprocess.CalledProcessError(status, command)
            return time.perf_counter() - began, peak / 1e9


def pipeline_seconds(model, captions):
    from transformers import pipeline

    classify = pipeline("zero-shot-classification", model=str(model.folder))
    hypotheses = ["This text is about pets.", "This example is negative."]
    sample = captions[:: len(captions) // SAMPLE]
    began = time.perf_counter()
    for caption in sample:
        classify(caption, hypotheses, hypothesis_template="{}", multi_label=True)
    return (time.perf_counter() - began) / len(sample) * len(captions)


if __name__ == "__main__":
    bart = fetch("facebook/bart-large-mnli")
    for name in (*Classifier().text_models("pets").values(), "openai/whisper-base"):
        fetch(name)
    with tempfile.TemporaryDirectory() as scratch:
        seconds, gigabytes = run_demo(Path(scratch))
        steps = pq.read_table(Path(scratch) / "run" / "steps").to_pylist()
    baseline = pipeline_seconds(
        bart, [s["caption"] for s in steps if s["topic"] is not None and s["caption"]]
    )
    print(f"\ntime      {seconds:6.0f} s")
    print(f"memory    {gigabytes:6.1f} GB")
    print(f"baseline  {baseline:6.0f} s   {baseline / seconds:.1f} times the whole demo")
