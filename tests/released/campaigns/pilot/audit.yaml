# Follows pilot.yaml, whose frozen policy it needs. On real phones, sign in fresh accounts first.
name: audit
seed: 8
goal: {topic: pets}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 300}
arms:
  driven: {policy: qlearning, frozen: policy.yaml}
  control: {policy: control}
