"""Metrics of live sources."""

from prometheus_client import Counter, Gauge

_SOURCE = ["source"]
CONNECTED = Gauge("aiscast_source_connected", "1 while the source is open", _SOURCE)
LINES = Counter("aiscast_source_lines", "Lines received", _SOURCE)
BYTES = Counter("aiscast_source_bytes", "Bytes of the lines received", _SOURCE)
RECONNECTS = Counter("aiscast_source_reconnects", "Connections lost or refused", _SOURCE)
DROPPED = Counter("aiscast_source_dropped", "UDP lines lost to a full backlog", _SOURCE)
AGE = Gauge(
    "aiscast_source_last_message_age_seconds", "Time since the last line, or the start", _SOURCE
)
