"""Live feeds and archives, read into decoded batches. `feed.open_feed` is the way in."""
