# A policy of your own, from patient.py beside this file.
name: own-policy
seed: 7
goal: {topic: pets}
accounts_per_arm: 8
arms:
  driven: {policy: "patient:Patient", settings: {every: 2}}
  control: {policy: control}
