"""`aiscast demo`: the bundled sample through everything, with the live map."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

from aiscast.cli import options
from aiscast.cli.serve import AllowedHosts, Tiles, TilesCredit
from aiscast.errors import UserError
from aiscast.sample import HUDSON, HUDSON_SITE

START = "2020-01-01T17:00:00Z"  # noon, and later than anything that the networks were trained on
_REHEARSAL = "2020-01-01T15:00:00Z"  # forecasts from here on give the first scores, and a past


def demo(
    speed: options.Speed = 20,
    until: options.Until = None,
    out: Annotated[Path | None, Option("--out", help="Also write the records here.")] = None,
    device: options.Device = options.DeviceName.auto,
    tiles: Tiles = None,
    tiles_credit: TilesCredit = None,
    allow_host: AllowedHosts = None,
    host: options.Host = options.LOCALHOST,
    port: options.Port = None,
) -> None:
    """Replay New York Harbor through the whole pipeline, with the live map."""
    print("Learning a morning of New York Harbor (AIS from MarineCadastre)...", flush=True)

    from aiscast.cli.second_compiler import second_compiler
    from aiscast.cli.serving import served
    from aiscast.cli.status import Status
    from aiscast.kinds import END
    from aiscast.runners.assembly import Keeping, assembled
    from aiscast.runners.embedded import Pipeline
    from aiscast.site.site import load_site
    from aiscast.sources.feed import open_feed
    from aiscast.sources.times import parse_time
    from aiscast.stages.forecast.choice import ModelChoice

    if until and parse_time(until) <= parse_time(START):
        raise UserError(f"--until must be after the demo's start, {START}")
    site, archive = load_site(HUDSON_SITE), [HUDSON]
    feed = open_feed(archive, since=START, until=until, speed=speed)
    models = ModelChoice(device=device.value)

    with (
        second_compiler(),
        TemporaryDirectory() as history,
        assembled(feed, [site], models, Keeping(out, history=Path(history)), pictured=True) as loop,
    ):

        def replay(pipeline: Pipeline, since: str | None, end: str) -> None:
            for decoded in open_feed(archive, since=since, until=end):
                decoded.rows = decoded.rows.compress(decoded.rows["kind"] != END)
                loop.publish(pipeline.process(decoded))

        learner = Pipeline([site], replace(models, only_learn=True))
        replay(learner, None, _REHEARSAL)
        loop.pipeline.restore(learner.save())
        replay(loop.pipeline, _REHEARSAL, START)
        loop.listeners.append(Status().note)
        with served(loop, host, port, True, tiles, tiles_credit, allow_host):
            print(f"Replaying at {speed:g} times real time. Ctrl-C stops.", flush=True)
            loop.run()
