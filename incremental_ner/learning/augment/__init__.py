"""Further samples, made of a step's own."""
