"""The processor time that the console takes to store an answer and give the next post.

    python -m benchmarks.answering

Three labellers share posts with two questions each, and all but the last 30 are answered, which is
the slowest case. The baseline reads answers.json with the standard library and writes it safely.
"""

import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from farm.audit.labels.changing import changing_labels
from farm.audit.labels.store import Label, Place
from farm.base import files
from tests.farm.ui.console.harness import Client, console
from tests.labelled_run import make_run

LEFT, ANSWERS = 30, 20


def measure(run, posts):
    make_run(run, accounts=10, goal={"topic": "pets", "sentiment": "negative"})
    with console(run) as client:
        client.submit("/runs/run/labels/sample", total=posts)
        labeller, *_ = [Client(client.new_labeller()) for _ in range(3)]
        with changing_labels(run) as stored:
            book = stored.codebook
            stored.answers.labels = [
                Label.at(Place(item, "both", name), 1001 + at % 3, "no", "person", book.version)
                for at, item in enumerate(sorted(stored.sample.due)[LEFT:])
                for name in book.questions
            ]
        page, times, plain = labeller.page(labeller.item), [], []
        for _ in range(ANSWERS):
            began = time.process_time()
            page = labeller.submit(labeller.item, **page.forms[0].fields, choice="no")
            times.append(time.process_time() - began)
            began = time.process_time()
            answers = json.loads((run / "labels/answers.json").read_text())
            files.write_text(run.parent / "plain.json", json.dumps(answers, indent=1))
            plain.append(time.process_time() - began)
    ours, baseline = statistics.median(times), statistics.median(plain)
    print(
        f"{posts:,} posts: {1000 * ours:.0f} ms an answer, {ours / baseline:.1f} times the "
        f"baseline of {1000 * baseline:.0f} ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FEEDAUDIT_STATE"] = f"{scratch}/state"
        for size in (400, 2000):
            (folder := Path(scratch, str(size))).mkdir()
            measure(folder / "run", size)
