"""A corpus, shared out among steps as the papers do it."""
