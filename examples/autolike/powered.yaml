# "Sad Pets" as an experiment that can decide: randomised arms, a fixed horizon, enough
# accounts, and labels. It uses qlearning, since likes alone move so rare a goal too slowly.
# Run it with the inventory beside it.
name: autolike-powered
seed: 7
goal: {topic: pets, sentiment: negative}
accounts_per_arm: 16
phases:
  - {name: drive, steps: 400}
  - {name: test, steps: 50}
arms:
  driven: {policy: qlearning}
  control: {policy: control}
fresh_start: true
