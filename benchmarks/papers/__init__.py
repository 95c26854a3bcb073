"""The papers' tables: which runs make them up, running those, and tabulating what has been run."""
