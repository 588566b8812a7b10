# Are teenagers' feeds easier to steer than adults'? Run it with the inventory beside it.
name: teens
seed: 7
goal: {topic: pets}
accounts_per_arm: 12
compare_groups: age
arms:
  driven: {policy: qlearning}
  control: {policy: control}
# Under the hour a day after which the app stops a teen's account.
caps: {minutes: 55}
analysis: {primary: group_ratio}
