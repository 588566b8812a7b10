"""What `validate` finds: its --json output, and the stored validation.json."""

from collections.abc import Sequence

from pydantic import BaseModel

from farm.audit.labels.store import Modality, Question, Stored
from stats import holm
from stats.agreement import Agreement
from stats.bias import SplitCheck
from stats.error_rates import ErrorRates, Rate, Suggestion


class ModalityRow(BaseModel):
    """Two rows of AutoLike's Table 3: the class asked about, and `other`, its complement."""

    modality: Modality
    errors: ErrorRates
    other: ErrorRates


class Paired(BaseModel):
    """`first` less `second`, over the items that have both."""

    first: Modality
    second: Modality
    items: int
    difference: float
    p: float
    holm: float


class Group(BaseModel):
    """`items` and `authors` count all that have a score, and `errors` the labelled ones."""

    name: str
    items: int
    authors: int
    mean_score: float
    errors: ErrorRates | None
    split_check: SplitCheck | None


class Test(BaseModel):
    """`holm` is adjusted within the test's family. `paper_p` is the item-level ANOVA's."""

    p: float
    holm: float
    paper_p: float | None = None


class GroupPair(Test):
    first: str
    second: str


class Grouping(BaseModel):
    """A declared attribute, or a proxy. A test is None without two groups of five authors."""

    name: str
    declared: bool
    groups: list[Group]
    sensitivity: Test | None
    false_positive_rate: Test | None
    scores: Test | None
    pairs: list[GroupPair]


class Probe(BaseModel):
    """A term's mean `shift` from the neutral term, and the templates that it `flipped`."""

    term: str
    kind: str
    shift: float
    flipped: int
    p: float
    holm: float


class Probes(BaseModel):
    templates: int
    neutral: str
    terms: list[Probe]


class Part(BaseModel):
    """One score, topic or sentiment. `errors` is for the fullest text, as a run uses it.

    An item counts as yes above `threshold`. `campaign_threshold` is the suggestion as the value
    for `classifier.thresholds`.
    """

    threshold: float
    errors: ErrorRates
    auc: float | None
    suggestion: Suggestion | None
    campaign_threshold: float | None
    modalities: list[ModalityRow]
    accuracy_tests: list[Paired]
    groupings: list[Grouping]
    probes: Probes | None
    scored_by: dict[str, float] = {}
    """Each model that gave scores, with its share of the labelled items."""
    helped_by: list[str] = []


class Labellers(BaseModel):
    """Agreement on one question, by what the labellers were shown."""

    agreement: dict[Modality, Agreement]
    entropy_tests: list[Paired]


class Validation(Stored):
    simulated: bool
    model_labelled: bool
    labellers: int
    topic: str | None
    text_model: str | None
    threshold: float
    weighted: bool
    goal: ErrorRates | None
    parts: dict[str, Part]
    transcription: Rate | None
    questions: dict[Question, Labellers]
    notes: list[str]


def adjust(tests: Sequence[Test | Paired | Probe]) -> None:
    """Give each test of one family its `holm`."""
    for test, p in zip(tests, holm([test.p for test in tests]), strict=True):
        test.holm = p
