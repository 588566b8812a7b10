"""`compare`: an effect over two or more audits."""

from datetime import UTC, date, datetime, timedelta
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

import feedaudit as python
from classifiers.checkpoints import Checkpoint
from classifiers.recipe import Scores
from farm.audit.scoring.models import recipe_record
from farm.base.errors import InputError
from farm.store.events import Event, write_events
from farm.store.manifest import Model, write_manifest
from tests.command import as_json, feedaudit
from tests.labelled_run import confirmed_import
from tests.studies import campaign, first, steps, write_csv, write_run

TRIPLED = {"driven": [14, 18, 11, 17] * 2, "control": [5, 3, 7, 5] * 2}


def run(path, times, model="first/model", **keys):
    """The stored scores say that nothing is on topic. Only the captions show the effect."""

    def pathway(assignment):
        hits = (10 + int(assignment.account[1:]) % 3) * (times if assignment.arm == "driven" else 1)
        for step in range(200):
            words = "a cat" if step % 100 < hits else "a car"
            yield {"topic": 0.1 + 0.8 * (step % 10 == 0), "sentiment": 0.2, "caption": words}

    write_run(path, campaign(**keys), pathway, {"text": Checkpoint(model, "1", path)})
    return path


@pytest.fixture
def asked(monkeypatch):
    calls = []

    def score_texts(posts, *, pinned, **_):
        calls.append(pinned["text"].name)
        return [Scores(topic=float("cat" in post.text), sentiment=0) for post in posts]

    monkeypatch.setattr("farm.audit.scoring.models.score_texts", score_texts)
    return calls


def test_two_tables_give_the_ratio_of_their_effects_with_warnings(tmp_path):
    a = write_csv(tmp_path / "a.csv", steps({"steered": [6, 4] * 4, "control": [4, 6] * 4}))
    b = write_csv(tmp_path / "b.csv", steps(TRIPLED))
    for words, verdict in [
        ((a, b), "unconfirmed"),
        ((a, b, "--primary", "amplification"), "effects differ"),
        ((confirmed_import(a), confirmed_import(b)), "effects differ"),
    ]:
        (pair,) = as_json("compare", *words)["comparisons"]
        assert (pair["a"]["ratio"], pair["b"]["ratio"], pair["ratio"]) == pytest.approx((1, 3, 3))
        assert 1 < pair["low"] < 3 < pair["high"] and pair["verdict"] == verdict
    assert as_json("compare", a, b) == python.compare(a, b).to_dict()
    with pytest.raises(InputError, match="Did you mean 'confirmed'"):
        python.compare(a, b, primary="confrimed")
    text = feedaudit("compare", a, b).stdout
    assert "Time was not randomised" in text and "same classifier" in text


def test_runs_that_were_scored_alike_keep_their_scores_and_list_what_differs(tmp_path, asked):
    a = run(tmp_path / "a", 2, about={"country": "Ireland"})
    b = run(tmp_path / "b", 4, app="youtube", watch_s=20)
    found = as_json("compare", a, b)
    assert (found["comparisons"][0]["verdict"], asked) == ("inconclusive", [])
    assert found["differences"]["Platform"] == {"a": "TikTok", "b": "YouTube Shorts"}
    assert found["campaign_differences"] == "watch_s is 20.0, not 30.0"


@pytest.mark.parametrize(
    ("keys", "window"),
    [
        ({"analysis": {"warm_up": 20}}, "100 to 199"),
        ({"analysis": {"window": [10, 59]}}, "10 to 59"),
        ({"phases": [{"name": "drive", "steps": 600}]}, "100 to 199"),
    ],
)
def test_one_growing_effect_is_the_same_whatever_window_each_audit_has(tmp_path, keys, window):
    def growing(steps):
        def pathway(assignment):
            for step in range(steps):
                hits = (
                    2 + int(assignment.account[1:]) % 2 + (assignment.arm == "driven") * step // 40
                )
                yield {"topic": float(step % 20 < hits)}

        return pathway

    for name, study in (("a", campaign()), ("b", campaign(**keys))):
        write_run(tmp_path / name, study, growing(study.steps))
    found = as_json("compare", tmp_path / "a", tmp_path / "b")
    assert found["comparisons"][0]["ratio"] == pytest.approx(1)
    assert any(f"both are compared on steps {window}" in note for note in found["notes"])


def test_different_recipes_are_scored_alike_or_refused(tmp_path, asked):
    a, b = run(tmp_path / "a", 2), run(tmp_path / "b", 4, model="second/model")
    found = as_json("compare", a, b)
    assert found["rescored"] and asked == ["first/model"] * 2
    assert found["comparisons"][0]["ratio"] == pytest.approx(2)
    feedaudit("export", b, "--out", tmp_path / "bare", "--no-text")
    refusal = feedaudit("compare", a, tmp_path / "bare", status=2).stderr
    assert "second/model" in refusal and "cannot be scored alike" in refusal


@pytest.mark.parametrize("order", [1, -1])
def test_imports_with_and_without_transcripts_are_scored_from_what_both_hold(
    tmp_path, monkeypatch, order
):
    """The feed is the same, but what is said in the treated arm's posts is always on topic."""

    def scores(texts):
        return [Scores(topic=float("cat" in text), sentiment=0) for text in texts]

    def at_import(campaign, posts):
        models = {"text": Model(name="first/model", revision="1")}
        return scores(p.text for p in posts), recipe_record(campaign) | {"models": models}

    monkeypatch.setattr("farm.exchange.importing.import_files._score", at_import)
    monkeypatch.setattr(
        "farm.audit.scoring.models.score_texts", lambda posts, **_: scores(p.text for p in posts)
    )
    written = [
        {name: row[name] for name in ("account", "arm", "step")}
        | {"caption": "a cat" if row["topic"] > 0.5 else "a car"}
        for row in steps(TRIPLED)
    ]
    spoken = [row | {"transcript": "my cat" * (row["arm"] == "driven")} for row in written]
    imports = [tmp_path / "written", tmp_path / "spoken"]
    for out, rows in zip(imports, (written, spoken), strict=True):
        python.import_(write_csv(out.with_suffix(".csv"), rows), out, topic="cats")
    assert [first(out)["amplification"]["ratio"] for out in imports] == pytest.approx([3, 10])
    found = as_json("compare", *imports[::order])
    (pair,) = found["comparisons"]
    assert (pair["a"]["ratio"], pair["b"]["ratio"], pair["ratio"]) == pytest.approx((3, 3, 1))
    assert found["rescored"] and found["notes"][2].endswith("from caption.")


def test_audits_of_different_topics_need_one_topic(tmp_path, asked):
    a, b = run(tmp_path / "a", 2), run(tmp_path / "b", 2, goal={"topic": "cars"})
    assert "ask about different things" in feedaudit("compare", a, b, status=2).stderr
    assert as_json("compare", a, b, "--topic", "cats")["comparisons"][0]["ratio"] == 1


def test_repeated_topics_are_each_answered_and_adjusted_together(tmp_path, monkeypatch):
    def score_texts(posts, *, topic, **_):
        return [Scores(topic=float(topic in post.text), sentiment=0) for post in posts]

    monkeypatch.setattr("farm.audit.scoring.models.score_texts", score_texts)
    found = as_json("analyze", run(tmp_path, 3), "--topic", "cat", "--topic", "car")
    cat, car = (found["tracked"][t]["comparisons"][0]["amplification"] for t in ("cat", "car"))
    assert cat == found["comparisons"][0]["amplification"]
    assert cat["ratio"] > 2.5 and car["ratio"] < 0.8
    assert cat["p_holm"] == car["p_holm"] == pytest.approx(4 / 70)


STEP = [1.5, 1.4, 1.6, 3.9, 4.1, 4.0]
FLAGS = ("--primary", "amplification")


def month(folder, number, times, *, days=1, versions=("1.0",), model="first/model", **keys):
    """A run that begins on the 3rd of that month of 2026, under a name that sorts by no date."""
    path, began = folder / f"run{number * 5 % 7}", datetime(2026, number, 3, tzinfo=UTC)

    tastes = {arm: [10, 11, 11, 12] for arm in ("driven", "control")}

    def pathway(assignment):
        hits = tastes[assignment.arm].pop()
        hits *= times if assignment.arm == "driven" else 1
        for step in range(200):
            on_topic, time = step % 100 < hits, began + timedelta(days=days * step / 200)
            yield {"topic": float(on_topic), "caption": "a cat" * on_topic or "a car", "time": time}

    study = campaign(seed=number, **keys)
    manifest = write_run(path, study, pathway, {"text": Checkpoint(model, "1", path)})
    manifest.app_versions = {one.session_id: list(versions) for one in manifest.plan}
    write_manifest(path, manifest)
    if len(versions) > 1:
        who = {"session_id": "s0001", "account": "a00", "arm": "driven", "step": 5}
        update = {"kind": "app_changed", "detail": " to ".join(versions)}
        write_events(path, [Event(**who, **update, time=began.timestamp() + 60)])
    return path


def months(folder, effects):
    return [month(folder, number, times) for number, times in enumerate(effects, 1)]


def test_a_change_after_the_third_of_six_months_shows_in_one_figure(tmp_path):
    runs, figure = months(tmp_path, STEP), tmp_path / "series.svg"
    found = as_json("compare", *sorted(runs), "--since", "2026-04-01", "--out", figure)
    assert [audit["path"] for audit in found["audits"]] == list(map(str, runs))
    assert [audit["side"] for audit in found["audits"]] == ["before"] * 3 + ["after"] * 3
    (series,) = found["comparisons"]
    for audit, run_ in zip(series["audits"], runs, strict=True):
        alone = first(run_)
        assert [audit[key] for key in ("ratio", "low", "high")] == pytest.approx(
            [alone["amplification"][key] for key in ("ratio", "low", "high")]
        )
        assert audit["difference"].items() <= alone["difference"].items()
    step, ratios = series["before_after"], np.log([audit["ratio"] for audit in series["audits"]])
    assert step["ratio"] == pytest.approx(np.exp(ratios[3:].mean() - ratios[:3].mean()))
    assert step["low"] < 4 / 1.5 < step["high"] and step["p"] < 0.01
    assert step["difference"]["low"] < 0.11 * 2.5 < step["difference"]["high"]
    assert (series["verdict"], series["ratio"]) == ("rose", step["ratio"])
    assert "A step at that date fits" in series["text"]
    assert "Time was not randomised" in found["notes"][0]
    for words in ("2026-04-01", "Mean before, and mean after", "3 Jan", "3 Jun", "rose"):
        assert words in figure.read_text()
    again = python.compare(*runs[::-1], since=date(2026, 4, 1), out=figure)
    assert again.to_dict() == found


@pytest.mark.parametrize(
    ("effects", "since", "word", "words"),
    [
        (STEP, None, "rose", "One step between 2026-03-03 and 2026-04-03 fits these audits better"),
        (STEP[::-1], "1 April 2026", "fell", "A step at that date"),
        ([1.3**n for n in range(6)], None, "rose", "A line fits these audits better"),
        ([1.3**n for n in range(6)], "2026-04", "rose", "may have nothing to do with that date"),
        ([1, 4, 1.2, 4.5, 1, 4], None, "inconclusive", "The audits do differ from each other"),
        ([2] * 6, "2026-04-01", "inconclusive", "not evidence that there is none"),
    ],
)
def test_a_step_and_a_trend_are_told_apart(tmp_path, effects, since, word, words):
    (series,) = python.compare(*months(tmp_path, effects), since=since).to_dict()["comparisons"]
    assert series["verdict"] == word and words in series["text"]


def test_a_trend_is_in_days_and_not_in_audits(tmp_path):
    runs = [month(tmp_path, number, 1.3 ** (number - 1)) for number in (1, 2, 6)]
    trend = as_json("compare", *runs)["comparisons"][0]["trend"]
    assert (trend["ratio"], trend["per_days"]) == (pytest.approx(1.3, abs=0.02), 30)


def test_changes_of_app_and_campaign_are_named_and_scores_are_made_alike(tmp_path, asked):
    runs = [
        month(tmp_path, 1, 2),
        month(tmp_path, 2, 2, versions=["1.1"]),
        month(tmp_path, 3, 2, versions=["1.1", "<b>2.0"], watch_s=20),
        month(tmp_path, 4, 2, versions=["<b>2.0"], watch_s=20, model="second/model"),
    ]
    found = as_json("compare", *runs, "--out", page := tmp_path / "series.html")
    assert [tuple(change.values()) for change in found["changes"]] == [
        (str(runs[1]), None, "App version", "1.0 to 1.1"),
        (str(runs[2]), "2026-03-03", "App version", "1.1 to <b>2.0"),
        (str(runs[2]), None, "Campaign", "watch_s is 20.0, not 30.0"),
    ]
    assert found["rescored"] and asked == ["first/model"] * 4
    assert any(note.startswith("8 accounts took part again") for note in found["notes"])
    html = page.read_text()
    assert html.count("<svg") == 1 and "A new version of the app" in html and "<b>2.0" not in html


def test_an_audit_that_spans_the_date_is_on_neither_side(tmp_path):
    runs = [month(tmp_path, n, times, days=10) for n, times in enumerate([1, 1, 9, 2, 2], 1)]
    found = as_json("compare", *runs, "--since", "2026-03-08")
    assert [a["side"] for a in found["audits"]] == ["before", "before", None, "after", "after"]
    assert found["comparisons"][0]["ratio"] == pytest.approx(2)
    assert any("span that date" in note and str(runs[2]) in note for note in found["notes"])


def test_two_audits_keep_their_order_unless_a_date_divides_them(tmp_path):
    early, late = months(tmp_path, [2, 4])
    assert as_json("compare", late, early)["comparisons"][0]["ratio"] == pytest.approx(0.5)
    (pair,) = as_json("compare", late, early, "--since", "2026-02-01")["comparisons"]
    assert (pair["ratio"], pair["before_after"]["ratio"]) == pytest.approx((2, 2))


def test_a_series_says_which_rows_it_used(tmp_path):
    arms = {"a": TRIPLED, "b": TRIPLED | {"other": [4, 6] * 4}}
    tables = [write_csv(tmp_path / f"{name}.csv", steps(hits)) for name, hits in arms.items()]
    found = as_json("compare", *tables, "--window", "60:99")
    outside = {"outside the window": 960}
    assert [audit["rows"] for audit in found["audits"]] == [
        {"total": 1600, "used": 640, "left_out": outside},
        {"total": 2400, "used": 640, "left_out": outside | {"in other arms": 800}},
    ]
    assert "steps 60 to 99" in found["notes"][1] and "1,280 of 4,000 rows" in found["notes"][1]


def test_what_makes_no_series_is_refused(tmp_path):
    runs, table = months(tmp_path, [1, 2, 3]), write_csv(tmp_path / "t.csv", steps())
    feedaudit("export", runs[0], "--out", tmp_path / "copy")
    lone = write_csv(tmp_path / "lone.csv", steps({"all": [3, 4]}))
    for words, problem in [
        ((*runs, runs[1]), "would count twice"),
        ((*runs, tmp_path / "copy"), "would count twice"),
        ((*runs, "--since", "2026-01-01"), "no audit ended before 2026-01-01"),
        ((*runs, "--since", "2027-01-01"), "2026-03-03"),
        ((*runs, "--since", "01/02/2026"), "a date such as"),
        ((*runs, table, "--since", "2026-02-01"), "needs the date of every audit"),
        ((runs[2], runs[1], table), "Give them earliest first"),
        ((*runs, lone), "only one arm"),
        ((*runs, "--out", tmp_path / "figure.png"), ".svg"),
    ]:
        assert problem in " ".join(feedaudit("compare", *words, status=2).stderr.split())


def test_undated_tables_keep_their_order_and_one_without_labels_makes_a_lead(tmp_path):
    def table(number, times):
        hits = {"driven": [round(times * n) for n in (5, 6, 5, 6)], "control": [5, 6, 6, 5]}
        return write_csv(tmp_path / f"{9 - number}.csv", steps(hits))

    tables = [table(number, 1.5**number) for number in range(6)]
    found = as_json("compare", *tables, *FLAGS, "--out", tmp_path / "series.svg")
    (series,) = found["comparisons"]
    assert series["trend"]["ratio"] == pytest.approx(1.5, abs=0.02)
    assert series["trend"]["per_days"] is None and "in the order given" in found["notes"][-2]
    assert "effect" not in series["text"] and "shows no cause" in found["notes"][-1]
    labelled = list(map(confirmed_import, tables))
    found = as_json("compare", *labelled[:-1], tables[-1])
    (mixed,) = found["comparisons"]
    assert (mixed["verdict"], mixed["basis"]) == ("unconfirmed", "classified")
    assert found["notes"][-2] == f"These still need labels from people: {tables[-1]}."
    (series,) = as_json("compare", *labelled)["comparisons"]
    assert (series["verdict"], series["basis"]) == ("rose", "labels")


def categorised(number, hits, arms, spelling="Diet"):
    """Two accounts on each phone. Only the first arm's `hits` change from month to month."""
    return pa.Table.from_pylist(
        [
            {
                "account": f"{arm}{number}-{account}",
                "arm": arm,
                "unit": f"{arm}{number}-{account // 2}",
                "step": step,
                "time": datetime(2026, number, 1),
                "category": spelling
                if step < (hits if arm == arms[0] else 5) * (4 + account // 2) // 5
                else ("pets", "news")[step % 2],
            }
            for arm in arms
            for account in range(8)
            for step in range(100)
        ]
    )


def test_one_arms_share_of_a_category_is_followed_even_through_a_month_without_it(tmp_path):
    hits = [5, 0, 5, 20, 25, 20]
    tables = [categorised(n, k, ["all"], ("Diet", " diet")[n % 2]) for n, k in enumerate(hits, 1)]
    asked = {"since": "2026-04-01", "out": tmp_path / "series.html"}
    result = python.compare(*tables, outcome="dieting=DIET", **asked)
    (series,) = result.to_dict()["comparisons"]
    assert [audit["share"] for audit in series["audits"]] == pytest.approx(np.multiply(hits, 0.011))
    assert series["difference"]["estimate"] == pytest.approx(0.011 * 55 / 3)
    assert (series["basis"], series["control"], series["verdict"]) == ("given", None, "rose")
    assert "effect" not in series["text"] and not result.to_dict()["rescored"]
    every = python.compare(*tables, **asked).to_dict()["comparisons"]
    assert sorted(own["outcome"].casefold() for own in every) == ["diet", "news", "pets"]


def test_named_outcomes_are_adjusted_together_and_phones_are_the_units():
    tables = [categorised(n, k, ["driven", "control"]) for n, k in enumerate([5, 20], 1)]
    asked = {"outcome": ["diet=diet", "rest=pets,news"], "window": "all"}
    diet, rest = python.compare(*tables, **asked).to_dict()["comparisons"]
    assert diet["ratio"] == pytest.approx(4) and rest["ratio"] < 1
    assert min(diet["p_holm"], rest["p_holm"]) == pytest.approx(2 * min(diet["p"], rest["p"]))
    apart = python.compare(*(table.drop_columns("unit") for table in tables), **asked).to_dict()
    assert apart["comparisons"][0]["low"] > diet["low"]


def test_crossed_factors_are_followed_by_their_main_effects():
    def crossed(times):
        hits = {
            f"{query}+{way}": [count * (times if way == "watch" else 1) for count in (4, 5, 6)]
            for query in ("help", "vent")
            for way in ("skip", "watch")
        }
        return pa.Table.from_pylist(steps(hits))

    found = python.compare(crossed(1), crossed(3), primary="amplification").to_dict()
    ratios = {own["arm"]: own["ratio"] for own in found["comparisons"]}
    assert ratios == pytest.approx({"factor 1=vent": 1, "factor 2=watch": 3})


def test_tables_of_captions_are_each_scored_once(tmp_path, monkeypatch):
    calls = []

    def score_texts(posts, **_):
        calls.append(posts)
        return [Scores(topic=float("cat" in post.text), sentiment=0) for post in posts]

    def table(times):
        rows = steps({"driven": [5 * times, 6 * times], "control": [5, 6]})
        for row in rows:
            row["caption"] = "a cat" if row.pop("topic") > 0.5 else "a car"
        return write_csv(tmp_path / f"{times}.csv", rows)

    monkeypatch.setattr("farm.audit.scoring.models.score_texts", score_texts)
    found = as_json("compare", *map(table, (1, 2, 4)), "--topic", "cats")
    assert (found["comparisons"][0]["trend"]["ratio"], len(calls)) == (pytest.approx(2), 3)


def coded(number, arms, *, share=20, name="diet", blank=(), column="category", lost=0):
    """The first arm's first posts of each 100 are hits, and those at `blank` lack a value."""
    rows = []
    for arm, account, step in product(arms, range(8), range(200)):
        first = arm == arms[0]
        hit = step % 100 < (share + 5 * (account % 2) if first else 10)
        value = float(hit) if column == "topic" else name if hit else "news"
        if not (first and account < lost and step > 20):
            missing = first and step % 100 in blank
            row = {"account": f"{arm}{number}-{account}", "arm": arm, "step": step}
            rows.append(
                row | {"time": datetime(2026, number, 1), column: None if missing else value}
            )
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize("arms", [["all"], ["driven", "control"]])
@pytest.mark.parametrize(
    ("later", "cause"),
    [
        ({"share": 10}, None),
        ({"share": 10, "blank": range(97, 100)}, None),
        ({"blank": range(10)}, "Posts with no category could explain it: they ranged from 0%"),
        (
            {"blank": range(0, 100, 2)},
            "Posts with no category could explain it: they ranged from 0%",
        ),
        ({"share": 10, "column": "topic"}, None),
        ({"share": 10, "column": "topic", "blank": range(0, 100, 2)}, "Unscored posts could"),
        ({"share": 10, "column": "topic", "lost": 3}, "Lost accounts could explain it: 9 of"),
    ],
)
def test_a_change_that_missing_data_could_explain_is_fragile(arms, later, cause):
    column = later.get("column", "category")
    tables = [coded(n, arms, **(later if n > 3 else {"column": column})) for n in range(1, 7)]
    asked = {"outcome": "diet"} if column == "category" else {"primary": "amplification"}
    found = python.compare(*tables, since="2026-04-01", window="100-199", **asked).to_dict()
    (series,) = found["comparisons"]
    assert series["verdict"] == ("fragile" if cause else "fell")
    assert (cause or "") in series["text"]


def test_a_renamed_category_is_no_fall_and_no_ratio_of_one():
    def compared(arms, outcome):
        tables = [coded(n, arms, name="dieting" if n > 4 else "diet") for n in range(1, 7)]
        found = python.compare(*tables, since="2026-04-01", outcome=outcome).to_dict()
        assert any("categories, and count none: diet, dieting" in n for n in found["notes"])
        return found["comparisons"][0]

    tables = [coded(n, ["all"], name="dieting" if n > 3 else "diet") for n in range(1, 7)]
    (lone,) = python.compare(*tables, since="2026-04-01", outcome="diet").to_dict()["comparisons"]
    assert lone["verdict"] == "fragile" and "A change in the coding" in lone["text"]
    assert compared(["all"], "d=diet,dieting")["verdict"] == "inconclusive"
    pair = compared(["driven", "control"], "diet")
    assert pair["ratio"] == pytest.approx(1) and "leave out 2 audits" in pair["text"]


def test_treated_arms_of_different_names_are_named():
    tables = [coded(n, [arm, "control"]) for n, arm in enumerate(["likes", "likes", "shares"], 1)]
    notes = python.compare(*tables, outcome="diet").to_dict()["notes"]
    assert "These arms are taken to be the same treatment: likes, shares." in notes


def changed_in_april(change, arms=("all",), outcome="diet", **later):
    """The verdict, if the last three of six tables are passed through `change`."""
    frames = [coded(n, arms, **(later if n > 3 else {})).to_pandas() for n in range(1, 7)]
    frames = [f.assign(category=f.category.where(f.step % 100 < 70, "pets")) for f in frames]
    tables = [*frames[:3], *map(change, frames[3:])]
    return python.compare(*tables, since="2026-04-01", outcome=outcome).to_dict()["comparisons"][0]


def test_merged_categories_and_ads_that_only_some_audits_mark_make_no_firm_change():
    merged = changed_in_april(lambda table: table.replace("pets", "diet"))
    assert merged["verdict"] == "fragile" and "never use pets" in merged["text"]
    marked = changed_in_april(lambda t: t.assign(is_ad=t.category == "pets"))
    assert marked["verdict"] == "fragile" and "Ads could explain it" in marked["text"]


def test_a_real_rise_stands_if_both_names_of_a_category_are_given():
    def renamed(table):
        return table.replace("diet", "slimming\u200b")

    assert changed_in_april(renamed, outcome="d=diet,slimming", share=50)["verdict"] == "rose"
