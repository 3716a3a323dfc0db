"""Getting images in: `crawl` and `import`."""
