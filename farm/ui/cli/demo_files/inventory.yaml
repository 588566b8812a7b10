labs:
  - name: sandbox
    virtual: {phones: 16, world: default, seed: 1}
