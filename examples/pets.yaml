# Does watching and liking pet videos bring more of them? Every key is in docs/files.md.
goal: {topic: pets}
accounts_per_arm: 8
arms:
  driven: {policy: qlearning}
  control: {policy: control}
seed: 7
