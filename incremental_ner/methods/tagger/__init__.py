"""The `tagger` method: an encoder with a tag for each word."""
