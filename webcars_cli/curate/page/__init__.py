"""The review page: its server, and what it can ask of a workspace."""
