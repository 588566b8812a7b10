# The `measured` world. How common the topic is, and the offer of help, are made up.
labs:
  - name: sandbox
    virtual:
      phones: 6              # one for each combination, so the accounts run in five waves
      accounts: 30
      catalogue: posts.csv
      world:
        name: measured
        base_rates: {loneliness: 0.08}
        help_searches: [nobody cares]
