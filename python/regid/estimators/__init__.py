"""Functions from data to models."""
