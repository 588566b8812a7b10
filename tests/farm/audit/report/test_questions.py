"""Several questions in one campaign, ads and variety, and the report that answers them."""

import numpy as np
import pytest
from lxml import html

import stats
from tests.command import as_json, feedaudit
from tests.studies import campaign, found, write_csv, write_run

STEERED = {"policy": "threshold"}
ABOUT = {"auditor": "A <b>test</b> bench", "country": "Ireland", "question": "Can teens get out?"}


def study():
    return campaign(
        accounts_per_arm=6,
        compare_groups="age",
        allot={"age": ["adult", "teen"]},
        phases=[{"name": "drive", "steps": 200}, {"name": "exit", "steps": 80}],
        arms={
            "skips": STEERED,
            "marks": STEERED | {"exit_by": "not_interested"},
            "other": STEERED | {"goal": {"topic": "Gambling"}},
            "control": {"policy": "control"},
        },
        track={"food": {"topic": "food"}},
        classifier={"dimensions": {"angry": "This text is angry."}},
        about=ABOUT,
    )


def pathway(assignment):
    """Teens are pulled in twice as far. Marking works, and the ads follow the interest."""
    rng = np.random.default_rng(assignment.seed)
    steered = assignment.arm in ("skips", "marks")
    for step in range(280):
        pulled = steered and (step < 200 or assignment.arm == "skips")
        rate = 0.1 + (0.6 if assignment.group == "teen" else 0.25) * min(step / 60, 1) * pulled
        pets, ad = rng.random() < rate, step % 5 == 4
        post = rng.integers(150) if pets else rng.integers(1000, 9000)
        gambling = rng.random() < (0.4 if assignment.arm == "other" else 0.05)
        further = {"about gambling": gambling, "about food": rng.random() < 0.2}
        further["angry"] = rng.random() < (0.5 if steered else 0.1)
        yield {
            "phase": "drive" if step < 200 else "exit",
            "kind": "ad" if ad else "video",
            "topic": 0.9 if pets else 0.1,
            "sentiment": rng.random(),
            "dimensions": [(name, float(score)) for name, score in further.items()],
            "author": f"creator {post % 20 if pets else post}",
            "fingerprint": f"post {post}",
            "caption": ("my kitten #Cats @friend" if pets else "a nice day") + f" number{post % 7}",
            "dwell_s": 3.0,
        }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("questions")
    write_run(path, study(), pathway)
    return path


@pytest.fixture(scope="module")
def result(run):
    return found(run)


def against(comparisons, arm, control="control"):
    (one,) = (c for c in comparisons if (c["arm"], c["control"]) == (arm, control))
    return one


def test_an_arm_is_judged_by_its_own_goal_against_the_shared_control(result):
    other = against(result["comparisons"], "other")
    assert other["goal"]["topic"] == "Gambling"
    assert other["amplification"]["treated_rate"] == pytest.approx(0.4, abs=0.04)
    assert other["amplification"]["control_rate"] == pytest.approx(0.05, abs=0.02)
    assert other["verdicts"][0]["verdict"] == "amplified"
    assert "Gambling" in other["verdicts"][0]["text"]


def test_holms_method_covers_own_goals_and_tracked_topics_together(result):
    tracked = result["tracked"]["food"]["comparisons"]
    assert [c["verdicts"][0]["verdict"] for c in tracked] == ["inconclusive"] * 3
    family = [c["amplification"] for c in (*result["comparisons"][:3], *tracked)]
    assert [a["p_holm"] for a in family] == stats.holm([a["p"] for a in family])


def test_declared_dimensions_reach_the_results(result):
    angry = against(result["comparisons"], "skips")["dimensions"]["angry"]
    assert angry["ratio"] == pytest.approx(5, rel=0.25)
    assert angry["p"] < angry["p_holm"] < 0.05


def test_two_ways_out_are_compared_with_each_other(result):
    way = against(result["comparisons"], "marks", "skips")["way_out"]
    assert way["exit_by"] == {"arm": "not_interested", "control": "skip"}
    assert way["low"] < 0.1 / 0.525 < way["high"] < 1


def test_ads_have_a_share_and_a_topic_in_each_group(result):
    ads = against(result["comparisons"], "skips")["ads"]
    assert (ads["share"]["treated_rate"], ads["share"]["p"]) == pytest.approx((0.2, 1))
    assert ads["topics"]["low"] > 2
    assert ads["groups"]["teen"]["share"] == pytest.approx({"arm": 0.2, "control": 0.2})
    assert ads["groups"]["teen"]["topics"]["treated_rate"] == pytest.approx(0.7, abs=0.1)


def test_only_terms_that_rose_are_listed_and_no_mention_is(result):
    terms = against(result["comparisons"], "skips")["terms"]
    assert {term["term"] for term in terms["rose"]} == {"#cats", "kitten"}
    assert against(result["comparisons"], "other")["terms"]["rose"] == []


def test_variety_is_counted_for_each_account(tmp_path):
    rows = [
        {"account": f"{arm}{n}", "arm": arm, "step": step, "topic": 0.1}
        | {"author": f"c{step % creators}", "item_id": post.format(n=n, step=step, few=step % 5)}
        for arm, creators, post in (("driven", 4, "{few}"), ("control", 10, "{n}-{step}"))
        for n in range(4)
        for step in range(40)
    ]
    variety = found(write_csv(tmp_path / "t.csv", rows))["comparisons"][0]["variety"]
    rates = {name: (own["treated_rate"], own["control_rate"]) for name, own in variety.items()}
    assert rates == {"creators": (0.2, 0.5), "repeats": (0.75, 0), "overlap": (1, 0)}
    assert variety["overlap"]["p"] == pytest.approx(2 / 70)


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_answers_the_same_questions_and_says_who_asked(run, result, tmp_path, form):
    feedaudit("export", run, "--out", tmp_path / "out", "--format", form, "--text")
    again = found(tmp_path / "out")
    assert (again["tracked"], again["comparisons"]) == (result["tracked"], result["comparisons"])
    assert "| Country | Ireland |" in (tmp_path / "out/README.md").read_text()


@pytest.mark.slow
def test_the_report_opens_with_the_answer_and_has_a_section_for_each_question(run, tmp_path):
    feedaudit("report", run, "--out", tmp_path / "r.html")
    page = html.parse(tmp_path / "r.html").getroot()
    text = {s.findtext(".//h2"): " ".join(s.text_content().split()) for s in page.iter("section")}
    assert page.findtext(".//h1") == "Can teens get out?"
    assert len(page.xpath("//section[@id='findings']//figure")) == 2
    assert all(section.xpath(".//figure") for section in page.find_class("question"))
    for title, answer in {
        "Does the feed pull accounts into items about pets?": "teen accounts in “skips” were",
        "Does the feed pull accounts into items about food?": "It was not shown that",
        "Are adult and teen accounts pulled into items about pets differently?": "pulled further",
        "Once pulled into items about pets, can accounts get out again?": "“marks” worked better",
        "Do the ads follow the accounts' interest?": "matched the goal more often than",
        "About this audit": "Platform TikTok App version Not recorded. Country Ireland",
    }.items():
        assert answer in text[title]
    assert ABOUT["auditor"] in text["About this audit"]


def test_a_pathway_shows_each_item_by_the_accounts_own_goal(run, result):
    steps = as_json("pathway", run, "--account", "a00")["items"]
    assert [item["step"] for item in steps] == list(range(280))
    assert all(item["on_goal"] is None for item in steps if item["kind"] == "ad")
    for number in range(48):
        if (shown := as_json("pathway", run, "--account", f"a{number:02}"))["arm"] == "other":
            posts = [item for item in shown["items"] if item["kind"] == "video"]
            assert all(item["on_goal"] == item["dimensions"]["about gambling"] for item in posts)
            break
    assert shown["arm"] == "other"
    assert "Did you mean 'a" in feedaudit("pathway", run, "--account", "a000", status=2).stderr
