"""What estimators return."""
