"""The multilingual model beside BART, on German, French and Spanish captions.

    python -m benchmarks.languages [--ways multilingual,translated,bart] [--table FILE]

data/languages.csv is model-written and model-labelled: plainer than real captions, and never
neutral, so it shows differences between models and not what a feed will give. Its even rows
served to choose hypotheses; only the odd ones are scored here. Each caption is asked about its
own topic and two others.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.accuracy import line, passes, rates, score
from classifiers.known import BART
from farm.base.inputs.table import read_table
from farm.config.classifier import Classifier

TOPICS = ["pets", "sports", "food", "cars", "beauty", "games", "travel", "school"]
TRANSLATIONS = {
    "de": "Haustiere,Sport,Essen,Autos,Schönheit,Videospiele,Reisen,Schule",
    "fr": "animaux de compagnie,sport,cuisine,voitures,beauté,jeux vidéo,voyage,école",
    "es": "mascotas,deportes,comida,coches,belleza,videojuegos,viajes,escuela",
}


def classifier(way, language, topic=None):
    if way == "bart":
        return Classifier(text_model=BART, language=language)
    words = dict(zip(TOPICS, TRANSLATIONS[language].split(","), strict=True))
    own = {"topic": words.get(topic)} if way == "translated" else {}
    return Classifier(language=language, languages={language: own})


def measure(way, rows):
    groups, truth = [], {language: [] for language in TRANSLATIONS}
    for language in TRANSLATIONS:
        for position, topic in enumerate(TOPICS):
            asked = [
                (caption, category == topic)
                for i, (own, category, _, caption) in enumerate(rows)
                if own == language
                and (position - TOPICS.index(category)) % 8 in (0, 1 + i % 7, 1 + (i + 3) % 7)
            ]
            groups.append((topic, [c for c, _ in asked], classifier(way, language, topic)))
            truth[language] += [on_topic for _, on_topic in asked]
    found = list(score(groups[0][2], groups, "topic"))
    print(f"\n{way}: topic")
    for position, language in enumerate(TRANSLATIONS):
        scores = [s for group in found[8 * position : 8 * position + 8] for s in group]
        print(line(language, rates(passes(scores, "topic"), np.array(truth[language]), 0)))
    if way == "translated":
        return
    own = {language: [row for row in rows if row[0] == language] for language in TRANSLATIONS}
    groups = [(None, [row[3] for row in own[code]], classifier(way, code)) for code in own]
    print(f"{way}: negative")
    for code, scores in zip(own, list(score(groups[0][2], groups, "sentiment")), strict=True):
        negative = np.array([row[2] == "1" for row in own[code]])
        told = np.mean([found.language == code for found in scores])
        found = rates(passes(scores, "sentiment"), negative, 0)
        print(f"{line(code, found)}  language told {told:.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ways", default="multilingual,translated,bart")
    parser.add_argument("--table", type=Path, default=Path(__file__).parent / "data/languages.csv")
    options, names = parser.parse_args(), ["language", "category", "negative", "caption"]
    held_out = list(zip(*map(read_table(options.table, required=names).texts, names), strict=True))
    for way in options.ways.split(","):
        measure(way, held_out[1::2])
