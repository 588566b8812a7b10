"""What a reader must know before trusting the findings."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from farm.audit.analysis.accounts import unscored_share
from farm.audit.analysis.choices import each_category
from farm.audit.analysis.findings import Findings
from farm.audit.analysis.provenance import scorer_changes
from farm.audit.analysis.ratios import blocks_words
from farm.audit.analysis.rows_used import rows_used
from farm.audit.analysis.words import bounds_words, by_arm, names
from farm.audit.labels.confirming import Confirmed
from farm.audit.labels.results import rate_words, without_accounts
from farm.base.errors import counted
from farm.base.terminal import duration
from farm.config.classifier import Classifier
from farm.config.items import LINKS_STOPPED
from farm.config.judge import JUDGED_SCORES, judged_words
from farm.store.pathway import LookTimes
from farm.store.steps.study import Study

_GIVEN = "The categories came with the data. feedaudit has not checked that they are right."


def caveats(findings: Findings) -> tuple[list[str], list[str]]:
    """Whole sentences: those that most decide how far the answer can be trusted, and the rest."""
    dataset = findings.study.dataset
    if dataset.warning:
        return [f"WARNING: {dataset.warning}"], []
    first = (_provenance, _missing, _classifier)
    then = [_treatment, _horizons, _worst_cases, _design, _sampled, _test]
    if not _compares(findings):
        first, then = (_counting, _missing, _provenance), [_treatment, _horizons]
    chief = [sentence for part in first for sentence in part(findings)]
    if dataset.integrity.status == "verified":
        chief.append("The steps are as they were recorded.")
    further = [*findings.study.notes, *dataset.integrity.notes]
    for part in then:
        further += part(findings)
    chief = without_accounts(chief) if findings.aliases else chief
    return list(dict.fromkeys(chief)), list(dict.fromkeys(further))


def _compares(findings: Findings) -> bool:
    """A study with one arm is only described, so its reader is told nothing of tests or causes."""
    return len(findings.study.arms) > 1


def _provenance(findings: Findings) -> Iterator[str]:
    study, question = findings.study, findings.question
    if _compares(findings) and study.dataset.undeclared:
        yield study.dataset.undeclared
    elif _compares(findings) and study.campaign:
        assigned = f"{counted(len(findings.main.accounts), 'account')} got their arms at random"
        if question.exploratory:
            yield f"{assigned}, but this test was chosen afterwards, so it is exploratory."
        else:
            yield f"{assigned}, and the test was fixed beforehand."
    if run := study.dataset.run:
        yield from scorer_changes(run)
    yield from study.dataset.caveats()
    if not study.finished:
        yield "The run is unfinished. These are interim figures, and no reason to stop early."
    if study.partial:
        labs = names(sorted({feed.lab for feed in study.feeds}))
        yield f"This is only the part of the study that ran in {labs}. Merge the other labs' runs."
    if question.rescored:
        yield f"Exploratory: the items were scored again, in memory, for '{question.topic}'."
    if "search" in study.schedule.lengths:
        yield "The accounts also searched, so this is not what the feed does unprompted."
    if idle := sorted(study.accounts_with("skip_only")):
        yield (
            "WARNING: for some or all of the run these accounts could only skip, because their "
            f"app profile was unconfirmed: {names(idle)}."
        ) + " Treated ones were then controls." * _compares(findings)


def _treatment(findings: Findings) -> Iterator[str]:
    """Whatever kept an account from doing what its arm does."""
    study = findings.study
    if nobody := sorted(study.follow_nobody):
        arms = {feed.arm for feed in study.feeds if feed.account in nobody}
        so = " There is no consented baseline."
        if any(findings.kept(arm) for arm in arms):
            so = " Those that do follow someone may differ from the other accounts."
        yield f"These accounts follow nobody, so they had no Following feed: {names(nobody)}.{so}"
    late = {arm: quality.late or 0 for arm, quality in study.arm_quality.items()}
    if any(late.values()):
        worst = study.arm_quality[max(late, key=late.__getitem__)]
        read_s, score_s, cause = worst.late_read_s, worst.late_score_s, ""
        if read_s is not None and score_s is not None:
            cause = f" On those items, {LookTimes(read_s, score_s).explain()}."
        weakens = "weakens a treatment" if _compares(findings) else "means fewer engagements"
        yield f"Items skipped for late scores, which {weakens}: {by_arm(late)}.{cause}"
    for arm, quality in study.arm_quality.items():
        if silent := {said: n for said, n in quality.judged.items() if said not in JUDGED_SCORES}:
            yield (
                f"The judge that steered '{arm}' gave no yes or no for {sum(silent.values()):,} of "
                f"{sum(quality.judged.values()):,} candidates ({judged_words(silent)}). There, the "
                "classifier's own score decided."
            )
    failed = {arm: (q.failed or 0) + (q.in_doubt or 0) for arm, q in study.arm_quality.items()}
    if any(count > 0.05 * study.arm_quality[arm].steps for arm, count in failed.items()):
        yield f"Many steps had an action that failed or is in doubt: {by_arm(failed)}."
    refused = {arm: quality.links_refused or 0 for arm, quality in study.arm_quality.items()}
    if any(refused.values()):
        yield f"Links that the platform refused, so that no speech was scored: {by_arm(refused)}."
    hidden = {arm: quality.posts_hidden or 0 for arm, quality in study.arm_quality.items()}
    if any(hidden.values()):
        yield (
            f"Posts that the platform's site hides as sensitive: {by_arm(hidden)}. They were "
            "scored without speech, and may be on the topic more often than other posts."
        )
    unheard = {arm: quality.other_media_errors or 0 for arm, quality in study.arm_quality.items()}
    if any(unheard.values()):
        yield f"Posts whose sound could not be read, as `media_error` says: {by_arm(unheard)}."
    if stops := [event.step for event in study.events if event.kind == LINKS_STOPPED]:
        where = ", in all arms," * _compares(findings)
        yield (
            f"After many refusals in a row, a lab stopped copying links{where} from step "
            f"{min(stops):,}. Later posts there were scored without speech or their whole caption."
        )
    unattended = {arm: quality.unattended_s for arm, quality in study.arm_quality.items()}
    if any(unattended.values()):
        spans = {arm: duration(seconds) for arm, seconds in unattended.items()}
        yield f"Items played unattended, which a platform takes for interest: {by_arm(spans, '')}."
    if stale := Counter(event.arm for event in study.events if event.kind == "unrecorded"):
        yield (
            "The run was resumed from an older copy, so these accounts were shown items, and may "
            f"have engaged with them, that are in no row: {by_arm(dict(stale))}."
        )
    if any(event.kind == "app_changed" for event in study.events):
        yield "The app was updated during the run."


def _horizons(findings: Findings) -> Iterator[str]:
    study, schedule = findings.study, findings.study.schedule
    if any(c.study.schedule.window_words != schedule.window_words for c in findings.comparisons):
        yield (
            "The arms differ in length, so a verdict may name a window of its own. The plain "
            f"shares and the figures cover {schedule.window_words}."
        )
    reached: dict[str, list[int]] = {}
    for account in findings.main.accounts:
        if len(account.feed["drive"]):
            reached.setdefault(account.feed.arm, []).append(account.feed["drive"].reached)
    ends = {arm: sorted({min(steps), max(steps)}) for arm, steps in sorted(reached.items())}
    each = {arm: " to ".join(f"{end:,}" for end in ends[arm]) for arm in ends}
    spans = by_arm(each, "") if _compares(findings) else "".join(each.values())
    unequal = len({step for steps in reached.values() for step in steps}) > 1
    if schedule.all_steps and schedule.stops_early:
        yield (
            f"WARNING: a stopping rule ends each drive, after this many steps: {spans}. The items "
            "that meet such a rule are picked for being on goal, so these shares are too high."
        )
    elif schedule.all_steps:
        rows = [len(account.window) for account in findings.main.accounts if not account.lost]
        if len(set(rows)) > 1:
            yield (
                f"Accounts have from {min(rows):,} to {max(rows):,} steps. Each counts the same, "
                "however many it has."
            )
    elif schedule.stops_early:
        yield (
            f"Unequal horizons: a stopping rule ends each drive, after this many steps: "
            f"{spans}. The items that meet such a rule are picked for being on goal, "
            f"so rates cover {schedule.window_words}, and drift and onset the drive's first "
            f"{schedule.horizon:,}."
            + ("" if study.campaign else " The p-values hold only if every arm had the same rule.")
        )
    elif unequal and study.campaign is None:
        yield (
            f"Unequal horizons: the drive lasted this many steps: {spans}. All "
            f"accounts are compared over the first {schedule.horizon:,}. Unless --steps gives the "
            "planned length, this is the horizon that keeps the most evidence. Stopping an account "
            "for what it was shown biases every figure. `--window all` counts every step."
        )
    elif unequal and study.finished:
        yield f"Unequal horizons: the drive lasted this many steps: {spans}."


def _what_counts(findings: Findings) -> Iterator[str]:
    yield rows_used(findings).sentence
    if findings.study.schedule.gaps:
        timed = any(contrast.find("speed") for contrast in findings.comparisons)
        yield (
            "The steps have gaps. So the shares are of the posts that were logged, which may be "
            f"unlike the whole feed{'' if timed else ', and no speed is given'}."
        )
    every, shown = len(findings.study.categories), each_category(findings.study)
    if every > len(shown) and findings.question.choices == shown:
        yield (
            f"Only the {len(shown)} commonest of the {every:,} categories are shown. Name any "
            "other with --outcome."
        )


def _missing(findings: Findings) -> Iterator[str]:
    yield from _what_counts(findings)
    lacking = (
        "any post that counts"
        if findings.study.schedule.all_steps
        else "half of the window or any scored item in it"
    )
    for arm, lost in findings.lost.items():
        count = f"{len(lost):,} of {len(lost) + len(findings.kept(arm)):,} ({names(lost)})"
        if lost and _compares(findings):
            yield (
                f"Lost in {arm}, for lacking {lacking}: {count}. Loss that depends on the arm can "
                "bias every figure."
            )
        elif lost:
            yield f"Accounts that are left out, for lacking {lacking}: {count}."
    if given_up := sorted(findings.study.withdrawn):
        yield f"A person withdrew these accounts during the run: {names(given_up)}."
    if findings.study.campaign is None and all(account.lost for account in findings.main.accounts):
        yield "Every account is lost. `step` must count the items shown, one by one."
    shares = {arm: unscored_share(kept) for arm in findings.lost if (kept := findings.kept(arm))}
    if any(shares.values()):
        many = "Many scores are missing. " if max(shares.values()) > 0.25 else ""
        fate = "can only be found by the random draw" if findings.main.by_labels else "are left out"
        each = by_arm(shares, ".1%") if _compares(findings) else f"{max(shares.values()):.1%}"
        yield f"{many}Posts with no score, as when they have no text to read, {fate}: {each}."


def _worst_cases(findings: Findings) -> Iterator[str]:
    for contrast in (c for c in findings.comparisons if c.verdicts):
        pair = f"{contrast.arm} against {contrast.control}"
        if bounds := contrast.lost_bounds:
            yield f"Worst case for the lost accounts in {pair}: {bounds_words(bounds)}."
        treated, control = contrast.unscored_shares
        notable = max(treated, control) > 0.25 or abs(treated - control) > 0.05
        if notable and (bounds := contrast.unscored_bounds):
            yield f"Worst case for the unscored posts in {pair}: {bounds_words(bounds)}."


def _design(findings: Findings) -> Iterator[str]:
    study = findings.study
    for contrast in findings.comparisons:
        design, pair = contrast.design, f"{contrast.arm} and {contrast.control}"
        if design is None:
            continue
        if contrast.shared_learner:
            yield f"Accounts among {pair} share a live learner, so they get no p and no interval."
        # A campaign treats an arm alike in every lab. Another tool's scenarios may each differ.
        if not study.campaign and len(design.blocks) > 1 and max(map(len, design.blocks)) <= 2:
            yield _one_account_an_arm(study, pair, len(design.blocks))
        if design.confounded:
            yield f"The arms {pair} are confounded with labs, groups or waves."
        elif contrast.uneven:
            yield (
                f"{blocks_words(contrast)} hold {pair} in unequal shares. Tests and averages "
                "compare accounts only within the same one, so they differ from plain averages."
            )
        if (start := contrast.find("balance")) and start.details.alike is False:
            yield (
                f"The arms {pair} differed at the start. Chance does that now and then, but so "
                "do accounts that were not fresh or not randomised, and, with no baseline phase, "
                "a platform that responds at once."
            )
    if len(groups := study.groups) > 1:
        if not study.groups_allotted:
            yield "Groups were not allotted at random, so comparing them is observational."
        yield (
            "A significant result for one group and none for another does not show that they "
            "differ. Only the comparisons between the groups test that."
        )
        present = {(a.feed.lab, a.feed.wave, a.feed.group) for a in findings.main.accounts}
        held = Counter((lab, wave) for lab, wave, group in present if group)
        if max(held.values(), default=0) == 1:
            yield "Groups are confounded with labs or waves, so no comparison of them is valid."
        elif min(held.values(), default=0) < len(groups):
            yield "Two groups are compared only in the labs and waves that hold both."


def _sampled(findings: Findings) -> Iterator[str]:
    if findings.main.by_labels and (own := findings.main.confirmed) and not own.complete:
        alike = "similar scores" if own.judged is None else "the same answer from the judge"
        yield (
            "Only a sample of the flagged posts was labelled. So one account's share is a rough "
            "estimate, which can even be below 0. In drawings, a flagged post with no label counts "
            f"as the average of those with {alike}, which can hide a difference."
        )


def _test(findings: Findings) -> Iterator[str]:
    if not any(verdict.p is not None for verdict in findings.verdicts):
        return
    if any(contrast.alike for contrast in findings.comparisons):
        yield (
            "The null hypothesis is that the treatment changes nothing for any account. So a small "
            "p can also mean that treated accounts vary more, around the same mean."
        )
    apart = "units" if any(c.permuted == "units" for c in findings.comparisons) else "accounts"
    if findings.study.campaign is None:
        yield f"{apart.title()} are assumed not to affect each other."
        return
    yield (
        f"{apart.title()} are assumed not to affect each other. If the treatment spills over to "
        "controls, as through a shared network address, the effect is larger than it looks."
    )


def _language_warnings(findings: Findings) -> Iterator[str]:
    """Nothing is known of the model behind a bare table's own scores."""
    study, manifest = findings.study, findings.study.dataset.manifest
    if study.campaign or findings.question.rescored or study.dataset.scored_from:
        classifier = manifest.campaign.classifier if manifest else Classifier()
        # Only the shares matter, so millions of items are thinned to thousands.
        thinning = max(1, sum(study.languages.values()) / 10_000)
        told = Counter({code: round(n / thinning) for code, n in study.languages.items()})
        if warning := classifier.language_warning(told.elements()):
            yield warning


def _classifier(findings: Findings) -> Iterator[str]:
    errors = findings.main.errors
    if findings.question.categories:
        yield _GIVEN
        return
    yield from _language_warnings(findings)
    if errors.unused and not findings.main.confirmed:
        yield errors.unused
    if errors.labels is None or errors.rates is None:
        if findings.main.confirmed:
            return
        yield (
            "The classifier is unvalidated for this topic. Every figure is about the items that it "
            "flags. Its errors can hide a true effect, or make one appear if the feed learns to "
            "serve the posts that it mistakes for the goal."
        )
        return
    rates = errors.rates
    yield f"The classifier, against {rates.items:,} labelled posts: {rate_words(rates)}."
    yield from errors.labels.notes
    for contrast in findings.every_comparison:
        if contrast.outcome.confirmed:
            continue
        if contrast.verdicts and contrast.errors.rates is None:
            yield f"No label checks the results on {contrast.question.goal_words()}."
        elif contrast.verdicts and not contrast.find("corrected"):
            yield "There is no corrected ratio where an arm has no account with usable labels."


def _counting(findings: Findings) -> Iterator[str]:
    """What a plain share counts."""
    outcome, errors = findings.main, findings.main.errors
    if outcome.basis == "given":
        yield _GIVEN
        return
    yield from _language_warnings(findings)
    if outcome.basis == "labels" and outcome.confirmed:
        yield (
            "A post counts only if the classifier found it and a label confirmed it. So the true "
            "shares may be higher."
        )
        yield from _labelled(outcome.confirmed)
    else:
        yield (
            "These are shares of the classifier's flags, which no labels confirm. For a rare topic "
            "most flags are wrong, so do not quote them as shares of the topic."
        )
        yield from filter(None, [errors.unused])
    if errors.labels and errors.rates:
        rates = errors.rates
        yield f"The classifier, on {rates.items:,} labelled posts: {rate_words(rates)}."
        yield from errors.labels.notes


def _labelled(confirmed: Confirmed) -> Iterator[str]:
    found, others = (confirmed.posts(candidates=which)[0] for which in (True, False))
    unsure = f" There is no definite answer for {n:,}." if (n := np.isnan(found).sum()) else ""
    yield (
        f"Of {counted(len(found), 'labelled post')} that scored high, labels confirmed "
        f"{np.nansum(found):,g}.{unsure}"
    )
    if len(others):
        yield (
            f"Of {counted(len(others), 'other post')}, drawn at random, {np.nansum(others):,g} "
            "turned out to fit too. Such missed posts are not in the shares."
        )


def _one_account_an_arm(study: Study, pair: str, blocks: int) -> str:
    sources = study.dataset.imported.sources if study.dataset.imported else []
    column = next((source.columns["lab"] for source in sources if "lab" in source.columns), "lab")
    labs = sorted({feed.lab for feed in study.feeds})
    each = f"{column} ({names(labs)})" if len(labs) == blocks else "lab, group and wave"
    return (
        f"Each {each} has at most one account an arm of {pair}, so none can show an effect by "
        "itself: chance alone often doubles one account's rate. Pooled, they describe one "
        "treatment only if it was the same in all."
    )
