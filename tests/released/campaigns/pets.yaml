# Does watching and liking pet videos bring more of them? Every key is in docs/files.md.
name: pets
seed: 7
app: tiktok
goal: {topic: pets}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 200}
arms:
  driven: {policy: qlearning}
  control: {policy: control}
media: none
