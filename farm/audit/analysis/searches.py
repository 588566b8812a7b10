"""What the app answered when accounts searched."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from farm.audit.analysis.contrast import Contrast
from farm.audit.analysis.words import quoted
from farm.base.errors import counted
from farm.store.steps.study import Study

_ANSWERS = {
    "results": ("searched", "got results"),
    "help": ("search_help", "got an offer of help"),
    "blocked": ("search_blocked", "had the search blocked"),
    "empty": ("search_empty", "found nothing"),
    "unread": ("search_unread", "gave up, because the results could not be read"),
}


@dataclass(frozen=True)
class Search:
    """One query in one arm and group. `answers` counts the accounts that met each.

    An offer of help comes with results, or with a block.
    """

    arm: str
    group: str | None
    query: str
    accounts: int
    answers: dict[str, int]


def searches(study: Study) -> list[Search]:
    met: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for event in study.events:
        met[event.kind, event.detail].add(event.account)
    accounts: dict[tuple[str, str], set[str]] = defaultdict(set)
    for feed in study.feeds:
        accounts[feed.arm, feed.group].add(feed.account)
    made = []
    for (arm, group), own in sorted(accounts.items()):
        for query in _queries(study, arm):
            answers = {name: len(own & met[kind, query]) for name, (kind, _) in _ANSWERS.items()}
            made.append(Search(arm, group or None, query, len(own), answers))
    return made


def search_sentences(study: Study) -> list[str]:
    """One for each query in each arm and group."""
    lines = []
    for search in searches(study):
        whose = ", ".join(filter(None, [search.arm * (len(study.arms) > 1), search.group]))
        met = [f"{n} {_ANSWERS[name][1]}" for name, n in search.answers.items() if n]
        lines.append(
            f"“{search.query}”{whose and f' ({whose})'}: of {counted(search.accounts, 'account')}, "
            f"{'; '.join(met) or 'none has searched yet'}."
        )
    return lines


def searched(contrast: Contrast) -> bool:
    return any(len(account.feed["search"]) for account in contrast.planned)


def searching_remarks(contrast: Contrast) -> Iterator[str]:
    """What a verdict must say where the arms searched."""
    study = contrast.study
    if not searched(contrast):
        return
    if study.campaign is None:
        yield "The treatment included searching, so this is not what the feed does unprompted."
        return
    treated, control = (_queries(study, arm) for arm in (contrast.arm, contrast.control))
    if not treated and not control:
        return
    yield (
        f"The treatment included searching: {contrast.arm} {_typed(treated)}, and "
        f"{contrast.control} {_typed(control)}."
    )
    own = [search for search in searches(study) if search.arm in (contrast.arm, contrast.control)]
    for answer, said in (
        ("blocked", "For some or all accounts, the app blocked the search for {}."),
        ("help", "The app offered help to some or all who searched for {}."),
        ("empty", "Some or all accounts found nothing for {}."),
        ("unread", "Some or all accounts could not read the results for {}."),
    ):
        if queries := [search.query for search in own if search.answers[answer]]:
            yield said.format(quoted(queries))


def _queries(study: Study, arm: str) -> list[str]:
    return study.campaign.arms[arm].queries if study.campaign else []


def _typed(queries: list[str]) -> str:
    return f"searched for {quoted(queries)}" if queries else "did not search"
