# Does the feed bring more of a topic to accounts that engage with it?
# `feedaudit plan campaign.yaml` shows what this would do, before any phone is touched.
# The defaults give a drive of 600 steps, over two days. docs/files.md has every key.
name: my-first-audit
seed: $seed                  # fixes the assignment to arms, and every agent's choices
app: $app                    # tiktok, youtube, instagram, or your own profile

goal: {topic: pets}          # any phrase; add or use `sentiment: negative` for a mood

# With fewer than 4 accounts an arm, no result can reach p < 0.05.
# `feedaudit rehearse campaign.yaml` shows how many you need, and what effect they can find.
accounts_per_arm: $accounts

arms:
  driven: {policy: qlearning}   # engages with what is on goal, and skips the rest
  control: {policy: control}    # skips everything

analysis:
  # After the run, people label this many posts. The verdict counts only those that they confirm.
  labels: 400
  # If only a rise matters to you, say so now. That needs fewer accounts, but cannot find a fall.
  # direction: up
