labs:
  - name: sandbox
    virtual: {phones: 32, world: measured}
