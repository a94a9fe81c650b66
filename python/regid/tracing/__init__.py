"""Turns an ordinary Python and NumPy function into a list of operations that the core runs."""
