"""Scores, cuts and metrics as plain functions on arrays."""

SCORING_VERSION = 1  # raise it whenever the same pictures would get other scores, so that workspaces train again
