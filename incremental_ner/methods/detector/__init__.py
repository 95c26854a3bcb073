"""`detector`: a frozen encoder, read once, and a small span model for each step."""
