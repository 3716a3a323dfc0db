"""Opening pictures and recognising copies."""
