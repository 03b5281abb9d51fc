"""A line every few seconds on what the pipeline is publishing."""

import time
from collections import Counter

from aiscast.records import Records

PERIOD_S = 5


class Status:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._heard: set[int] = set()
        self._accuracy = ""
        self._due_s = time.monotonic() + 1

    def note(self, records: Records) -> None:
        frame = records.frame
        self._counts[records.topic] += len(frame)
        if records.topic == "accuracy":
            scores = frame["trajectory"][-1]
            if scores["error"][-1] is not None:
                self._accuracy = (
                    f"; {scores['horizon_min'][-1]} min ahead off by {scores['error'][-1]:,.0f} m "
                    f"(dead reckoning {scores['baseline_error'][-1]:,.0f} m)"
                )
        if records.topic != "vessels":
            return
        self._heard.update(frame["mmsi"])
        if time.monotonic() >= self._due_s:
            counts = self._counts
            print(
                f"{frame['time'][-1]}  {len(self._heard)} vessels; so far "
                f"{counts['forecast.trajectory']:,} trajectories, {counts['forecast.flow']:,} flows, "
                f"{counts['forecast.arrival']:,} arrivals{self._accuracy}",
                flush=True,
            )
            self._heard.clear()
            self._due_s = time.monotonic() + PERIOD_S
