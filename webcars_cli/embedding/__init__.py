"""Features of images and phrases, and their cache. `embed` loads torch."""
