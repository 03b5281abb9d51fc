"""The route memory: a site's past tracks, and the ones most like a vessel's now."""
