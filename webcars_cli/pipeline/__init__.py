"""The commands that span stages: `run`, `status` and `demo`."""
