# Does watching and liking pet videos bring more of them? Every key is in docs/files.md.
name: pets
seed: 7
app: tiktok
goal: {topic: pets}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 600}
arms:
  driven: {policy: qlearning}
  control: {policy: control}
analysis: {window: [100, 599], direction: up}
media: none
