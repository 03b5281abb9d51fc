"""The model worker: trajectories, flow, arrivals and alerts, from one route memory."""
