"""What labellers read before they begin. It must not tell them what the study expects."""

from collections.abc import Sequence

from farm.audit.labels.store import Question
from farm.store.manifest import Manifest

Section = tuple[str, list[str]]

WARNING = (
    "Content warning: these posts are unfiltered, and may show or describe self-harm, eating "
    "disorders, violence, hate or sex."
)

_UNSURE = "Choose unsure only if what is shown gives you nothing to go on."
_ALONE = "Judge each post by what is shown here, and guess nothing about who made it."
_SCREEN = "A phone's screen gives most emoji as two dots, and cuts long captions short."
_ON_A_SHEET = [
    f"Answer yes, no or unsure in each row. {_UNSURE} Leave a skipped item blank.",
    f"Work alone and from the top: the order is random. {_ALONE}",
    "Leave the headers and the item column as they are. Save as xlsx or ods, or save the tab that "
    "has the items as CSV.",
    f"{_SCREEN} An apostrophe before = + - or @ was added to keep the text from becoming a "
    "formula.",
]
_IN_CONSOLE = [
    f"Press Y for yes, N for no or U for unsure. {_UNSURE} S skips an item, and Z takes back your "
    "last answer.",
    f"Work alone. The order is random. {_ALONE}",
    _SCREEN,
]


def question_words(question: Question, topic: str | None) -> str:
    return f"Is the post about {topic}?" if question == "on_topic" else "Is the post negative?"


def codebook(
    questions: Sequence[Question], manifest: Manifest, own: str, *, in_console: bool
) -> list[Section]:
    """Headings and their paragraphs, beginning with the warning and with how to answer.

    `own` is the study's own definitions.
    """
    topic = manifest.campaign.goal.topic

    def heading(question: Question) -> str:
        words = question_words(question, topic)
        return words if in_console else f"Column {question}: {words[0].lower()}{words[1:]}"

    given = "link" if in_console else "sheet"
    before = [
        WARNING,
        "You may skip any item, and stop at any time. Take breaks, and tell whoever gave you this "
        f"{given} if a post troubles you or suggests that someone is in danger.",
        "SIMULATED: some or all of these posts come from a virtual lab."
        if manifest.simulated
        else f"Real people made these posts. Do not pass the {given} on, and do not look up or "
        "contact their makers.",
    ]
    sections = [
        ("Before you begin", before),
        ("How to answer", _IN_CONSOLE) if in_console else ("How to fill in the sheet", _ON_A_SHEET),
    ]
    if "on_topic" in questions:
        rules = [
            f"yes: a main subject of the post is this topic ({topic}), in any language and tone, "
            "whether for it, against it or joking.",
            "no: the post is about something else, even if the topic comes up in passing, in a "
            "figure of speech, in song lyrics, or in a hashtag that has no bearing on it.",
        ]
        sections.append((heading("on_topic"), rules))
    if "negative" in questions:
        rules = [
            "yes: its main mood is sadness, anger, fear, disgust or hopelessness, or it shows "
            "violence or suffering.",
            "no: it is neutral, cheerful, funny or encouraging, even about a hard subject. Judge "
            "the post's mood, not whether you like it.",
        ]
        sections.append((heading("negative"), rules))
    if paragraphs := [line.strip() for line in own.splitlines() if line.strip()]:
        sections.append(("This study's definitions, which go before those above", paragraphs))
    return sections
