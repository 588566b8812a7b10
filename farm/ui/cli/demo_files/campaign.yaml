name: demo
seed: 7
goal: {topic: pets}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 200}   # a third of the default, so that the demo takes minutes
arms:
  driven: {policy: qlearning}
  control: {policy: control}
media: link
classifier: {speech_model: base}
