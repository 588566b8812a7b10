"""Labelling a sample of a run's items, and measuring the classifier against labels."""
