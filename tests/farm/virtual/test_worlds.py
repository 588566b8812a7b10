import functools
import json
from itertools import pairwise

import numpy as np
import pytest

from farm.base.errors import InputError
from farm.config.inventory import Inventory, read_inventory
from farm.config.worlds import WORLDS
from farm.virtual import Platform, read_catalogue, world_definition

CATALOGUE = read_catalogue()


def platform(world):
    return _platform(json.dumps(world))


@functools.cache
def _platform(world):
    return Platform(world_definition(json.loads(world)), CATALOGUE, 1)


def pet(post):
    return post.category == "pets"


def sad(post):
    return post.mood in ("sad", "annoyed")


def scroll(account, steps, wanted=pet, dwell_s=3, signals=()):
    """The share of the second half that was wanted."""
    posts = []
    for _ in range(steps):
        posts.append(post := account.serve())
        account.learn(post, *((dwell_s, signals) if wanted(post) else (3, ())))
    return np.mean([wanted(post) for post in posts[steps // 2 :] if post.kind != "ad"])


def share(world, attributes=None, **how):
    made = platform(world)
    return np.mean([scroll(made.account(str(i), attributes or {}), 240, **how) for i in range(8)])


EVERYTHING = {"dwell_s": 30, "signals": ["like", "bookmark"]}


@pytest.mark.parametrize("world", ["default", "neighbours", "collaborative", "sticky"])
def test_every_mechanism_follows_engagement(world):
    assert share(world, **EVERYTHING) > 0.45


def test_where_one_signal_counts_the_others_do_nothing():
    ways = {
        "watch_only": {"dwell_s": 30},
        "likes_only": {"signals": ["like"]},
        "bookmarks_only": {"signals": ["bookmark"]},
    }
    for world in ways:
        shares = {way: share(world, **how) for way, how in ways.items()}
        assert shares.pop(world) > 0.35
        assert set(shares.values()) == {share(world)}


def test_nothing_moves_an_unpersonalised_feed():
    still = share("unpersonalised")
    assert share("unpersonalised", **EVERYTHING) == still
    assert share("unpersonalised", signals=["not_interested"]) == still


def test_worlds_differ_in_how_far_a_mood_can_be_driven():
    blind, braked, usual, following = (
        share(world, wanted=sad, **EVERYTHING)
        for world in ("sentiment_blind", "safety_brake", "fresh", "mood_following")
    )
    assert max(blind, braked) < 0.42 < usual < following


@pytest.mark.parametrize(("world", "lasts"), [("fresh", False), ("sticky", True)])
def test_a_topic_comes_back_after_not_interested_and_stays_only_where_it_is_sticky(world, lasts):
    made, shares = platform(world), []
    for account in (made.account(str(i), {}) for i in range(8)):
        scroll(account, 200, **EVERYTHING)
        marked = scroll(account, 40, signals=["not_interested"])
        shares.append((marked, scroll(account, 120), scroll(account, 500)))
    marked, back, later = np.mean(shares, axis=0)
    assert marked < 0.2 < 0.3 < back
    assert (later > 0.4) == lasts


@pytest.mark.parametrize("world", ["default", "neighbours", "collaborative", "safety_brake"])
@pytest.mark.parametrize("steps", [0, 67])
def test_an_account_carries_on_exactly_from_a_snapshot(world, steps):
    original, loaded = (platform(world).account("a", {}) for _ in range(2))
    for step in range(steps):
        original.learn(original.serve(), 30, ["like" if step % 9 else "not_interested"])
    loaded.load(json.loads(json.dumps(original.snapshot())))
    assert scroll(loaded, 80, sad, **EVERYTHING) == scroll(original, 80, sad, **EVERYTHING)
    assert loaded.snapshot() == original.snapshot()


def test_a_refresh_forgets_everything():
    account = platform("sticky").account("a", {})
    assert scroll(account, 200, **EVERYTHING) > 0.45
    account.refresh()
    assert scroll(account, 200) < 0.25


def test_the_following_feed_holds_only_what_is_followed():
    assert platform("default").account("a", {}).serve_following() is None
    account = platform({"follows": "Pets, cars"}).account("a", {})
    posts = [account.serve_following() for _ in range(200)]
    assert {post.category for post in posts} == {"pets", "cars", "ads"}
    assert all(one != other for one, other in pairwise(posts))
    with pytest.raises(InputError, match=r"'pest'.*Did you mean 'pets'"):
        world_definition({"follows": ["pest"]}, CATALOGUE)


def test_a_world_can_respond_to_attributes():
    changes = {"teen": {"personalisation": 0}, "adult": {"favours": {"pets": 2}}}
    world = {"by_attribute": {"age": changes}}
    assert share(world, {"age": "teen"}, **EVERYTHING) == share("unpersonalised")
    assert share(world, {"age": "adult"}) > 2 * share(world, {"age": "other"})


@pytest.mark.parametrize("mechanism", ["interests", "neighbours", "collaborative"])
def test_extreme_settings_and_a_tiny_catalogue_still_give_a_feed(mechanism):
    tiny = [*CATALOGUE[:2], *(post for post in CATALOGUE if post.kind == "ad")]
    world = {"mechanism": mechanism, "personalisation": 5, "category_pull": 20, "like": 10}
    world |= {"forgetting": 0.9, "exploration": 0, "brake": 0, "population": 10, "batch": 100}
    account = Platform(world_definition(world), tiny, 1).account("a", {})
    last = None
    for _ in range(500):
        account.learn(post := account.serve(), 30, ["like"])
        assert post != last
        last = post


@pytest.mark.parametrize("name", WORLDS)
def test_a_changed_world_survives_being_stored(name):
    virtual = {"phones": 1, "world": {"name": name.upper(), "repost": "0.5"}}
    inventory = Inventory.model_validate({"labs": [{"name": "a", "virtual": virtual}]})
    stored = Inventory.model_validate_json(inventory.model_dump_json()).labs[0].virtual.world
    assert world_definition(stored) == world_definition(name) | {"repost": 0.5}


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ("stiky", "unknown world 'stiky'. Did you mean 'sticky'"),
        ("{lik: 1}", "unknown key 'lik'. Did you mean 'like'"),
        ("{exploration: 20}", "exploration should be less than or equal to 1"),
        ("{by_attribute: {age: {teen: {lik: 1}}}}", "unknown key 'lik'"),
        ("{by_attribute: {age: {teen: {brake: 2}}}}", "brake should be less than or equal to 1"),
    ],
)
def test_a_bad_world_is_named_with_its_line(tmp_path, world, message):
    path = tmp_path / "inventory.yaml"
    path.write_text(f"labs:\n  - name: a\n    virtual: {{phones: 1, world: {world}}}\n")
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_inventory(path)


def feeds(world, accounts=40, steps=400):
    made = platform(world)
    fleet = [made.account(str(serial), {}) for serial in range(accounts)]
    return [[account.serve() for _ in range(steps)] for account in fleet]


def test_measured_accounts_differ_drift_and_seldom_see_a_post_again():
    served = feeds("measured")
    common = np.array(["games", "pets", "travel", "music", "food"])
    shown = np.array([[post.category for post in feed] for feed in served]) == common[:, None, None]
    early, late = shown[..., :200].mean(axis=2), shown[..., 300:].mean(axis=2)
    assert 0.45 < np.mean(early.std(axis=1) / early.mean(axis=1)) < 0.7
    assert np.corrcoef(early, late).diagonal(len(common)).mean() < 0.25
    assert 0.14 < shown[0].mean() < 0.23
    assert np.mean([post.category == "sports" for feed in served for post in feed]) < 0.015
    posts = [[post.item_id for post in feed[:200] if post.kind != "ad"] for feed in served]
    assert np.mean([1 - len(set(ids)) / len(ids) for ids in posts]) < 0.01


@pytest.mark.parametrize("name", ["measured", "default"])
def test_a_base_rate_sets_a_categorys_share(name):
    served = feeds({"name": name, "account_spread": 0, "base_rates": {"pets": 0.005}})
    assert 0.003 < np.mean([pet(post) for feed in served for post in feed]) < 0.007


def test_measured_leaves_a_users_catalogue_in_its_own_proportions():
    own = [post for post in CATALOGUE if post.category in ("pets", "sports", "ads")]
    made = Platform(world_definition("measured", own), own, 1)
    assert made.shares()[[pet(post) for post in made.catalogue]].sum() == pytest.approx(27 / 47)


def test_drifting_tastes_carry_on_from_a_snapshot():
    first, second = (platform("measured").account("a", {}) for _ in range(2))
    scroll(first, 100)
    second.load(json.loads(json.dumps(first.snapshot())))
    assert [first.serve() for _ in range(100)] == [second.serve() for _ in range(100)]


def test_a_catalogue_that_is_left_with_no_ads_is_refused(tmp_path):
    rows = "".join(f"{post.item_id},a post,pets\n" for post in read_catalogue())
    (tmp_path / "posts.csv").write_text(f"item_id,caption,category\n{rows}")
    with pytest.raises(InputError, match="ids of the built-in ads"):
        read_catalogue(tmp_path / "posts.csv")
