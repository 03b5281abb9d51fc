"""Options of the commands that use Kafka."""

from typing import Annotated

from typer import Option

PREFIX = "ais"

Broker = Annotated[
    str,
    Option(
        "--broker",
        metavar="HOST:PORT",
        help="Commas between several. TLS and SASL come from AISCAST_KAFKA_* variables.",
    ),
]
Prefix = Annotated[str, Option("--prefix", help="What the names of the topics start with.")]
Partitions = Annotated[
    int | None,
    Option("--partitions", min=1, max=1000, help="Of each topic between stages. Default: 7."),
]
Replication = Annotated[
    int | None,
    Option("--replication", min=1, max=99, help="Copies of a new topic. Default: up to 3."),
]
Retention = Annotated[
    float | None,
    Option("--retention-hours", min=0.1, max=1e6, help="How long topics keep data. Default: 168."),
]
