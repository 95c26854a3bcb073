"""Formats whose annotations stand apart from their text."""
