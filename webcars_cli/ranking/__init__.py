"""Signals, scores and metrics as plain functions on arrays."""

SCORING_VERSION = 3  # raise it whenever the same images would get other scores, so that workspaces train again
CONFIDENT = 0.9  # the least probability at which a misfiled image is taken to show another category
