"""Comparing models on an archive."""
