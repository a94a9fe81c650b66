"""Linear regression with penalties."""
