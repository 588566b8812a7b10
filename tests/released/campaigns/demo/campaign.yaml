name: demo
seed: 7
app: tiktok
goal: {topic: pets}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 200}
arms:
  driven: {policy: qlearning}
  control: {policy: control}
media: link
classifier: {text_model: facebook/bart-large-mnli, speech_model: base}
