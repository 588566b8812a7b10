"""How much a file may hold. docs/files.md gives each figure, and a test holds it to these."""

from pathlib import Path

from farm.base.errors import InputError

MB = 2**20

YAML_BYTES = 4 * MB
YAML_VALUES = 20_000
INVENTORY_VALUES = 200_000
YAML_LEVELS = 20
ARMS = 100
ACCOUNTS = 200_000
WORLD_VARIANTS = 1_000
"""The values under a world's `by_attribute`."""

PROFILE_BYTES = MB // 2
PROFILE_LABELS = 2_000
PROFILE_CHARACTERS = 100_000
"""In all of its labels. One of ours has about 200 labels and 6,000 characters."""
MATCHING_S = 1
"""Of processor time, for all of a profile's labels on one screen."""

SMALL_TEXT_BYTES = MB
"""A codebook, a key, a token, a list of keywords, and the code of a policy or a scorer."""
SCORER_BYTES = 512 * MB
"""All the data files of a scorer, which travel to each of its workers."""
KEYWORDS = 5_000

# Each of a detector's three heads has a value for each label, and one for each common word.
DETECTOR_BYTES = 32 * MB
DETECTOR_VALUES = 1_000_000

JSON_BYTES = 256 * MB
# Each takes some 70 bytes once it is parsed, and can be written in two.
JSON_VALUES = 10_000_000

ROWS = 5_000_000
STEP_ROWS = 50_000_000
"""For a table of steps, which is analysed by column."""
COLUMNS = 16_384
KEYS = 1_000
TEXT_TABLE_BYTES = 4096 * MB
LINE_BYTES = 64 * MB
SPARSE_CELLS = 20_000_000
"""Past this, a tenth of a table's cells must be in its file. Short rows leave the others out."""

PARQUET_BYTES = 256 * MB
PARQUET_RATIO = 1_000
"""Parquet may unpack to `PARQUET_BYTES`, or to so many times its size."""

WORKBOOK_BYTES = 512 * MB
WORKBOOK_CELLS = 10_000_000

ZIPPED_BYTES = 128 * MB
VIEWS = 1_000_000

DUMP_BYTES = 4 * MB
DUMP_NODES = 5_000
SCREENSHOT_BYTES = 50 * MB
SCREENSHOT_PIXELS = 40_000_000

JOURNAL_BYTES = 4096 * MB
RECORD_BYTES = 1024 * MB
"""The other files that grow with a run: its events, orders, snapshots and virtual labs."""


def in_words(size: int) -> str:
    """A number of bytes, such as "4 MB"."""
    if size < MB:
        return f"{size // 2**10} KB"
    return f"{size // MB} MB" if size < 2**30 else f"{size // 2**30} GB"


def check(where: Path | str, count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"{where}: over the limit of {most:,} {what}.")
