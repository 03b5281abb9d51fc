"""The present state of one site, as its records describe it."""

import time

import polars as pl

from aiscast.site.site import Site
from aiscast.web.lanes import Lanes
from aiscast.web.topics import GONE_MS, REVISION, TIME, TOPICS, UNTIL, conform, schema


class Picture:
    """A table of recent records per topic. Its clock is the newest time in any of them."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.now_ms = 0
        self.revision = 0
        self.changed = dict.fromkeys(TOPICS, 0)  # the revision that last changed each table
        self.advanced_at = time.monotonic()
        self.lanes = Lanes()
        self.tables = {
            topic: conform(topic, pl.DataFrame(schema=schema(topic))).with_columns(
                revision=pl.lit(0, pl.Int64)
            )
            for topic in TOPICS
        }

    def apply(self, frames: dict[str, pl.DataFrame]) -> None:
        self.revision += 1
        fresh = {topic: conform(topic, frame) for topic, frame in frames.items()}
        for topic, frame in fresh.items():
            newest_ms, clock_ms = frame.select(TIME.max()).item(), TOPICS[topic].clock_ms
            if None not in (newest_ms, clock_ms) and newest_ms + clock_ms > self.now_ms:
                self.now_ms, self.advanced_at = newest_ms + clock_ms, time.monotonic()
        if "vessels" in fresh:
            self.lanes.add(fresh["vessels"])
        for topic, table in self.tables.items():
            if topic in fresh or len(table):
                self._merge(topic, fresh.get(topic))

    def _merge(self, topic: str, fresh: pl.DataFrame | None) -> None:
        old, rules = self.tables[topic], TOPICS[topic]
        table = old.lazy()
        if fresh is not None:
            if rules.clock_ms is None:
                fresh = fresh.with_columns(TIME.fill_null(self.now_ms).clip(None, self.now_ms))
            unseen = (
                fresh.lazy()
                .drop_nulls("time_ms")
                .unique("id", maintain_order=True)
                .join(table.select("id"), on="id", how="anti", maintain_order="left")
                .with_columns(revision=pl.lit(self.revision, pl.Int64))
            )
            table = pl.concat([table, unseen]).sort("time_ms", maintain_order=True)
        new = (
            table.with_columns(now_ms=pl.lit(self.now_ms, pl.Int64))
            .filter(rules.keep)
            .drop("now_ms")
            .tail(rules.max_rows)
            .collect(engine="in-memory")
        )
        if len(new) != len(old) or new.select(REVISION.max()).item() == self.revision:
            self.tables[topic], self.changed[topic] = new.rechunk(), self.revision

    def vessels(self) -> pl.DataFrame:
        """The newest record of each vessel that is still being heard."""
        heard = self.tables["vessels"].filter(TIME.ge(self.now_ms - GONE_MS))
        return heard.unique("track", keep="last", maintain_order=True)

    def forecasts(self) -> pl.DataFrame:
        """The trajectory forecasts that stand."""
        standing = self.tables["forecast.trajectory"].filter(UNTIL.ge(self.now_ms))
        return standing.unique("track", keep="last", maintain_order=True)
