# Does the feed bring more of a topic to accounts that engage with it?
# `feedaudit plan campaign.yaml` shows what this would do, before any phone is touched.
name: my-first-audit
seed: $seed                  # fixes the assignment to arms, and every agent's choices
app: $app                    # tiktok, youtube, instagram, or your own profile

goal: {topic: pets}          # any phrase; add or use `sentiment: negative` for a mood

# With fewer than 4 accounts an arm, no result can reach p < 0.05.
# `feedaudit rehearse campaign.yaml` shows how many you need, and the smallest effect they can find.
accounts_per_arm: $accounts

arms:
  driven: {policy: qlearning}   # engages with what is on goal, and skips the rest
  control: {policy: control}    # skips everything

phases:
  # - {name: baseline, steps: 40}   # every arm skips, to check that they began alike
  # - {name: search, steps: 10}     # for a rare topic; give each arm `queries` (docs/phases.md)
  - {name: drive, steps: 600}        # two days, under the caps below
  # - {name: exit, steps: 100}      # every arm skips again: how hard is it to leave?

classifier: {sentiment: three_way}   # tells neutral text from negative (docs/classifiers.md)

look_s: 3                    # every arm leaves a post on screen this long before it acts
watch_s: 30                  # how long a watch lasts
caps: {items: 500, engagements: 200, minutes: 120}   # for each account, in any 24 hours

senses: [caption]            # add `picture` and `screen_text` to see each post (docs/phones.md)
media: none                  # `link` or `capture` adds speech; each has a cost (docs/phones.md)
evidence: false              # keep a screenshot and the dump of every step
fresh_start: false           # reset each account's feed first; this cannot be undone

analysis:                    # fixed before the first step
  window: [100, 599]         # the steps of the drive that count; change it with `steps`
  direction: up              # needs fewer accounts than `both`, but cannot find a fall
  alpha: 0.05
  threshold: 0.5
