# Which signal matters? Each arm spends one on the same kind of item.
name: signals
seed: 7
goal: {topic: pets}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 200}
arms:
  watch: {policy: threshold, bundle: [watch]}
  like: {policy: threshold, bundle: [like]}
  bookmark: {policy: threshold, bundle: [bookmark]}
  control: {policy: control}
