"""`aiscast run`: the whole pipeline in one process."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from aiscast.cli import options
from aiscast.cli.notify_options import Notify, NotifyFile, NotifyOn, NotifyOptions, NotifyReplay
from aiscast.cli.serve import AllowedHosts, Tiles, TilesCredit
from aiscast.errors import UserError


def run(
    sources: options.Sources,
    site: Annotated[
        list[Path] | None,
        Option("--site", help="A site's GeoJSON file. Repeat for more. Default: survey one."),
    ] = None,
    out: Annotated[Path, Option("--out", help="The folder for the records.")] = Path("out"),
    state: Annotated[
        Path | None, Option("--state", help="Keep what is learnt in this folder, and resume.")
    ] = None,
    plans: options.Plans = None,
    only_learn: Annotated[
        bool, Option("--only-learn", help="Fill --state from an archive, and forecast nothing.")
    ] = False,
    history: options.History = None,
    compress: Annotated[
        bool, Option("--compress", help="Gzip the files that a live run has closed.")
    ] = False,
    keep_days: options.KeepDays = None,
    notify: Notify = None,
    notify_on: NotifyOn = None,
    notify_file: NotifyFile = None,
    notify_replay: NotifyReplay = False,
    speed: options.Speed = None,
    tz: options.Zone = None,
    columns: options.Columns = None,
    since: options.Since = None,
    until: options.Until = None,
    poll: options.Poll = None,
    record: options.Record = None,
    models: options.Models = None,
    trajectory_model: options.TrajectoryModel = None,
    flow_model: options.FlowModel = None,
    device: options.Device = options.DeviceName.auto,
    web: Annotated[
        bool, Option("--web", help="Serve the map and the HTTP API, as --history does.")
    ] = False,
    tiles: Tiles = None,
    tiles_credit: TilesCredit = None,
    allow_host: AllowedHosts = None,
    host: options.Host = options.LOCALHOST,
    port: options.Port = None,
) -> None:
    """Run the whole pipeline in one process, and write each topic as JSON lines."""
    from aiscast.cli.second_compiler import second_compiler
    from aiscast.cli.serving import served
    from aiscast.runners.assembly import Keeping, assembled
    from aiscast.site.site import load_sites
    from aiscast.sources.feed import open_feed
    from aiscast.stages.forecast.choice import ModelChoice

    web = web or history is not None
    if only_learn and not state:
        raise UserError("--only-learn fills a state; give --state DIR")
    notices = NotifyOptions(notify, notify_on, notify_file, notify_replay)
    choice = ModelChoice(models, trajectory_model, flow_model, device.value, only_learn)
    choice.check_names()
    sites = load_sites(site or [])
    feed = open_feed(
        sources,
        tz=tz,
        columns=columns,
        since=since,
        until=until,
        speed=speed,
        poll=poll,
        record=record,
        progress=True,
    )
    kept = Keeping(out, state, history, compress, keep_days)
    with (
        second_compiler(),
        assembled(feed, sites, choice, kept, plans=plans, pictured=web) as loop,
        notices.opened(
            loop.pipeline.sites, state or (out if feed.live else None), feed.live
        ) as notifier,
        served(loop, host, port, web, tiles, tiles_credit, allow_host),
    ):
        if notifier:
            loop.listeners.append(notifier.publish)
            loop.before_checkpoint.append(notifier.sync)
        loop.run()
    print(f"{_account(loop.pipeline.summary())}. Records are in {out}", file=sys.stderr)


def _account(summary: dict[str, Any]) -> str:
    parts = [f"Read {summary['read']:,}", f"accepted {summary['accepted']:,}"]
    for verdict in ("ignored", "rejected"):
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in summary[verdict].items())
        parts += [f"{verdict} {sum(summary[verdict].values()):,} ({reasons})"] if reasons else []
    return ", ".join(parts)
