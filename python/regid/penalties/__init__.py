"""Terms added to the sum of squared errors."""
