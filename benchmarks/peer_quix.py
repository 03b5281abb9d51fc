"""A Quix Streams app: one JSON report per record. peer_race starts it.

Vessels are kept in Quix's own durable `state`, or in a `dict` that a restart loses.
"""

import sys
from pathlib import Path

from quixstreams import Application

from aiscast.site.site import load_site
from benchmarks.peer_logic import TOPICS, Logic


def main(broker, prefix, site, store):
    app = Application(broker, consumer_group=prefix, auto_offset_reset="earliest")
    topics = {name: app.topic(f"{prefix}.{name}") for name in TOPICS}
    logic, vessels = Logic(load_site(Path(site))), {}
    reports = app.dataframe(app.topic(f"{prefix}.reports"))
    if store == "state":
        outputs = reports.apply(
            lambda report, state: logic.step(report, state.get, state.set),
            stateful=True,
            expand=True,
        )
    else:
        outputs = reports.apply(
            lambda report: logic.step(report, vessels.get, vessels.__setitem__), expand=True
        )
    outputs.apply(lambda output: output[2]).to_topic(
        lambda record, *_: topics[record["id"].split("/")[1]], key=lambda record: record["id"]
    )
    app.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
