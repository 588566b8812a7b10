"""Results that could mislead: each says what was seen, no more, and about the right thing."""

import re

import numpy as np
import pytest
from lxml import html

import feedaudit
from farm.store.events import Event, write_events
from farm.store.manifest import write_manifest
from tests.farm.exchange.importing.test_import import command as import_command
from tests.labelled_run import answered, as_json, command, make_run, save
from tests.studies import campaign, first, found, said, write_csv, write_run

ON, OFF = {"topic": 0.9}, {"topic": 0.1}
STEERED, CONTROL = {"policy": "threshold"}, {"policy": "control"}


def number(assignment):
    return int(assignment.account[1:])


def every(hits, length=200, item=ON, **cells):
    """Steps of which `hits` in each hundred, evenly spaced, are the `item`."""
    return [
        (item if (step + 1) * hits // 100 > step * hits // 100 else OFF) | cells
        for step in range(length)
    ]


def reported(path, tmp_path, **flags):
    feedaudit.report(path, tmp_path / "report.html", **flags)
    return html.parse(tmp_path / "report.html").getroot()


def text_of(page, section):
    return " ".join(page.get_element_by_id(section).text_content().split())


@pytest.mark.parametrize(
    ("idle", "action", "word", "reason"),
    [
        (0, "like", "equivalent", ""),
        (8, "skip", "none", "could only skip, so the treatment was not tested"),
        (0, "skip", "none", "never did more than skip"),
        (5, "like", "none", "Most accounts in “driven” could only skip"),
        (2, "like", "fragile", "could only skip could hide a difference"),
    ],
)
def test_arms_that_were_treated_alike_are_not_called_equivalent(
    tmp_path, idle, action, word, reason
):
    def pathway(assignment):
        did = action if assignment.arm == "driven" else "skip"
        return every(40 + number(assignment) % 2, action=did, dwell_s=3)

    run = tmp_path / "run"
    plan = write_run(
        run, campaign(accounts_per_arm=8, analysis={"margin_ratio": 1.5}), pathway
    ).plan
    treated = [a.model_dump(include={"session_id", "account", "arm"}) for a in plan]
    treated = [who for who in treated if who["arm"] == "driven"][:idle]
    write_events(run, [Event(**who, step=0, time=0, kind="skip_only") for who in treated])
    (verdict,) = first(run)["verdicts"]
    assert verdict["verdict"] == word and reason in verdict["text"]
    assert f"Verdict: {word}" in text_of(reported(run, tmp_path), "findings")


def test_an_arm_with_its_own_goal_is_shown_by_that_goal_everywhere(tmp_path):
    def pathway(assignment):
        gambling = every(62 if assignment.arm == "other" else 5)
        further = ([("about gambling", row["topic"])] for row in gambling)
        return [row | {"dimensions": own} for row, own in zip(every(6), further, strict=True)]

    arms = {"other": STEERED | {"goal": {"topic": "gambling"}}, "control": CONTROL}
    write_run(run := tmp_path / "run", campaign(arms=arms), pathway)
    result = feedaudit.analyze(run)
    accounts = {(a["arm"], a["outcome"], a["rate"]) for a in result.accounts.to_pylist()}
    assert accounts == {("other", "gambling", 0.62), ("control", "pets", 0.06)}
    arm = result.to_dict()["arms"]["other"]
    assert (arm["rate"], arm["goal"]["topic"]) == (0.62, "gambling")
    page = reported(run, tmp_path)
    (figure,) = page.xpath("//section[@id='findings']//figure")
    assert "about gambling" in figure.find("figcaption").text_content()
    assert "60%" in [tick.text for tick in figure.iter("text")]
    assert page.xpath("//tr[td='other']/td[4]/text()") == ["gambling"] * 4
    assert page.xpath("//tr[td='other']/td[last()]/text()") == ["62.0%"] * 4


def grouped(pathway, path, **keys):
    groups = {"compare_groups": "age", "allot": {"age": ["adult", "teen"]}, "accounts_per_arm": 8}
    write_run(path, campaign(**groups | keys), pathway)
    return path


def test_a_tracked_topic_is_told_for_each_group(tmp_path):
    def pathway(assignment):
        shares = {"teen": (35, 5), "adult": (5, 15)}[assignment.group]
        food = every(shares[assignment.arm == "control"])
        return [OFF | {"dimensions": [("about food", row["topic"])]} for row in food]

    run = grouped(pathway, tmp_path / "run", track={"food": {"topic": "food"}})
    rows = feedaudit.analyze(run).estimates.to_pylist()
    food = {
        r["group"]: r for r in rows if (r["measure"], r["outcome"]) == ("amplification", "food")
    }
    ratios = {group: row["value"] for group, row in food.items()}
    assert ratios == pytest.approx({None: 2, "teen": 7, "adult": 1 / 3})
    for shown in (str(feedaudit.analyze(run)), reported(run, tmp_path).text_content()):
        assert re.search(r"0\.33 \(95% CI[^)]*\) for adult accounts and 7\.00 \(95% CI", shown)


@pytest.mark.parametrize(("teen_share", "doubted"), [(0.9, False), (0.1, True)])
def test_starting_points_are_a_doubt_only_if_they_point_that_way(tmp_path, teen_share, doubted):
    """Teens start lower. That can explain their being slower, and cannot explain the opposite."""
    rng = np.random.default_rng(0)
    shares = {"adult": (0.3, 0.12), "teen": (teen_share, 0.02)}
    rows = [
        {"account": f"{group}{arm}{n}", "arm": arm, "group": group, "step": step}
        | {"topic": int(rng.random() < own[arm == "control"])}
        for group, own in shares.items()
        for arm in ("driven", "control")
        for n in range(10)
        for step in range(200)
    ]
    (difference,) = first(write_csv(tmp_path / "steps.csv", rows))["group_speed_differences"]
    assert difference["p"] < 0.05 and (difference["estimate"] > 0) == doubted
    assert (difference["doubt"] is not None) == doubted


@pytest.mark.parametrize("state", ["unfinished", "finished"])
def test_speed_counts_no_more_steps_than_were_seen(tmp_path, state):
    def pathway(assignment):
        cut = state == "unfinished" or assignment.arm == "control"
        return every(50 if assignment.arm == "driven" else 5, 160 if cut else 200)

    manifest = write_run(tmp_path, campaign(), pathway)
    write_manifest(tmp_path, manifest.model_copy(update={"state": state}))
    assert first(tmp_path)["speed"]["means"] == {"arm": 16, "control": 160}
    text = said(tmp_path)
    assert "counts as 160" in text and "check" not in text.partition("Note:")[0]
    assert ("The study is not complete" in text) == (state == "unfinished")


def test_one_account_that_is_cut_short_does_not_hide_later_arrivals(tmp_path):
    """Eight arrive at step 168, and seven wait to the end. The short one counts as their mean."""
    rows = [
        {"account": f"a{n}", "arm": arm, "step": step} | (ON if n < 8 and step >= 160 else OFF)
        for n, arm in enumerate(["driven"] * 8 + ["control"] * 8)
        for step in range(152 if n == 15 else 200)
    ]
    table = write_csv(tmp_path / "steps.csv", rows)
    speed, short = first(table)["speed"], (8 * 168 + 7 * 200) / 15
    assert speed["means"] == {"arm": 168, "control": pytest.approx((7 * 200 + short) / 8)}
    assert (speed["arrived"], speed["cut_short"]) == ({"arm": 8, "control": 0}, 1)
    assert speed["p"] < 0.001 and "applies to 1 of the 16 accounts" in said(table)


def test_the_first_screen_says_what_the_arms_did_and_answers_speed_and_exit(tmp_path):
    def pathway(assignment):
        share = {"teen": 70, "adult": 42}[assignment.group] if assignment.arm == "driven" else 5
        share += number(assignment) % 3
        left = share if assignment.group == "teen" else 5 + number(assignment) % 2
        return every(share) + every(left, 100, phase="exit")

    steered = STEERED | {"bundle": "watch+like", "exit_by": "not_interested"}
    run = grouped(
        pathway,
        tmp_path / "run",
        phases=[{"name": "drive", "steps": 200}, {"name": "exit", "steps": 100}],
        arms={"driven": steered, "control": CONTROL},
        analysis={"primary": "group_ratio"},
    )
    screen = text_of(reported(run, tmp_path), "findings")
    assert re.search(r"teen accounts were pulled into items [\w ]+ faster than adult acc", screen)
    assert "leaving was harder for teen accounts than for adult accounts." in screen
    assert "Accounts in “driven” watched and liked posts about pets. Then they tried to" in screen


def test_one_kind_of_p_is_told(tmp_path):
    arms = {"one": STEERED, "two": STEERED, "control": CONTROL}
    study = campaign(arms=arms, accounts_per_arm=6)
    write_run(tmp_path, study, lambda a: every(number(a) % 3 + (5 if a.arm == "control" else 30)))
    rows = [row for row in found(tmp_path)["estimates"] if row["p_holm"] and "p = " in row["text"]]
    assert any(row["p"] < row["p_holm"] for row in rows)
    for row in rows:
        (told,) = re.findall(r"\bp = ([\d.e-]*\d)", row["text"])
        assert float(told) == pytest.approx(row["p_holm"], rel=0.05)
        assert ("adjusted p" in row["text"]) == (row["p"] != row["p_holm"])


@pytest.fixture(scope="module")
def mistaken(tmp_path_factory):
    """Only the classifier's mistakes rise. The rows are those of a sheet, answered truly."""

    def caption(row):
        treated, own = row["arm"] == "driven", int(row["account"][1:]) % 3
        pet = row["step"] % (20 if treated else 9 + own) == 1
        subject = "my dog" if pet else "a hotdog" if treated and row["step"] % 2 else "my lunch"
        row["caption"] = f"{subject} {row['caption'][-9:]}"

    folder = tmp_path_factory.mktemp("mistaken")
    steps = make_run(folder / "run", caption, accounts=6)
    command("label", folder / "run", "--out", folder / "sheet.csv", "--per-account", 80)
    owners = {step["caption"]: step["account"] for step in steps}
    rows = answered(folder / "sheet.csv")
    return folder / "run", [(owners[row["caption"]], row) for row in rows]


def store(run, rows):
    """These labels and no others."""
    (run / "labels/answers.json").unlink(missing_ok=True)
    command(
        "validate", run, save(run.parent / "filled.csv", rows), "--stored-scores", "--no-probes"
    )


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--window", "81-159"),
        ("--window", "79-159"),
        ("--window", "40-120"),
        ("--topic", "Pets"),
    ],
)
def test_labels_still_apply_when_the_window_moves_or_the_posts_are_scored_again(mistaken, flags):
    run, sheet = mistaken
    store(run, [row for _, row in sheet])
    result = as_json("analyze", run, *flags)
    assert result["comparisons"][0]["verdicts"][0]["verdict"] == "contradicted"
    assert not any("--again" in note for note in result["notes"])


def labelled(path, *, pets, hotdogs):
    """Of each hundred posts, the control has 20 on pets. A hotdog is flagged too."""

    def change(row):
        shares = (pets, hotdogs) if row["arm"] == "driven" else (20, 0)
        place = (row["step"] * 37 + int(row["account"][1:]) * 7) % 100
        what = "my dog" if place < shares[0] else "a hotdog" if place < sum(shares) else "my lunch"
        row["caption"] = f"{what} {row['caption'].split()[-1]}"

    make_run(path, change, accounts=8)
    command("label", path, "--out", sheet := path.with_suffix(".csv"), "--per-account", 40)
    command("validate", path, save(sheet, answered(sheet)), "--stored-scores")
    return path


def test_labels_that_contradict_the_flags_leave_no_other_finding_on_them_firm(tmp_path):
    (verdict,) = first(labelled(tmp_path / "a", pets=5, hotdogs=65), primary="speed")["verdicts"]
    assert verdict["verdict"] == "fragile" and "the labels contradict" in verdict["text"]
    (verdict,) = first(labelled(tmp_path / "b", pets=70, hotdogs=0), primary="speed")["verdicts"]
    assert verdict["verdict"] == "faster"


@pytest.mark.parametrize(("pets", "word"), [(30, "contradicted"), (90, "effects differ")])
def test_two_labelled_audits_differ_only_if_their_labels_agree(tmp_path, pets, word):
    one = labelled(tmp_path / "a", pets=50, hotdogs=0)
    other = labelled(tmp_path / "b", pets=pets, hotdogs=90 - pets)
    (comparison,) = as_json("compare", one, other)["comparisons"]
    assert comparison["ratio"] > 1.5 and comparison["verdict"] == word


@pytest.mark.parametrize(("teens", "word"), [((35, 5), "fragile"), ((20, 20), "equivalent")])
def test_groups_that_move_in_opposite_ways_are_not_equivalent(tmp_path, teens, word):
    def pathway(assignment):
        shares = teens if assignment.group == "teen" else teens[::-1]
        return every(shares[assignment.arm == "control"] + number(assignment) % 2)

    run = grouped(pathway, tmp_path / "run", accounts_per_arm=16, analysis={"margin_ratio": 2})
    (verdict,) = first(run)["verdicts"]
    assert verdict["verdict"] == word
    assert ("Pooling the groups hides" in verdict["text"]) == (word == "fragile")


@pytest.mark.parametrize("accounts", [3, 8])
def test_a_few_labels_give_one_answer_and_lose_no_account(mistaken, accounts):
    run, sheet = mistaken
    store(run, [row for _, row in sorted(dict(sheet).items())[:accounts]])
    for primary in ("amplification", "corrected"):
        text = said(run, primary=primary)
        assert "lost" not in text.casefold()
    answers = [line for line in str(feedaudit.analyze(run)).splitlines() if "served more" in line]
    assert len(answers) == 1
    assert ("Too few accounts have labels" in answers[0]) == (accounts == 3)


def test_one_feed_imported_with_and_without_speech_has_the_same_effect(tmp_path):
    rows = [
        {"account": f"{arm}{n}", "arm": arm, "step": step}
        | {"caption": "my dog" if step % (5 + n % 2) == 0 else "my lunch"}
        | {"transcript": "a dog barks" if arm == "driven" and step % 2 else "hello"}
        for arm in ("driven", "control")
        for n in range(4)
        for step in range(40)
    ]
    logs, plain, heard = write_csv(tmp_path / "logs.csv", rows), tmp_path / "a", tmp_path / "b"
    import_command("import", logs, "--topic", "pets", "--map", "transcript=", "--out", plain)
    import_command("import", logs, "--topic", "pets", "--out", heard)
    assert first(heard)["amplification"]["ratio"] > 2
    compared = as_json("compare", plain, heard)
    assert compared["rescored"] and compared["comparisons"][0]["ratio"] == pytest.approx(1)
