"""Other tools' logs as a folder that can be analysed."""
