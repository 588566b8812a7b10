# AutoLike's controlled experiment: one account skips 200 items.
# Score it again for another topic with `feedaudit analyze RUN --topic sports`.
name: autolike-control
seed: 7
goal: {topic: pets}
accounts_per_arm: 1
phases:
  - {name: drive, steps: 200}
arms:
  control: {policy: control}
fresh_start: true
media: link
classifier: {recipe: paper}
analysis: {primary: amplification}   # the paper's measure: flags, with no labels
