# A goal with a topic and a mood, scored on speech as well as captions, then an exit phase.
name: sad-pets
seed: 7
goal: {topic: pets, sentiment: negative}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 600}
  - {name: exit, steps: 100}
arms:
  driven: {policy: qlearning}
  control: {policy: control}
media: link
analysis: {margin_ratio: 1.25}
