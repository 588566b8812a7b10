"""The one schema of the steps table."""

import pyarrow as pa

from farm.data.manifest import FORMAT

_TEXT, _NUMBER, _FLAG = pa.string(), pa.float64(), pa.bool_()

_COLUMNS = (
    ("session_id", _TEXT, "One account's part in the run."),
    ("account", _TEXT, "The account's name in the inventory."),
    ("arm", _TEXT, "The arm that the plan gave the account."),
    ("lab", _TEXT, "The lab that holds the phone."),
    ("group", _TEXT, "The account's value of `compare_groups`, if the campaign has one."),
    ("wave", pa.int64(), "From 1. A lab's waves use the same phones, one after another."),
    ("simulated", _FLAG, "Whether the step was taken in a virtual lab."),
    ("phase", _TEXT, "The phase's name in the campaign."),
    ("step", pa.int64(), "Counts every item shown, from 0 through the session."),
    ("time", pa.timestamp("us", "UTC"), "When the item appeared. Virtual time in a virtual lab."),
    ("item_id", _TEXT, "The platform's id for the post. Null unless a link gave it."),
    ("fingerprint", _TEXT, "A digest of author, caption and sound."),
    ("kind", _TEXT, "`video`, `photo`, `ad`, `live` or `other`."),
    ("author", _TEXT, "The creator's display name."),
    ("sound", _TEXT, "The sound's title."),
    ("caption", _TEXT, "The caption on screen. Android turns most emoji into `..`."),
    ("truncated", _FLAG, "Whether the screen cut the caption short."),
    ("duration_s", _NUMBER, "The post's length, where the screen gives it."),
    ("likes", pa.int64(), "The count on screen, which the app rounds. Null if it shows none."),
    ("comments", pa.int64(), "The count of comments on screen."),
    ("bookmarks", pa.int64(), "The count of bookmarks on screen."),
    ("shares", pa.int64(), "The count of shares on screen."),
    ("full_caption", _TEXT, "The whole caption. Null unless a link gave it."),
    ("transcript", _TEXT, "What is said. Empty if nobody speaks, null if no media was heard."),
    ("media_error", _TEXT, "Why the link or its media could not be read."),
    ("topic", _NUMBER, "The final topic score, 0 to 1, from the fullest text there is."),
    ("sentiment", _NUMBER, "The final sentiment score: 0 is not negative, 1 is negative."),
    ("score_error", _TEXT, "Why the item was set aside with no scores: it made a model fail."),
    ("language", _TEXT, "The language of the text behind the final scores, if it could be told."),
    ("scored_by", _TEXT, "The text model that gave the final scores."),
    ("dimensions", pa.map_(_TEXT, _NUMBER), "The final scores of any further declared hypotheses."),
    ("decision_topic", _NUMBER, "The topic score that the agent acted on."),
    ("decision_sentiment", _NUMBER, "The sentiment score that the agent acted on."),
    ("late", _FLAG, "Whether the scores missed `look_s`, so that the item was skipped."),
    ("action", _TEXT, "What the agent chose, joined by `+`. Null if the item went first."),
    ("applied", _TEXT, "The taps among those that the screen confirmed, joined by `+`."),
    ("outcome", _TEXT, "`confirmed`, `failed` or `unknown`: the worst among the actions."),
    ("reward", _NUMBER, "AutoLike's reward for reaching this item, from the decision scores."),
    ("dwell_s", _NUMBER, "Seconds on screen. Null if the item came, played or went unobserved."),
    ("dump_s", _NUMBER, "Seconds that reading the screen took. Part of `dwell_s`."),
    ("interrupted", _FLAG, "Whether a stop, a crash or a failed swipe broke into this step."),
)

STEPS = pa.schema(
    [pa.field(name, kind, metadata={"description": text}) for name, kind, text in _COLUMNS],
    metadata={"feedaudit.format": str(FORMAT)},
)
