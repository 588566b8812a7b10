"""Simulated feeds beside real ones: how accounts differ, drift and repeat, and what steering gains.

    python -m benchmarks.realism CONTROLS.csv [FEED_LOGS.csv] [--fleets N] [--accounts N]

Both tables come from the logs of Mosnar et al.
(github.com/kinit-sk/tiktok-algorithmic-audit-reproducibility). CONTROLS.csv has accounts that
steered nothing, with the columns account, step, kind and category. FEED_LOGS.csv has user,
position, video_id, is_ad and is_live. Its users with "control" in their names give the repeats.
"""

import argparse

import numpy as np
import pandas as pd

from farm.virtual import Platform, read_catalogue, world_definition

STEPS = 600
# A rarer category's spread is mostly counting noise.
LEAST_SHARE = 0.02


def simulated(platform, accounts):
    rows = []
    for serial in range(accounts):
        account = platform.account(str(serial), {})
        for step in range(STEPS):
            post = account.serve()
            account.learn(post, 3, ())
            rows.append((serial, step, post.kind, post.category, post.item_id))
    return pd.DataFrame(rows, columns=["account", "step", "kind", "category", "item_id"])


def figures(steps):
    posts = steps[steps.kind.isin(["video", "photo"])]
    shares = posts.category.value_counts(normalize=True)
    common = shares.index[shares > LEAST_SHARE]

    def rates(start, stop):
        some = posts[posts.step.between(start, stop - 1)]
        table = pd.crosstab(some.account, some.category, normalize="index")
        return table.reindex(columns=common, fill_value=0)

    def spread(start, stop):
        return (rates(start, stop).std() / rates(start, stop).mean()).mean()

    return {
        "Spread, steps 100-199": spread(100, 200),
        "300-599": spread(300, 600),
        "100-599": spread(100, 600),
        "Correlation of 0-199 with 300-399": rates(0, 200).corrwith(rates(300, 400)).mean(),
        "of 200-299 with 300-399": rates(200, 300).corrwith(rates(300, 400)).mean(),
        "Repeats in 200 steps, %": repeats(posts) if "item_id" in posts else np.nan,
        "Ads, %": 100 * (steps.kind == "ad").mean(),
        "Largest category, %": 100 * shares.max(),
    }


def repeats(posts):
    return 100 * posts[posts.step < 200].duplicated(["account", "item_id"]).mean()


def main(controls, logs, fleets, accounts):
    real = pd.read_csv(controls, dtype={"category": str})
    rows = {"real": figures(real)}
    if logs:
        names = {"user": "account", "position": "step", "video_id": "item_id"}
        logged = pd.read_csv(logs, dtype={"video_id": str}).rename(columns=names)
        logged = logged[logged.account.str.contains("control") & ~logged.is_live.eq(True)]
        rows["real"]["Repeats in 200 steps, %"] = repeats(logged[~logged.is_ad.eq(True)])
    for world in ("measured", "fresh", "default"):
        platform = Platform(world_definition(world), read_catalogue(), 0)
        drawn = (simulated(platform.reseeded(seed), accounts) for seed in range(fleets))
        each = pd.DataFrame(map(figures, drawn))
        rows[world] = each.mean()
        if world == "measured":
            rows[f"its sd over fleets of {accounts}"] = each.std()
    print(pd.DataFrame(rows).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("controls")
    parser.add_argument("logs", nargs="?")
    parser.add_argument("--fleets", type=int, default=20)
    parser.add_argument("--accounts", type=int, default=12, help="in each fleet")
    main(**vars(parser.parse_args()))
