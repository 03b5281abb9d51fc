"""Models of how busy each node will be."""
