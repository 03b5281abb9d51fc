"""One stage for each site of a partition: Kafka records in, an outbox out. No I/O happens here."""

from collections import Counter, defaultdict
from collections.abc import Callable

import polars as pl
from aiokafka import ConsumerRecord

from aiscast.kafka import batches
from aiscast.kafka.outbox import Outbox, decoded_at, is_retirement, json_pairs, site_of
from aiscast.metrics import kafka as metrics
from aiscast.metrics import pipeline
from aiscast.order import INPUTS, OUTPUTS
from aiscast.rows import Rows, join
from aiscast.runners.kafka.numbering import Applied, unapplied
from aiscast.runners.kafka.store import Changes, Store
from aiscast.site.site import Site
from aiscast.stages.base import Stage
from aiscast.stages.clean import Clean
from aiscast.stages.diagnosis import Counts, LiveCheck
from aiscast.stages.router import by_source
from aiscast.stored.state import FROZEN
from aiscast.topics.records import Records, build
from aiscast.topics.traffic import REJECTED

StageMaker = Callable[[str, Site], Stage]


def forget_gauges(stage: str, site: str) -> None:
    """A value left behind by a site that moved away would look like a stalled feed."""
    for gauge in (pipeline.EVENT_TIME, pipeline.EVENT_LAG):
        gauge.remove_by_labels({"site": site, "stage": stage})
    for gauge in pipeline.SITE_GAUGES[stage]:
        gauge.remove_by_labels({"site": site})


class Hosted:
    """The stages of one partition, between a takeover and the next."""

    def __init__(self, stage: str, number: int, make: StageMaker, store: Store) -> None:
        self._stage, self._number = stage, number
        self._make, self._store = make, store
        self._changed: set[str] = set()
        self._retired: set[str] = set()
        self._read: Counter[str] = Counter()  # inputs, by source
        self._sources = LiveCheck()
        self.stages: dict[str, Stage] = {}

    def load(self, site: Site) -> None:
        stage = self._make(self._stage, site)
        if state := self._store.state(site.name):
            stage.restore(state)
        self.stages[site.name] = stage

    def apply(self, records: list[ConsumerRecord], default_site: str, applied: Applied) -> Outbox:
        """Each site's records are applied as one batch. One of no loaded site is set aside."""
        shares: dict[str, list[Rows]] = defaultdict(list)
        outbox, at_s = Outbox(), decoded_at(records[0])
        for record in records:
            site = site_of(record)
            try:
                if site not in self.stages:
                    raise batches.Unreadable("its key is no site of this partition")
                if is_retirement(record):
                    self._process(site, shares.pop(site, []), at_s, outbox)
                    self._retire(site, outbox)
                else:
                    rows = batches.decode(record.value, batches.row_type(INPUTS[self._stage]))
                    shares[site].append(unapplied(record, rows, applied))
            except batches.Unreadable as error:
                owner = site if site in self.stages else default_site
                self._publish(self._set_aside(record, owner, str(error)), outbox)
        for site, parts in shares.items():
            self._process(site, parts, at_s, outbox)
        return outbox

    def check_sources(self) -> None:
        """Only `clean` knows which of a source's reports are of no use."""
        if self._read and self._sources.due:
            tallies = [stage.tally for stage in self.stages.values() if isinstance(stage, Clean)]
            rejected = sum((t.rejected_by_source for t in tallies), Counter[tuple[str, str]]())
            self._sources.check(Counts(self._read, rejected))

    def save(self) -> Changes:
        """Those since the last call."""
        # Copied again, since a plug-in may hand over an array that it goes on changing.
        states = {
            site: {k: v if FROZEN in k else v.copy() for k, v in self.stages[site].save().items()}
            for site in self._changed
        }
        changes = Changes(self._retired, states)
        self._changed, self._retired = set(), set()
        return changes

    def _process(self, site: str, parts: list[Rows], at_s: float, outbox: Outbox) -> None:
        if not parts:
            return
        rows, stage = join(parts), self.stages[site]
        if isinstance(stage, Clean):
            self._read += by_source(rows["source"], rows["inputs"])
        output = stage.process(rows)
        self._changed.add(site)
        for records in output.records:
            self._publish(records, outbox)
        if self._stage in OUTPUTS and len(output.rows):
            outbox.add_rows(OUTPUTS[self._stage], self._number, site, output.rows, at_s)

    def _publish(self, records: Records, outbox: Outbox) -> None:
        outbox.add(records.topic, self._number, json_pairs(records))

    def _retire(self, site: str, outbox: Outbox) -> None:
        self._retired.add(site)
        self._changed.discard(site)
        self.stages[site] = self._make(self._stage, self.stages[site].site)
        forget_gauges(self._stage, site)
        pipeline.ROWS_IN.remove_by_labels({"site": site, "stage": self._stage})
        if self._stage in OUTPUTS:
            outbox.add_retirement(OUTPUTS[self._stage], self._number, site)

    def _set_aside(self, record: ConsumerRecord, site: str, why: str) -> Records:
        metrics.UNREADABLE.labels(INPUTS[self._stage]).inc()
        place = f"{INPUTS[self._stage]}/{self._number}/{record.offset}"
        columns: dict[str, object] = {
            "reason": pl.Series(["unreadable_record"]),
            "source": [place],
            "place": [place],
            "input": [f"{why}: {(record.value or b'')[:32]!r}"],
        }
        return build(REJECTED, site, columns)
