"""Drawing, on matplotlib."""
