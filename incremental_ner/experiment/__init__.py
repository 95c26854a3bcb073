"""A protocol, run over all its steps."""
