"""What the danger rules share: an alert stands for as long as signs of its trouble keep coming."""

from abc import abstractmethod
from collections.abc import Iterator
from heapq import merge
from typing import Any, ClassVar

import numpy as np
import orjson

from aiscast import kinds
from aiscast.rows import Rows
from aiscast.site.site import Site
from aiscast.stages.forecast.alerts.feed_down import FeedStatus
from aiscast.stages.forecast.alerts.rule import Alert, Clear, Raise, Rule, vessel
from aiscast.stages.forecast.step import Step
from aiscast.stored.state import State
from aiscast_models.kernels import inlined

# A report that shows trouble. One that is not `sure` keeps an alert standing, and raises none.
SIGN = np.dtype(
    [
        ("row", "i8"),
        ("since_ms", "i8"),  # when the trouble began
        ("detail", "i8"),  # means what the rule says
        ("metres", "f8"),
        ("speed_kn", "f8"),
        ("sure", "?"),
    ],
    align=True,
)


@inlined
def note(sign: Any, row: int, since_ms: int, detail: int, metres: float, speed_kn: float) -> None:
    sign.row, sign.since_ms, sign.detail = row, since_ms, detail
    sign.metres, sign.speed_kn, sign.sure = metres, speed_kn, True


class VesselRule(Rule):
    """Raises at the first sure sign, and clears once the feed has shown none for a while."""

    quiet_ms: ClassVar[int]  # that while, or the hold time if that is longer
    ended: ClassVar[str]  # what the cleared alert says of the vessel

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        # By subject, the longest quiet first: the last sign's time, and the vessel's name.
        self._standing: dict[str, tuple[int, str]] = {}

    @abstractmethod
    def signs(self, step: Step) -> Rows:
        """Rows of SIGN, in the order of the step's rows."""

    @abstractmethod
    def describe(self, point: Any, sign: Any) -> tuple[str, Alert]:
        """The evidence, to follow the vessel's name, and any more fields for the alert."""

    def subjects(self, step: Step, signs: Rows) -> list[str]:
        """One alert stands for each."""
        return list(map(str, step.rows["track"][signs["row"]].tolist()))

    def name_of(self, point: Any) -> str:
        return vessel(point)[0]

    def check(self, step: Step) -> Iterator[Raise | Clear]:
        signs, standing = self.signs(step), self._standing
        if not standing and not signs["sure"].any():
            return
        subjects, times_ms = self.subjects(step, signs), step.rows["time_ms"]
        minutes = ((row, -1) for row in np.flatnonzero(step.kinds == kinds.HEARTBEAT).tolist())
        for row, k in merge(minutes, zip(signs["row"].tolist(), range(len(signs)), strict=True)):
            time_ms = int(times_ms[row])
            if k < 0:
                yield from self._lapse(step, row, time_ms) if standing else ()
            elif subjects[k] in standing:
                last_ms, who = standing.pop(subjects[k])
                standing[subjects[k]] = max(time_ms, last_ms), who
            elif signs[k]["sure"]:
                point = step.rows[row]
                who, about = self.name_of(point), vessel(point)[1]
                evidence, more = self.describe(point, signs[k])
                standing[subjects[k]] = time_ms, who
                since_ms = signs[k]["since_ms"]
                yield Raise(row, subjects[k], time_ms, f"{who} {evidence}", about | more, since_ms)

    def _lapse(self, step: Step, row: int, now_ms: int) -> Iterator[Clear]:
        feed = step.required(FeedStatus)
        quiet_ms = max(self.quiet_ms, step.rows["hold_ms"][row])
        while self._standing and not feed.down[row]:
            subject, (last_ms, who) = next(iter(self._standing.items()))
            if feed.heard_ms[row] - max(last_ms, feed.alive_ms[row]) < quiet_ms:
                break
            del self._standing[subject]
            yield Clear(row, subject, now_ms, self.ended + " after {span}", who, until_ms=last_ms)

    def _save(self) -> State:
        return {"standing": np.frombuffer(orjson.dumps(self._standing), np.uint8)}

    def _restore(self, state: State) -> None:
        saved = orjson.loads(state["standing"].tobytes())
        self._standing = {subject: (last_ms, who) for subject, (last_ms, who) in saved.items()}
