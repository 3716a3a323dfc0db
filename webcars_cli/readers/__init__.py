"""Reading what users bring: lists, tables, folders and archives."""
