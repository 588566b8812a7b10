"""The size of a kept picture, and how many of a post's words can still be read in it.

    python -m benchmarks.kept_pictures COVERS [--creators c1,c2] [--each 20]

COVERS has `picture` (a path from the table's folder) and `creator`. Each cover fills a virtual
phone's screen. The baseline is the words that OCR reads in the frame which the models get.
"""

import argparse
import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from classifiers.screen_text import ScreenTextModel
from farm.base.inputs.table import read_table
from farm.config.profile import load_profile
from farm.device.phones.capture import frame_of
from farm.virtual import read_catalogue
from farm.virtual.pictures import screenshot

BLOCK_BYTES = 4096

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("covers", type=Path)
    parser.add_argument("--creators", help="only these, such as those that nothing was tuned on")
    parser.add_argument("--each", type=int, default=20, help="posts of each creator")
    options = parser.parse_args()
    table, covers = read_table(options.covers, required=["picture", "creator"]), defaultdict(list)
    for creator, name in zip(table.texts("creator"), table.texts("picture"), strict=True):
        if not options.creators or creator in options.creators.split(","):
            covers[creator].append(str(options.covers.parent / name))
    post, crop = replace(read_catalogue()[0], screen_text=""), load_profile("tiktok").picture
    reader, rng = ScreenTextModel(None, device=None, threads=1), np.random.default_rng(0)
    sizes, words, kept = [], 0, 0
    for cover in (c for own in covers.values() for c in rng.permutation(own)[: options.each]):
        screen = screenshot([], "JPEG", replace(post, picture=str(cover)))
        both = [frame_of(screen, "<hierarchy/>", crop, small=small) for small in (False, True)]
        large, small = (str(text).casefold() for text in reader.read(both))
        readable = set(re.findall(r"\w{3,}", large))
        words, kept = words + len(readable), kept + sum(word in small for word in readable)
        sizes.append(len(both[1]))
    low, median, high = np.percentile(sizes, [5, 50, 95]) / 1000
    on_disk = np.mean([math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES for size in sizes]) / 1000
    print(f"{len(sizes)} covers of {len(covers)} creators")
    print(f"median {median:.1f} kB (5% to 95%: {low:.1f} to {high:.1f}); {on_disk:.1f} kB on disk")
    print(f"{kept} of {words} words are still read: {kept / words:.1%}")
