"""Scoring models on records."""
