"""Where pictures come from: search services, folders and tables."""
