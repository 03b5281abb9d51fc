"""Live feeds and archives. `feed.open_feed` is the way in."""
