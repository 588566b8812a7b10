"""What users meet: the Python functions, the command line and the console."""
