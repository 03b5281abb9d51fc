"""The live map: a page, and the present state of each site that it shows."""
