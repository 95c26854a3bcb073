"""The methods that write their entities with a decoder, and what they share."""
