"""A language model behind an OpenAI-compatible server, which answers questions about posts."""
