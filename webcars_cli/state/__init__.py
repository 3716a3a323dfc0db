"""Where a workspace stands: its remembered settings, its stale stages and its damaged files."""
