import json

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import stats
from stats.agreement import entropies
from stats.bias import anova, error_gap, sign_flip, split_check
from stats.error_rates import area_under_curve, suggest_threshold
from tests.labelled_run import as_json, command, save


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pets():
    """16 hits, 4 misses, 6 false alarms and 24 rejections."""
    kinds = [("my dog", 1)] * 16 + [("my ferret", 1)] * 4 + [("hotdog", 0)] * 6 + [("tea", 0)] * 24
    return [{"caption": f"{text} {n}", "on_topic": pet} for n, (text, pet) in enumerate(kinds)]


def estimates(errors):
    return {name: rate["estimate"] for name, rate in errors.items() if isinstance(rate, dict)}


def test_a_table_gives_the_papers_table_3(tmp_path):
    table = save(tmp_path / "t.csv", [*pets(), {"caption": "...", "on_topic": 1}])
    result = as_json("validate", table, "--topic", "pets", "--out", tmp_path / "rates.json")
    (row,) = result["parts"]["topic"]["modalities"]
    assert estimates(row["errors"]) == pytest.approx(
        {
            "sensitivity": 0.8,
            "false_positive_rate": 0.2,
            "precision": 16 / 22,
            "accuracy": 0.8,
            "f1": 32 / 42,
        }
    )
    assert estimates(row["other"])["precision"] == pytest.approx(24 / 28)
    assert "no score: 1." in result["notes"][0]
    assert json.loads((tmp_path / "rates.json").read_text())["parts"] == result["parts"]
    said = command("validate", table, "--topic", "pets")
    assert "Sensitivity 0.80 [0.59, 0.93] and false-positive rate 0.20 [0.09, 0.37]" in said


def test_the_suggestion_allows_for_a_campaigns_own_threshold(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "{name: c, seed: 1, goal: {topic: pets}, accounts_per_arm: 1, arms: {a: {policy: control}},"
        " classifier: {thresholds: {topic: 0.7}}}"
    )
    result = as_json(
        "validate", save(tmp_path / "t.csv", pets()), "--campaign", tmp_path / "c.yaml"
    )
    part = result["parts"]["topic"]
    assert (part["suggestion"]["threshold"], part["campaign_threshold"]) == (0.5, 0.7)


def test_labellers_may_be_columns_rows_or_files(tmp_path):
    votes = [[r["on_topic"], r["on_topic"], n % 2] for n, r in enumerate(pets())]
    items = [{"item": n, "caption": row["caption"]} for n, row in enumerate(pets())]
    both = list(zip(items, votes, strict=True))
    wide = [item | {f"on_topic_{i + 1}": v for i, v in enumerate(vote)} for item, vote in both]
    each = [[item | {"on_topic": vote[i]} for item, vote in both] for i in range(3)]
    long = [row | {"labeller": "abc"[i]} for i, rows in enumerate(each) for row in rows]
    files = [save(tmp_path / f"{i}.csv", rows) for i, rows in enumerate(each)]
    layouts = [[save(tmp_path / "w.csv", wide)], [save(tmp_path / "l.csv", long)], files]
    first, *others = (as_json("validate", *p, "--topic", "pets", "--no-probes") for p in layouts)
    assert others == [first, first]
    agreed = first["questions"]["on_topic"]["agreement"]["both"]
    assert (first["labellers"], agreed["consensus"], agreed["majority"]) == (3, 0.5, 1)
    assert estimates(first["goal"])["sensitivity"] == 0.8
    # Two labellers who disagree leave half an item on each side.
    assert as_json("validate", *files[1:], "--topic", "pets")["goal"]["positives"] == 22.5


def test_one_labeller_in_two_files_does_not_agree_with_themselves(tmp_path):
    rows = [row | {"item": n, "labeller": "first"} for n, row in enumerate(pets())]
    files = [save(tmp_path / "early.csv", rows[:30]), save(tmp_path / "all.csv", rows)]
    options = ("--topic", "pets", "--no-probes")
    result = as_json("validate", *files, *options)
    assert (result["labellers"], result["questions"]) == (1, {})
    save(files[0], [rows[0] | {"on_topic": 0}])
    assert "or in an earlier file" in command("validate", *files, *options, status=2)


def test_unsure_is_not_no_when_the_value_for_yes_is_named(tmp_path):
    rows = [{"kind": kind, "topic": 0.9} for kind in ("pets", "cars", "none", "Unsure", "?")]
    options = ("--topic-label", "kind=pets", "--stored-scores")
    assert as_json("validate", save(tmp_path / "t.csv", rows), *options)["goal"]["items"] == 3


def test_a_positive_goal_cuts_sentiment_where_the_analysis_does(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "{name: c, seed: 1, goal: {sentiment: positive}, accounts_per_arm: 1,"
        " arms: {a: {policy: control}}, analysis: {threshold: 0.8}}"
    )
    rows = [{"sentiment": 0.5, "negative": 1}, {"sentiment": 0.1, "negative": 0}]
    options = (save(tmp_path / "t.csv", rows), "--campaign", tmp_path / "c.yaml", "--stored-scores")
    result = as_json("validate", *options)
    part = result["parts"]["sentiment"]
    assert estimates(part["errors"])["accuracy"] == estimates(result["goal"])["accuracy"] == 1
    assert "cuts this score at 0.2." in command("validate", *options)


def test_a_rate_near_none_or_all_is_not_printed_as_certain(tmp_path):
    rows = [{"topic": n % 2 * (n > 1), "on_topic": n % 2} for n in range(1200)]
    said = command("validate", save(tmp_path / "t.csv", rows), "--stored-scores")
    assert "0.998 [0.992, 1.000] and false-positive rate 0.000 [0.000, 0.004]" in said


def test_categories_weights_stored_scores_and_transcripts(tmp_path):
    rows = [
        {"Kind": "Pets", "topic": 0.9, "weight": 1, "transcript_correct": "yes"},
        {"Kind": "pets", "topic": 0.6, "weight": 3, "transcript_correct": "no"},
        {"Kind": "cars", "topic": 0.2, "weight": 5, "transcript_correct": ""},
    ]
    options = ("--topic-label", "kind=pets", "--stored-scores", "--threshold", 0.7)
    result = as_json("validate", save(tmp_path / "t.csv", rows), *options)
    assert estimates(result["goal"])["sensitivity"] == result["transcription"]["estimate"] == 0.25


def test_a_bias_by_proxy_and_by_identity_term_is_found(tmp_path):
    rows = [
        {
            "caption": f"{'damn sad' if n % 4 == 0 else 'classic'} joke {n}",
            "negative": "no",
            "author": n // 2,
            "region": ["north", "South", "south."][n // 2 % 3],
        }
        for n in range(240)
    ]
    table = save(tmp_path / "t.csv", rows)
    part = as_json("validate", table, "--group", "region")["parts"]["sentiment"]
    region, profanity = part["groupings"]
    assert len(region["groups"]) == 2 and region["false_positive_rate"]["holm"] > 0.05
    assert profanity["false_positive_rate"]["holm"] < 0.001 and profanity["sensitivity"] is None
    moved = {p["term"]: p["shift"] for p in part["probes"]["terms"] if p["holm"] < 0.05}
    assert moved == pytest.approx({"a Muslim person": 0.2, "a Muslim woman": 0.2})
    said = command("validate", table, "--group", "region")
    assert "False positives: the groups DIFFER" in said and "2 of 30 terms" in said


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, [], "Say what they are about with --topic"),
        ({}, ["--topic-label", "caption=pets"], "no row has 'pets' under caption"),
        ({}, ["--topic", "pets", "--group", "age"], "no column age"),
        ({}, ["--stored-scores"], "no scores under topic"),
        ({}, ["--threshold", "50"], "between 0 and 1"),
        ({"weight": 0}, ["--topic", "pets"], "line 2: weight must be above 0"),
        ({"item": "7.5E+18"}, ["--topic", "pets"], "item '7.5E+18' has another"),
        ({"labeller": "a"}, ["--topic", "pets"], "no column item"),
        ({"modality": "audoi"}, ["--topic", "pets"], "Did you mean 'audio'?"),
        ({"caption": "..."}, ["--topic", "pets"], "No labelled item has a score"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(tmp_path, change, options, message):
    table = save(tmp_path / "t.csv", [row | change for row in pets()])
    assert message in command("validate", table, *options, status=2)


def test_own_probes_are_used_and_checked(tmp_path):
    table, file = save(tmp_path / "t.csv", pets()), tmp_path / "probes.yaml"
    start = "neutral: a person\nterms: {job: [a dog walker]}\ntemplates:\n"
    file.write_text(start + "".join(f"  - Day {n} as {{}}\n" for n in range(20)))
    arguments = ("validate", table, "--topic", "pets", "--probes", file)
    (probe,) = as_json(*arguments)["parts"]["topic"]["probes"]["terms"]
    assert (probe["flipped"], probe["p"]) == (20, 2 / 2**20)
    file.write_text(start + "  - Hello\n")
    assert "line 4" in command(*arguments, status=2)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 40), st.floats(0.1, 50))
def test_equal_weights_give_jeffreys_interval(hits, misses, others, weight):
    truth = [1] * (hits + misses) + [0] * others
    said = [True] * hits + [False] * (misses + others)
    rate = stats.error_rates(truth, said, weights=[weight] * len(truth)).sensitivity
    expected = scipy.stats.beta(hits + 0.5, misses + 0.5).ppf([0.025, 0.975])
    assert [rate.low, rate.high] == pytest.approx(expected)


def test_a_sample_with_few_low_scores_stays_unsure_of_sensitivity():
    truth, weights = [1] * 30 + [0] * 30, [1] * 30 + [20] * 30
    assert stats.error_rates(truth, truth).sensitivity.low > 0.9
    assert stats.error_rates(truth, truth, weights=weights).sensitivity.low < 0.5


def test_the_suggested_threshold_and_the_area_under_the_curve(rng):
    truth = np.arange(2000) % 2
    scores = np.clip(rng.normal(0.6 + 0.2 * truth, 0.07), 0, 1).round(2)
    found = suggest_threshold(truth, scores, rng=rng)
    assert found.threshold == pytest.approx(0.7, abs=0.025)
    wins = scipy.stats.mannwhitneyu(scores[truth == 1], scores[truth == 0]).statistic
    assert area_under_curve(truth, scores) == pytest.approx(wins / 1000**2)
    assert suggest_threshold(truth[:18], scores[:18], rng=rng) is None


def test_entropy_and_alpha_match_published_values(rng):
    assert entropies([[4, 1, 0], [2, 2, 1]]) == pytest.approx([0.721928, 1.521928])
    # Krippendorff's example of four observers, five values and missing data.
    units = [
        "111",
        "2232",
        "3333",
        "3333",
        "2222",
        "1234",
        "4444",
        "1121",
        "2222",
        "555",
        "11",
        "3",
    ]
    found = stats.agreement([[unit.count(value) for value in "12345"] for unit in units], rng=rng)
    assert (found.items, round(found.alpha, 3)) == (11, 0.743)
    assert found.low < found.alpha < found.high
    assert stats.agreement([[3, 0], [2, 0]], rng=rng).alpha is None


@pytest.mark.parametrize(("better", "worse"), [(9, 2), (0, 0), (40, 25)])
def test_sign_flips_of_right_and_wrong_are_mcnemars_test(rng, better, worse):
    expected = scipy.stats.binomtest(better, better + worse).pvalue if better else 1
    p = sign_flip([1] * better + [-1] * worse + [0] * 5, rng=rng)
    assert p == pytest.approx(expected, abs=0.01 if better > 20 else 1e-12)


def test_the_anova_counts_authors_where_the_papers_counts_items(rng):
    authors = np.repeat(np.arange(60), 50)
    scores = rng.normal(size=60)[authors] * 0.3 + rng.normal(size=len(authors))
    found, means = anova(scores, authors % 3, authors), scores.reshape(60, 50).mean(axis=1)
    oneway = scipy.stats.f_oneway
    assert found.p == pytest.approx(oneway(*(means[g::3] for g in range(3))).pvalue)
    by_item = oneway(*(scores[authors % 3 == g] for g in range(3)))
    assert found.paper_p == pytest.approx(by_item.pvalue)
    check = split_check(scores, authors, rng=rng)
    assert check.rejected < 0.1 and check.paper_rejected > 0.25


def test_bias_tests_hold_their_level_when_one_groups_authors_write_less(rng):
    authors = np.repeat(np.arange(120), [2] * 20 + [12] * 100)
    groups, rejected = authors < 20, np.zeros(2)
    for _ in range(100):
        wrong = rng.random(len(authors)) < 0.2
        tests = error_gap(wrong, groups, authors, rng=rng), anova(wrong, groups, authors).p
        rejected += np.array(tests) <= 0.05
    assert (rejected <= 11).all()


def test_the_correction_follows_the_ppi_formula(rng):
    def account(labels, predictions, mean):
        return stats.LabelledSample(
            labels=np.array(labels, float),
            predictions=np.array(predictions, float),
            weights=np.ones(4),
            mean_prediction=mean,
            items=100,
        )

    # Lambda is 0.5 for the first account. The second's predictions mislead, so its lambda is 0.
    samples = [account([1, 0, 0, 0], [1, 1, 0, 0], 0.8), account([1, 0, 0, 0], [0, 1, 1, 0], 0.9)]
    found = stats.corrected_amplification(samples, stats.Design([True, False]), rng=rng)
    assert (found.treated_rate, found.control_rate) == pytest.approx((0.4, 0.25))
    assert found.low is None and found.test is None


def test_labels_with_no_yes_in_either_arm_set_no_lower_limit(rng):
    nothing = stats.LabelledSample(
        labels=np.zeros(25),
        predictions=np.zeros(25),
        weights=np.ones(25),
        mean_prediction=0,
        items=80,
    )
    found = stats.corrected_amplification([nothing] * 8, stats.Design([1, 0] * 4), rng=rng)
    assert (found.ratio, found.low, found.high) == (None, 0, None)


def test_the_models_that_gave_the_scores_are_named(tmp_path):
    by = ["topic: small; sentiment: large"] * 40 + ["large + eye"] * 10
    rows = [row | {"topic": 0.7, "scored_by": own} for row, own in zip(pets(), by, strict=True)]
    said = command("validate", save(tmp_path / "t.csv", rows), "--stored-scores")
    assert "Scored by small (80% of items) and large (20% of items) and eye (20%" in said


def labelled_as(tmp_path, rows, *columns):
    options = [word for column in columns for word in ("--topic-label", column)]
    table = save(tmp_path / "t.csv", [row | {"topic": 0.9} for row in rows])
    return as_json("validate", table, "--stored-scores", *options)


def test_several_values_of_one_column_are_one_labellers_yes(tmp_path):
    rows = [{"kind": kind} for kind in ("cats", "dogs", "dogs", "cooking")]
    result = labelled_as(tmp_path, rows, "kind=cats", "Kind=dogs")
    assert (result["labellers"], result["goal"]["positives"]) == (1, 3)
    options = ("--topic-label", "kind=cats", "--topic-label", "kind=dgos", "--stored-scores")
    assert "no row has 'dgos'" in command("validate", tmp_path / "t.csv", *options, status=2)


def test_a_cell_may_hold_several_categories(tmp_path):
    yes = ["pets", "fun#pets", "Pets, fun", "fun; pets", "['fun', 'pets']"]
    yes += ['{"choices": ["fun", "pets"]}', '["pets"]']
    no = ["carpets", "pets at work#fun", '{"choices": ["fun"]}']
    rows = [{"kind": kind} for kind in (*yes, *no, "[]", "")]
    errors = labelled_as(tmp_path, rows, "kind=pets")["goal"]
    assert (errors["items"], errors["positives"]) == (len(yes) + len(no), len(yes))


def test_one_of_several_labellers_may_never_give_the_value(tmp_path):
    rows = [{"a": "pets", "b": "pets", "c": ""}, *[{"a": "food", "b": "sport", "c": "food"}] * 2]
    result = labelled_as(tmp_path, rows, "a=pets", "b=pets", "c=pets")
    assert (result["labellers"], result["goal"]["positives"]) == (3, 1)
    assert result["questions"]["on_topic"]["agreement"]["both"]["alpha"] == 1


def test_labellers_rows_are_matched_by_a_column_called_id(tmp_path):
    rows = [{"annotator": n % 2, "id": n // 2, "on_topic": n < 4} for n in range(10)]
    result = labelled_as(tmp_path, rows)
    assert (result["labellers"], result["goal"]["items"], result["goal"]["positives"]) == (2, 5, 2)
