"""The waterway graph, and surveying it from traffic."""
