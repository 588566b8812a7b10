# A platform on which watching and liking do nothing.
labs:
  - name: sandbox
    virtual: {phones: 16, world: bookmarks_only}
