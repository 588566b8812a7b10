"""An estimate's verdict, and the one wording that every reader gets."""

from collections.abc import Iterator
from typing import Any

from farm.audit.analysis import fragility
from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.estimate import Estimate, shares
from farm.audit.analysis.measure import Measure
from farm.audit.analysis.measures.amplification import AMPLIFICATION, labelled_ratios, of_flags
from farm.audit.analysis.measures.judged import JUDGED
from farm.audit.analysis.next_step import next_step
from farm.audit.analysis.searches import searching_remarks
from farm.audit.analysis.words import bounds_words, listed, sentence
from farm.audit.labels.run_labels import RunLabels

_NO_VERDICT_WORDS = ("higher", "lower")
# A contrast's worst-case bounds are bounds on these measures alone.
_BOUNDED = ("amplification", "confirmed")


def judge(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> None:
    """Give the estimate its word. An exploratory one is judged as strictly as a primary one."""
    if estimate.check:
        return
    contrast = contrast.with_direction(contrast.question.direction if estimate.primary else "both")
    estimate.refusal = _refusal(estimate, measure, contrast)
    estimate.word, estimate.causes = _word(estimate, measure, contrast)
    estimate.rejected = estimate.word in (measure.verdicts or _NO_VERDICT_WORDS)


def _word(
    estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast
) -> tuple[str, tuple[str, ...]]:
    """The verdict, and the causes for which it is no firmer."""
    if contrast.study.interim and not contrast.study.failure:
        return "interim", ()
    if estimate.refusal:
        return "none", ()
    if waits_for_labels(estimate, measure, contrast):
        return "unconfirmed", ()
    if _significant(estimate, contrast):
        if cause := measure.contradiction(estimate, contrast):
            return "contradicted", (cause,)
        word = (measure.verdicts or _NO_VERDICT_WORDS)[estimate.direction < 0]
        causes = tuple(measure.doubts(estimate, contrast))
        causes += (
            tuple(of_flags(contrast)) if measure.counts_flags and estimate.basis != "labels" else ()
        )
        if estimate.basis == "given" and measure is not AMPLIFICATION:
            causes += tuple(fragility.of_uncategorised(contrast))
        if estimate.basis == "labels" and not estimate.allows_for_sampling:
            causes += tuple(fragility.of_judge(contrast))
    elif estimate.equivalent:
        word, causes = "equivalent", tuple(fragility.of_equivalence(contrast))
    else:
        return "inconclusive", ()
    return "fragile" if causes else word, causes


def waits_for_labels(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> bool:
    """A sample from each account checks a test on flags, unless a model labelled it."""
    question = contrast.question
    stored = contrast.outcome.stored
    if isinstance(stored, RunLabels) and stored.rests_on_a_model and not question.on_flags:
        return estimate.basis == "labels" or measure.labelled(contrast) is not None
    if question.on_flags or estimate.basis == "labels" or measure.labelled(contrast) is None:
        return False
    checked = contrast.errors.samples and labelled_ratios(contrast)
    return question.asks_for_answers or not (checked and estimate.measured)


def _significant(estimate: Estimate[Any], contrast: Contrast) -> bool:
    return estimate.p_holm is not None and estimate.p_holm <= contrast.question.alpha


def _refusal(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> str | None:
    design, alpha = contrast.design, contrast.question.alpha
    if failure := contrast.study.failure:
        return failure
    if design and not estimate.measured and measure.name == "corrected":
        return None
    if design is None or not estimate.measured:
        return (design and estimate.refusal) or "An arm has no account with enough scored steps."
    if design.confounded:
        return "No lab, group or wave holds both arms, so no test can separate them."
    if min(contrast.units) == 1:
        one = "account" if min(contrast.sizes) == 1 else "unit"
        return (
            f"With one {one} in an arm the figures only describe: chance alone often doubles "
            "a rate."
        )
    if contrast.shared_learner:
        return (
            "Accounts that share a live learner are one unit, so the figures only describe. "
            "Freeze the policy, and run it on fresh accounts."
        )
    if refusal := estimate.refusal or _untreated(estimate, contrast):
        return refusal
    if estimate.p is None:
        return (
            f"Too few {contrast.permuted} have what this outcome needs, or their feeds do not vary."
        )
    if estimate.primary and (smallest := estimate.smallest_p_holm or 0) > alpha:
        many = " and so many tests" * (estimate.smallest_p <= alpha)
        fewer = " Name fewer outcomes with --outcome." * (len(contrast.question.choices) > 1)
        return (
            f"With so few {contrast.permuted}{many}, p cannot fall below {smallest:.3g}, so "
            f"nothing could show at {alpha:g}.{many and fewer}"
        )
    return _mostly_missing(estimate, contrast) if measure.verdicts else None


def _untreated(estimate: Estimate[Any], contrast: Contrast) -> str | None:
    """Arms that were treated alike say nothing of the treatment, however alike their feeds are."""
    study, idle = contrast.study, fragility.could_only_skip(contrast)
    arm = study.campaign.arms.get(contrast.arm) if study.campaign else None
    if arm is None or arm.policy in ("control", "following"):
        return None
    tally = study.arm_quality.get(contrast.arm)
    skipped = idle == contrast.sizes[0] or (tally and tally.skip_dwell_s is not None)
    never_acted = skipped and tally and tally.acted == 0
    if never_acted and not arm.queries:
        how = "could only skip" if idle else "never did more than skip"
        return f"Accounts in “{contrast.arm}” {how}, so the treatment was not tested."
    if 2 * idle > contrast.sizes[0] and (never_acted or not _significant(estimate, contrast)):
        return f"Most accounts in “{contrast.arm}” could only skip, for some or all of the run."
    return None


def _mostly_missing(estimate: Estimate[Any], contrast: Contrast) -> str | None:
    lacking = "have no label" if estimate.measure == "corrected" else "were lost to this outcome"
    for what, share, bounds in (
        (f"accounts {lacking}", contrast.lost_share(estimate), "lost_bounds"),
        ("posts have no score", max(contrast.unscored_shares), "unscored_bounds"),
    ):
        if share > 0.5:
            worst = estimate.measure in _BOUNDED and getattr(contrast, bounds)
            if not (worst and worst.sign_holds):
                return f"More than half of an arm's {what}, and they could reverse any finding."
    return None


def tell(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> None:
    """Give a judged estimate its label and its text. Its whole family must have been adjusted."""
    names = contrast.names(estimate)
    estimate.label = sentence(measure.title.format(**names)).removesuffix(".")
    if contrast.group:
        estimate.label += f", for {contrast.group} accounts"
    parts = []
    if estimate.word:
        estimate.finding = _finding(estimate, measure, contrast)
        parts += [estimate.finding, estimate.refusal or ""]
    if estimate.word == "unconfirmed":
        if estimate.primary and not contrast.outcome.confirmed:
            parts += [JUDGED.figures(own, contrast) for own in JUDGED.of(contrast)]
        if estimate.basis != "labels":
            parts.append("The classifier's flags give only a lead.")
            if estimate.primary and contrast.question.asks_for_answers:
                parts.append("They cannot tell the codebook's choices apart.")
        if not estimate.measured:
            parts += [shares(lead, points=True) for lead in AMPLIFICATION.of(contrast)]
    if estimate.measured:
        parts += [measure.figures(estimate, contrast), *estimate.causes]
        parts += _limits(estimate, measure, contrast)
    if estimate.primary and not contrast.study.failure:
        parts += searching_remarks(contrast)
    # Once labels are there, a measure that still waits says why.
    if estimate.word == "unconfirmed" and (estimate.primary or contrast.outcome.confirmed):
        parts.append(next_step(contrast.outcome).sentences)
    estimate.text = " ".join(filter(None, parts))


def _finding(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> str:
    sides = measure.sides or ("", "")
    suggestive = estimate.p is not None and estimate.p <= contrast.question.alpha
    looked_for = contrast.question.direction if estimate.primary else "both"
    leans = suggestive and estimate.word != "unconfirmed"
    side = int(estimate.direction < 0) if leans else measure.feared
    more = sides[{"up": 0, "down": 1}.get(looked_for, side)]
    clause = measure.says.format(more=more, **contrast.names(estimate))
    shown = clause if _significant(estimate, contrast) else estimate.equivalent or ""
    match estimate.word:
        case "none" if contrast.study.failure:
            return f"No verdict is given for “{contrast.arm}”."
        case "none":
            return f"No verdict is given on whether {clause}."
        case "interim":
            return f"The study is not complete, so it cannot yet say whether {clause}."
        case "unconfirmed" if contrast.outcome.confirmed:
            return f"Too few posts have labels to confirm whether {clause}."
        case "unconfirmed":
            whose = " from people" * bool(contrast.outcome.judged or estimate.basis == "labels")
            return f"No labels{whose} confirm yet whether {clause}."
        case "inconclusive" if suggestive:
            return f"The test suggests that {clause}, but among so many tests that could be chance."
        case "inconclusive":
            return f"It was not shown that {clause}."
        case "fragile" | "contradicted":
            return f"The test suggests that {shown}, but the result is not firm."
    return sentence(shown)


def _limits(estimate: Estimate[Any], measure: Measure[Any], contrast: Contrast) -> Iterator[str]:
    """What stands in the text itself, since a reader may stop there."""
    question = contrast.question
    if estimate.accounts not in (None, contrast.sizes):
        yield "Only {:,} + {:,} accounts have this outcome.".format(*estimate.accounts or ())
    if not estimate.primary:
        return
    if estimate.p is not None and contrast.permuted == "units":
        yield f"There were {contrast.sizes_words}. Tests and intervals count the units."
    steps = contrast.study.schedule.window_words
    if steps != contrast.outcome.study.schedule.window_words:
        yield f"This covers {steps}."
    if contrast.study.schedule.gaps:
        yield "The steps have gaps, so this is about the logged posts, and not the whole feed."
    if estimate.word == "inconclusive":
        yield "That is not evidence that there is no difference."
    if estimate.p is not None and question.direction != "both":
        yield "The test is one-sided, as " + ("asked." if question.exploratory else "declared.")
    if contrast.scope == "interaction":
        yield f"This is the interaction {contrast.factor}."
    elif contrast.factor:
        others = [factor.name for factor in question.factors if factor.name != contrast.factor]
        yield f"This is a main effect of {contrast.factor}, over all levels of {listed(others)}."
    yield from measure.remarks(estimate, contrast)
    if question.margin_ratio and estimate.equivalent and _significant(estimate, contrast):
        yield f"The ratio is within the declared margin of {question.margin_ratio:g} times."
    if lost := len(contrast.planned) - len(contrast.accounts):
        accounts, them = ("accounts", "them") if lost > 1 else ("account", "it")
        bounds = estimate.measure in _BOUNDED and contrast.lost_bounds
        worst = f"; with {them}, {bounds_words(bounds)}" if bounds else ""
        yield f"This leaves out {lost:,} lost {accounts}{worst}."
    if contrast.study.dataset.imported:
        yield "feedaudit did not randomise these arms, so this alone shows no cause."
    elif contrast.study.campaign is None:
        yield "This shows a cause only if the arms were assigned at random."
    if (share := max(contrast.unscored_shares)) > 0.25:
        yield f"Up to {share:.0%} of an arm's posts had no score."
    if not estimate.refusal and fragility.could_only_skip(contrast):
        yield f"For some or all of the run, accounts in “{contrast.arm}” could only skip."
