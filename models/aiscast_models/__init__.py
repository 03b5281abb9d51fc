"""Forecasting models, their training and their metrics. Knows nothing of Kafka or NMEA."""
