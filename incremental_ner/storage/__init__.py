"""Steps on disk."""
