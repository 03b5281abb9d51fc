"""Models of where a vessel will be."""
