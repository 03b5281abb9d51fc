"""Lines of AIS in, report rows out: framing, times, fragments and messages."""
