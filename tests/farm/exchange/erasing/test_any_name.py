"""Random names in random captions: the creator goes from every file, and nothing else changes."""

import hashlib
import json
import random
import shutil
from xml.sax.saxutils import quoteattr

import pytest

import feedaudit
from farm.config.items import fingerprint
from farm.store.journal import read_records, stamped
from tests.bench import Bench
from tests.farm.exchange.erasing.traces import contents, holding

ORDINARY = (
    *(".", "_", "..", "-", "Dog", "Justin", "Home", "and", "a", "7", "erased", "Like", "null"),
    *("🌸", "❤️", "👩‍👩‍👧", ".*", "(a+)+$", "[", "\\", "\\w", "$1", "../..", "/", "steps/", "%s"),
    *("小明", "Собака", "كلب", "राम", "민수", '"', "<b>", "&amp;", "=1+1", "Happy Day", "İ", "ß"),
)
ONLY_NAMES = ("jane_77", "just.in.time", "Mirela Vantongeren", "x_ß_9", "Ωmega77")
WORDS = (
    *("my dog", "#dog", "just in time", "Justin", "at Home", "Yes.", "a_b", "so...", "@Dogma"),
    *("@Dog.walker", "🌸", "小明", "моя собака", "1/2", "a Happy Day", "example.com/home"),
)
MENTIONS = ("@{}", "＠{}", "by@{}", "(@{})", "tiktok.com/@{}")
MASK = "[erased]"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("any-name") / "run"
    Bench(folder, steps=10, arms=["threshold", "control"], evidence=True).finish()
    shutil.rmtree(folder / "virtual/lab1")
    manifest = json.loads((folder / "manifest.json").read_text())
    real = {"virtual": None, "adb": "127.0.0.1:1"}
    phones = [{"serial": one["serial"], "account": one["account"]} for one in manifest["plan"]]
    manifest["inventory"]["labs"][0] |= real | {"phones": phones}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def random_post(rng, name, number):
    """A post, and what must be left of it."""
    if number == 0 or rng.random() < 0.2:
        own = {"author": name, "caption": f"secret{number}", "sound": f"original sound - {name}"}
        return own, {"caption": None, "sound": None}
    pairs = [(word, word) for word in rng.sample(WORDS, 4)]
    if name in ORDINARY:
        pairs.append((name, name))
    if rng.random() < 0.3:
        form = rng.choice(MENTIONS + ("follow {}",) * (name in ONLY_NAMES))
        pairs.append((form.format(rng.choice([name, name.upper()])), form.format(MASK)))
    rng.shuffle(pairs)
    captions = (", then ".join(parts) for parts in zip(*pairs, strict=True))
    sounds = ["Home by The Band"] * 2
    if rng.random() < 0.1:
        sounds = [f"original sound - {credited}" for credited in (name, MASK)]
    return tuple(
        {"author": f"maker{number}", "caption": caption, "sound": sound}
        for caption, sound in zip(captions, sounds, strict=True)
    )


def dump_of(post):
    views = {"title": post["author"], "desc": post["caption"]}
    views |= {"tab": "Home", "button": "Like", "dot": ".", "count": "7"}
    nodes = (f'<node text={quoteattr(views[id])} resource-id="app:id/{id}"/>' for id in views)
    return f"<hierarchy>{''.join(nodes)}</hierarchy>".encode()


def with_posts(run, posts):
    for journal in sorted(run.glob("journals/*.jsonl")):
        records = list(read_records(journal))
        for record in records:
            post = posts.get((journal.stem, record.get("step")), [None])[0]
            if record["type"] == "seen":
                record |= post | {"fingerprint": fingerprint(**post)}
            for name in (name for name in record.get("files", ()) if name.endswith(".xml")):
                (run / name).write_bytes(dump_of(post))
                record["files"][name] = hashlib.sha256(dump_of(post)).hexdigest()
        for copy in (journal, run / "spool" / journal.name):
            copy.write_text("".join(f"{stamped(record)}\n" for record in records))
    (run / "seal.json").unlink()
    assert feedaudit.verify(run, rebuild=True).ok


def random_name(rng):
    """Its first letter keeps it apart from every other word here."""
    return "ж" + "".join(rng.choices("abQ019._-*+?()[]|\\^$/'\"é小🌸", k=rng.randint(0, 12)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(len(ORDINARY + ONLY_NAMES) + 15))
def test_only_the_creator_goes(template, tmp_path, seed):
    rng, run = random.Random(seed), shutil.copytree(template, tmp_path / "run")
    (name,) = (ORDINARY + ONLY_NAMES)[seed : seed + 1] or [random_name(rng)]
    places = [(session, step) for session in ("s0001", "s0002") for step in range(10)]
    posts = {place: random_post(rng, name, number) for number, place in enumerate(places)}
    with_posts(run, posts)
    for users_own in ("notes.csv", "data.json", "draft.tmp", "evidence/s0001/mine.xml"):
        (run / users_own).write_text(f'"{name}", "@{name}"')
    rows, before = feedaudit.steps(run).to_pylist(), contents(run)

    preview = feedaudit.erase(run, creator=name, preview=True).to_dict()
    assert contents(run) == before
    erased = feedaudit.erase(run, creator=name, yes=True).to_dict()

    assert feedaudit.verify(run).ok
    gone, own = set(), [row for row in rows if row["author"] == name]
    for old, new in zip(rows, feedaudit.steps(run).to_pylist(), strict=True):
        post, left = posts[old["session_id"], old["step"]]
        if old["author"] == name:
            left |= {key: new[key] for key in ("author", "fingerprint") if "erased-" in new[key]}
            assert len(left) == 4
        assert new == old | left
        if post != left:
            stem = f"evidence/{old['session_id']}/{old['step']:06}"
            gone |= {f"{stem}.xml", f"{stem}.jpg"}
    after = contents(run)
    assert {file for file in before.keys() - after.keys() if ".snapshot" not in file} == gone
    for file in after.keys() & before.keys():
        if not file.startswith(("steps/", "journals/", "spool/", "manifest", "seal")):
            assert after[file] == before[file]
    traces = ["secret", *(row["fingerprint"] for row in own)]
    if name in ONLY_NAMES or (name.startswith("ж") and len(name) > 4):
        traces += [name, json.dumps(name)[1:-1]]
    assert set(holding(run, *traces)) <= set(erased["unchecked"])
    assert len(erased["unchecked"]) == 4
    counts = {"steps": len(own), "mentions": len(gone) // 2 - len(own), "files_removed": len(gone)}
    assert counts.items() <= erased.items() and counts.items() <= preview.items()
