"""Measurements that need real models, a corpus, or minutes."""
