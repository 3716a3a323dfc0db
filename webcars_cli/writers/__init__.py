"""Writing what users take away: folders that can be replaced safely, their names, and CSV."""
