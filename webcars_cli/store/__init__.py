"""The workspace: its database, with a module for each group of tables, and its stored files."""
