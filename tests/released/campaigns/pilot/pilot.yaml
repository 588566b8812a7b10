# Eight accounts find out together which signals the platform responds to. In this folder:
#   feedaudit run pilot.yaml --out runs/pilot
#   feedaudit freeze runs/pilot --out policy.yaml
#   feedaudit run audit.yaml --out runs/audit
name: pilot
seed: 7
goal: {topic: pets}
accounts_per_arm: 8
phases:
  - {name: drive, steps: 500}
arms:
  pilot: {policy: qlearning, pool: true}
