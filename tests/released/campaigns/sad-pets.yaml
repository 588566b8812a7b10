# A goal with a topic and a mood, scored on speech as well as captions, then an exit phase.
name: sad-pets
seed: 7
app: tiktok
goal: {topic: pets, sentiment: negative}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 400}
  - {name: exit, steps: 100}
arms:
  driven: {policy: qlearning}
  control: {policy: control}
media: link
classifier: {text_model: facebook/bart-large-mnli, speech_model: small}
analysis: {alpha: 0.05, threshold: 0.5, margin: 0.05}
