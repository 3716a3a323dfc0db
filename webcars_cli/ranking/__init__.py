"""Scores, cuts and metrics as plain functions on arrays."""
