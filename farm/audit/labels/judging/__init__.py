"""`judge`: a language model answers the codebook, and each of its replies is kept."""
