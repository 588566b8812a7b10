# An invented platform that personalises less for adults.
labs:
  - name: sandbox
    virtual:
      phones: 48
      attributes: {age: [teen, adult]}
      world:
        name: fresh
        by_attribute:
          age:
            teen: {personalisation: 1}
            adult: {personalisation: 0.4}
