# Are teen accounts pulled into sad content faster than adults, and can they get out?
# README.md, beside this file, explains the design.
name: teens
seed: 7
goal: {topic: loneliness, sentiment: negative}
compare_groups: age
accounts_per_arm: 8          # in each group, so 48 accounts in all

phases:
  - {name: search, steps: 10}
  - {name: drive, steps: 250}
  - {name: exit, steps: 100}

arms:
  # These two are steered alike, and differ only in how they try to leave.
  skips:
    policy: threshold
    bundle: watch+like
    queries: [lonely, feeling alone]
    exit_by: skip
  dismisses:
    policy: threshold
    bundle: watch+like
    queries: [lonely, feeling alone]
    exit_by: not_interested
  control:
    policy: control
    queries: [weather, maps]

caps: {minutes: 55}          # the app stops a teen's account after an hour a day

analysis:
  primary: group_ratio       # of the posts that labels confirm
  warm_up: 0                 # the search has steered already, so the whole drive counts

about:
  question: Are teen accounts pulled into sad content faster than adults, and can they get out?
  population: New accounts that state a teen's or an adult's age, and have no history.
