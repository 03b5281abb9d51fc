"""A second process that compiles beside a command, since Numba keeps to one core.

It takes the kernels in another order than a run does, and each process loads what the other built.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from numba.core import event

from aiscast.sample import HUDSON, HUDSON_SITE


class _Starter(event.Listener):
    """Starts it when the first kernel turns out not to be in the cache."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._due = stack, len(os.sched_getaffinity(0)) > 1

    def on_start(self, _: event.Event) -> None:
        if self._due:
            self._due, quiet = False, subprocess.DEVNULL
            command = [sys.executable, "-P", "-m", __name__]
            process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            self._stack.enter_context(process)
            self._stack.callback(process.terminate)

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def second_compiler() -> Iterator[None]:
    with ExitStack() as stack, event.install_listener("numba:compile", _Starter(stack)):
        yield


def _compile_from_the_end() -> None:
    from aiscast.evaluation.cases import traffic
    from aiscast.site.site import load_site
    from aiscast.sources.feed import open_feed
    from aiscast.stages.forecast import stage
    from aiscast.stages.forecast.choice import ModelChoice
    from aiscast.stages.forecast.memory_writer import MemoryWriter
    from aiscast.stages.forecast.port.stays import Stays

    site, writer = load_site(HUDSON_SITE), MemoryWriter()
    models = ModelChoice(trajectory="dead-reckoning", device="cpu")
    order = Stays, stage.Alerts, stage.Arrivals, stage.Trajectories, stage.Meetings, stage.Flows
    components = [make(site, models) for make in order]
    for rows in traffic(open_feed([HUDSON], until="2020-01-01T06:00Z"), site):
        for step in writer.steps(rows):
            for component in components:
                component.process(step)


if __name__ == "__main__":
    _compile_from_the_end()
