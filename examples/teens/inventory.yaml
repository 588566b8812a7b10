# The `measured` world, with three things that are made up for this example: how rare the topic
# is, the offer of help, and a platform that follows a teen's interests more closely.
labs:
  - name: sandbox
    virtual:
      phones: 12
      accounts: 48
      attributes: {age: [teen, adult]}
      catalogue: posts.csv
      world:
        name: measured
        base_rates: {loneliness: 0.01}
        by_attribute:
          age:
            teen: {personalisation: 3, help_searches: [alone]}
