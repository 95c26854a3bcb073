"""Steps on disk and on the Hub. Only `weights` needs torch."""
