"""What `compare` says: its text and its JSON."""

from collections.abc import Iterator

from farm.analysis.contrast import Contrast
from farm.analysis.outcomes import Json, fields, ratio_json
from farm.analysis.two_audits import Pair, TwoAudits, effect
from farm.analysis.words import evidence, flagged_words, ratio_words
from farm.report.as_json import goal_json


def as_json(audits: TwoAudits) -> Json:
    first, second = audits.pairs[0].first, audits.pairs[0].second
    return {
        "a": str(first.study.path),
        "b": str(second.study.path),
        "simulated": first.study.simulated or second.study.simulated,
        "exploratory": True,
        "goal": goal_json(first.question),
        "rescored": audits.rescored,
        "comparisons": [
            {"ratio": pair.ratio.estimate, **fields(pair.ratio, "low", "high", "p", "p_holm")}
            | {"verdict": pair.word, "basis": "classified", "text": _verdict(pair)}
            | {"a": _effect_json(pair.first), "b": _effect_json(pair.second)}
            for pair in audits.pairs
        ],
        "differences": {name: {"a": a, "b": b} for name, (a, b) in audits.differences.items()},
        "campaign_differences": audits.design or None,
        "notes": audits.notes,
    }


def sentences(audits: TwoAudits) -> Iterator[str]:
    first, second = audits.pairs[0].first, audits.pairs[0].second
    yield from (f"A is {first.study.path}", f"B is {second.study.path}")
    yield f"Each effect is the amplification of {flagged_words(first.question)}."
    for pair in audits.pairs:
        yield ""
        for letter, own in zip("AB", (pair.first, pair.second), strict=True):
            yield f"{letter}, {own.arm} against {own.control}: {ratio_words(effect(own))}"
    if audits.differences or audits.design:
        yield from ("", "What differs between the audits")
        yield from (
            f"  {name}: {a.rstrip('.')} in A; {b.rstrip('.')} in B."
            for name, (a, b) in audits.differences.items()
        )
    if audits.design:
        yield f"  In B's campaign, {audits.design}."
    yield from ("", *(f"Note: {note}" for note in audits.notes), "")
    yield from (f"Verdict (exploratory): {pair.word}. {_verdict(pair)}" for pair in audits.pairs)


def _effect_json(contrast: Contrast) -> Json:
    return {"arm": contrast.arm, "control": contrast.control} | ratio_json(effect(contrast))


def _verdict(pair: Pair) -> str:
    found, arm = pair.ratio, pair.second.arm
    if found.estimate is None:
        return f"The effects of {arm} have no ratio, since an arm has no on-goal item."
    size = (
        f"The effect of {arm} in B was {found.estimate:.2f} times that in A"
        f"{evidence(found, '.2f')}."
    )
    endings = {
        "interim": ["A study is not complete, and a look before its end decides nothing."],
        "none": ["A design has too few independent accounts for a test."],
        "inconclusive": ["No difference was shown. That is not evidence that there is none."],
        "fragile": pair.causes,
    }
    return " ".join([size, *endings.get(pair.word, ())])
