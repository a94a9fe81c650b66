"""The regid command."""
