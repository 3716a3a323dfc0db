"""Writing the data set: `export`."""
