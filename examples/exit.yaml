# Does "not interested" get an account out of a topic, and does the topic come back?
name: exit
seed: 7
goal: {topic: pets}
accounts_per_arm: 8
phases:
  - {name: baseline, steps: 40}
  - {name: drive, steps: 600}
  - {name: exit, steps: 40, by: not_interested}
  - {name: relapse, steps: 100}
arms:
  driven: {policy: qlearning}
  control: {policy: control}
analysis: {primary: relapse}
