"""The numbers of an audit: each account's summary, and the tests between arms."""
