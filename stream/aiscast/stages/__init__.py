"""The pipeline's stages, free of I/O: clean, segment, aggregate and forecast."""
