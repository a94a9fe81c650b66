"""Conversions and reductions of linear systems, on plain matrices."""
