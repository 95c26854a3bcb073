"""GenCNER: a BART that points at entities."""
