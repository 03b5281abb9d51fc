"""Hosts for the stages: one process, or Faust agents on Kafka."""
