"""Vessel trajectory and traffic-flow forecasts from live AIS feeds."""
