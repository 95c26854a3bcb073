"""Greedy decoding that cannot be wrong in form."""
