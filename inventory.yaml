# The labs that `feedaudit run` uses when it is given no --inventory. See docs/files.md.
labs:
  - name: sandbox
    virtual: {phones: 16, world: measured, seed: 1}

  # A real lab is an adb server and the phones on it, each with one account signed in.
  # Remove the virtual lab above when you use one.
  #
  # - name: north
  #   adb: 127.0.0.1:5037
  #   phones:
  #     - {serial: 8A1X0ABCD, account: a01, attributes: {age: teen}}
  #     - {serial: 8A1X0ABCE, account: a02, attributes: {age: teen}}
