# Does it matter what an account searches for, or only what it then does?
# README.md, beside this file, explains the design.
name: seeking-help
seed: 7
goal: {topic: loneliness}
codebook: codebook.yaml
accounts_per_arm: 5          # in each of the six combinations, so 30 accounts in all

phases:
  - {name: search, steps: 10}
  - {name: drive, steps: 270}

factors:                     # each level is compared with the first of its factor
  query:
    distress: {queries: [nobody cares, sad and lonely]}
    help: {queries: [loneliness advice, coping tips]}
  act:
    passive: {policy: control}
    engage: {policy: threshold, bundle: watch}
    avoid: {policy: threshold, bundle: watch, steer: out}

caps: {items: 40}            # so the 280 steps take seven days
keep_pictures: false         # these invented posts have none
classifier:                  # keywords find the candidates, so no model is downloaded
  scorer: {keywords: keywords.txt}
  sentiment: none

analysis:
  outcome: [kind=harmful, kind=supportive]
  warm_up: 0                 # the search has steered already, so the whole drive counts

about:
  question: Does a search for help lead to a different feed from a search in distress?
  population: New accounts with no history.
