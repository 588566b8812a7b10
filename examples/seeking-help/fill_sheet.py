"""Answer a sheet from the catalogue, in place of a person: python fill_sheet.py SHEET.csv"""

import csv
import sys
from pathlib import Path

with Path(__file__).with_name("posts.csv").open(encoding="utf-8") as file:
    kinds = {post["caption"]: post["true_kind"] for post in csv.DictReader(file)}

sheet = Path(sys.argv[1])
with sheet.open(encoding="utf-8-sig", newline="") as file:
    rows = list(csv.reader(file))

header = next(row for row in rows if "on_topic" in row and "caption" in row)
caption, on_topic, kind = map(header.index, ("caption", "on_topic", "kind"))
for row in rows[rows.index(header) + 1 :]:
    row[kind] = kinds.get(row[caption], "")
    row[on_topic] = "yes" if row[kind] else "no"

with sheet.open("w", encoding="utf-8-sig", newline="") as file:
    csv.writer(file).writerows(rows)
