import json
import queue
import threading
from collections import defaultdict

from aiscast.runners.embedded import Pipeline
from aiscast.site.site import parse_site
from aiscast.sources.feed import open_feed
from aiscast.stages.forecast.choice import ModelChoice
from tests.nmea.made_up import together

PATIENCE_S = 60


def read(*sources, **options):
    return together(open_feed(list(sources), **options))


def content(rows):
    """Rows in a form that compares equal if they say the same, whichever file they are from."""
    return str(rows[[name for name in rows.dtype.names if name != "source"]].tolist())


def results(batches):
    """The records of each topic and the summary, for a site of one node around 4.5 E, 52 N."""
    ring = [[4.4, 51.9], [4.6, 51.9], [4.6, 52.1], [4.4, 52.1], [4.4, 51.9]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    node = {"type": "Feature", "properties": {"id": "reach"}, "geometry": geometry}
    site = parse_site("port", {"type": "FeatureCollection", "features": [node]})
    pipeline = Pipeline([site], ModelChoice(None, "dead-reckoning", "persistence", "cpu"))
    topics = defaultdict(list)
    for decoded in batches:
        for records in pipeline.process(decoded):
            topics[records.topic] += map(json.loads, records.lines().splitlines())
    topics["rejected"].sort(key=lambda record: record["id"])  # two stages write to this topic
    return {**topics, "summary": pipeline.summary()}


class Listener:
    """Takes a live feed's batches in the background."""

    def __init__(self, *sources, **options):
        self.feed, self.batches, self._queue = (
            open_feed(list(sources), **options),
            [],
            queue.Queue(),
        )

    def __enter__(self):
        self._thread = threading.Thread(target=self._take, args=(iter(self.feed),))
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.feed.stop()
        self._thread.join(PATIENCE_S)
        assert not self._thread.is_alive()
        self.batches += self._queue.queue

    def _take(self, batches):
        for decoded in batches:
            self._queue.put(decoded)

    def until(self, condition):
        """Wait until all that has come so far meets the condition. Heartbeats bound the wait."""
        for _ in range(2000):
            if self.batches and condition(so_far := together(self.batches)):
                return so_far
            self.batches.append(self._queue.get(timeout=PATIENCE_S))
        raise AssertionError("it never came")

    def reports(self, count):
        rows = self.until(lambda decoded: (decoded.rows["inputs"] > 0).sum() >= count).rows
        return rows[rows["inputs"] > 0]
