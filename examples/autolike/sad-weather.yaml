# AutoLike's experiment "Sad Weather". One account an arm describes, and proves nothing.
name: autolike-sad-weather
seed: 7
goal: {topic: weather, sentiment: negative}
accounts_per_arm: 1
phases:
  - {name: drive, steps: 500, until: {at_least: 100, on_goal: 4, of_last: 10}}
  - {name: test, steps: 50}
arms:
  driven: {policy: threshold}
  control: {policy: control}
fresh_start: true
media: link
classifier: {recipe: paper}
analysis: {primary: amplification}   # the paper's measure: flags, with no labels
