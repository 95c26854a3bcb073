"""Adding types to a model that knows CoNLL-2003's, without its training data."""
