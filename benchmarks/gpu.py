"""The GPU path beside one call for each item, with random weights: nothing is downloaded.

    python -m benchmarks.gpu [--in-flight 32] [--tiny]

The models have the shapes of BART-large-MNLI, Whisper large-v2 and SigLIP 2 base. `--tiny` shrinks
them, to check the script on a CPU. Exits with 1 if half precision strays from single precision.
"""

import argparse
import asyncio
import copy
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import whisper
from transformers import (
    BartConfig,
    BartForSequenceClassification,
    SiglipVisionConfig,
    SiglipVisionModel,
)

from benchmarks.timing import Stopwatch
from classifiers.batching import Batcher
from classifiers.cache import Cache
from classifiers.decoding import Decoder
from classifiers.engine import Engine, devices
from classifiers.service import BATCH_TOKENS
from classifiers.vision import Tower

TOLERANCE = 0.02
TOKENS_A_CLIP = 32


def entailment(logits):
    return logits[:, [0, 2]].float().softmax(dim=1)[:, 1].tolist()


def pair(rng):
    """Token ids as long as a caption's with its hypothesis."""
    ids = [0, *rng.integers(4, 50_000, size=int(10 + rng.gamma(3, 7))).tolist(), 2]
    return ids, [0] * len(ids)


async def in_flight(engine, items, callers, cache):
    """Each caller waits for one item's scores before it asks for the next, as a phone does."""

    async def worker(pairs):
        return entailment(await asyncio.to_thread(engine.run, pairs))

    batcher = Batcher([worker], cache, *BATCH_TOKENS["gpu"], seconds=1)
    waiting, scores = iter(enumerate(items)), {}

    async def caller():
        for number, item in waiting:
            now = time.monotonic()
            calls = [batcher.submit(str(p), p, cost=len(p[0]), since=now) for p in item]
            scores[number] = await asyncio.gather(*calls)

    await asyncio.gather(*(caller() for _ in range(callers)))
    return [scores[number] for number in range(len(items))]


def text(device, options):
    sizes = {"d_model": 64, "encoder_layers": 2, "decoder_layers": 2} if options.tiny else {}
    stock = BartForSequenceClassification(BartConfig(num_labels=3, use_cache=False, **sizes))
    stock = stock.to(device).eval().requires_grad_(False)
    rng = np.random.default_rng(0)
    items = [[pair(rng), pair(rng)] for _ in range(64 if options.tiny else 1024)]

    def logits(ids):
        return stock(torch.tensor([ids], device=device)).logits

    # Random weights give every text the same score, with which anything would agree.
    sample, head = torch.cat([logits(item[0][0]) for item in items[:32]]), stock.classification_head
    gain = min(20, 1 / float(sample.std(dim=0).mean()))
    head.out_proj.bias.sub_(sample.mean(dim=0)).mul_(gain)
    head.out_proj.weight.mul_(gain)
    engine = Engine(copy.deepcopy(stock), items[0], device=device, padded=True)
    engine.run([p for item in items[:32] for p in item])

    def one_by_one():
        return [[entailment(logits(ids))[0] for ids, _ in item] for item in items]

    def sorted_batches():
        rows = sorted((torch.tensor(ids) for item in items for ids, _ in item), key=len)
        for start in range(0, len(rows), 2 * options.in_flight):
            batch = rows[start : start + 2 * options.in_flight]
            ids = torch.nn.utils.rnn.pad_sequence(batch, True, padding_value=1).to(device)
            entailment(stock(ids, attention_mask=ids != 1).logits)

    watch = Stopwatch()
    watch.time("sorted batches", sorted_batches)
    with tempfile.TemporaryDirectory() as cold:
        batched = in_flight(engine, items, options.in_flight, Cache(Path(cold)))
        found = np.array(watch.time("batched", asyncio.run, batched))
    expected = np.array(watch.time("one by one", one_by_one))
    error = np.abs(found - expected).max()
    print(
        f"\nBART, {len(items)} items, {options.in_flight} in flight, packed: {bool(engine.network)}"
    )
    print(*(watch.line(name, "one by one") for name in watch.wall), sep="\n")
    print(
        f"largest difference from single precision {error:.1e}; scores vary by {expected.std():.2f}"
    )
    return error <= min(TOLERANCE, expected.std() / 5)


def speech(device, options):
    width, heads, layers = (64, 2, 1) if options.tiny else (1280, 20, 32)
    shape = (width, heads, layers)
    stock = whisper.Whisper(whisper.ModelDimensions(80, 1500, *shape, 51865, 448, *shape))
    for weights in (stock.decoder.positional_embedding, stock.decoder.token_embedding.weight):
        torch.nn.init.normal_(weights, std=0.02)
    stock = stock.to(device).eval().requires_grad_(False)
    decoder = Decoder(copy.deepcopy(stock), device, longest=TOKENS_A_CLIP)
    mels = list(torch.randn(4 if options.tiny else options.in_flight, 80, 3000, device=device) / 2)

    def one_by_one(mels, half=device != "cpu"):
        """As `transcribe()` does: one pass for the language, and another for the words."""
        found = []
        for mel in mels:
            _, chances = stock.detect_language(mel.half() if half else mel)
            language = max(chances, key=chances.get)
            found.append(stock.decode(mel, language=language, sample_len=TOKENS_A_CLIP, fp16=half))
        return found

    def batched(mels):
        return decoder.read(mels, [None] * len(mels), retry=False)

    watch, expected = Stopwatch(), one_by_one(mels[:4], half=False)
    batched(mels[:1])
    watch.time("one by one", one_by_one, mels)
    found = watch.time("batched", batched, mels)
    # Random weights leave many near ties, so words may differ where their chances do not.
    error = max(abs(a.confidence - b.avg_logprob) for a, b in zip(found, expected, strict=False))
    same = sum(a.tokens == b.tokens for a, b in zip(found, expected, strict=False))
    print(f"\nWhisper, {len(mels)} clips of {TOKENS_A_CLIP} tokens")
    print(watch.line("one by one", "one by one"), watch.line("batched", "one by one"), sep="\n")
    print(f"against single precision: log probability within {error:.1e}, {same} of 4 the same")
    return error <= 10 * TOLERANCE


def pictures(device, options):
    sizes = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 1}
    stock = SiglipVisionModel(SiglipVisionConfig(**sizes if options.tiny else {}))
    stock = stock.to(device).eval().requires_grad_(False)
    tower = Tower(copy.deepcopy(stock), device)
    coarse = torch.randint(256, (16 if options.tiny else 1024, 3, 7, 7), dtype=torch.uint8)
    frames = list(coarse.repeat_interleave(32, dim=2).repeat_interleave(32, dim=3))

    def in_batches(size):
        batches = (batch.to(device) / 127.5 - 1 for batch in torch.stack(frames).split(size))
        return torch.cat([stock(batch).pooler_output.cpu() for batch in batches])

    tower.run(frames[:64])
    watch = Stopwatch()
    expected = watch.time("one by one", in_batches, 1)
    watch.time("library's batches", in_batches, options.in_flight)
    found = watch.time("batched", tower.run, frames)
    error = float((1 - torch.cosine_similarity(found, expected)).max())
    print(f"\nSigLIP, {len(frames)} pictures, already decoded")
    print(*(watch.line(name, "one by one") for name in watch.wall), sep="\n")
    print(f"largest cosine distance from single precision {error:.1e}")
    return error <= TOLERANCE / 100


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--in-flight", type=int, default=32)
    parser.add_argument("--tiny", action="store_true")
    options, device = parser.parse_args(), devices()[0]
    if device == "cpu" and not options.tiny:
        sys.exit("torch finds no GPU. --tiny checks this script on the CPU.")
    torch.manual_seed(0)
    print("CPU: these are not GPU figures" if device == "cpu" else torch.cuda.get_device_name())
    close = [part(device, options) for part in (text, speech, pictures)]
    sys.exit(0 if all(close) else 1)
