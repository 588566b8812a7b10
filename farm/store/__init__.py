"""What a run stores: journals, the Parquet derived from them, and the manifest."""
