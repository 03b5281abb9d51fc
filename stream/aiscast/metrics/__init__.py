"""Every Prometheus metric is declared in this package."""
