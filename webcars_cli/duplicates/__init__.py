"""Finding copies, and what is already in a reference or the test set: `dedupe`."""

from .dedupe import dedupe_if_stale
from .grouping import connected_groups, neighbours_of

__all__ = ["connected_groups", "dedupe_if_stale", "neighbours_of"]
