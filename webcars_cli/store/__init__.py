"""The workspace: its database, its files, and the feature cache."""
