"""The one way in for files that people write or save: text, YAML and tables."""
