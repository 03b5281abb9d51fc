"""The stages as Faust agents on Kafka, and the commands that feed and read their topics."""
