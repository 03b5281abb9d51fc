"""The `aiscast` command."""

import gc
import importlib
import logging
import os
import sys

import typer

from aiscast.errors import UserError

COMMANDS = (
    *("demo", "run", "decode", "survey", "train", "evaluate", "report"),
    *("ingest", "replay", "worker", "watch", "serve", "retire", "compile"),
)


class _Lines(logging.Handler):
    """Progress as it is, and trouble under the command's name."""

    def emit(self, record: logging.LogRecord) -> None:
        lead = "aiscast: " if record.levelno >= logging.WARNING else ""
        print(lead + self.format(record), file=sys.stderr, flush=True)


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(message)s", handlers=[_Lines()])
    logging.getLogger("aiscast").setLevel(logging.INFO)


def main() -> None:
    # Products here are small, and after each the BLAS's threads would spin on cores in use.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app = typer.Typer(
        help="Vessel trajectory and traffic-flow forecasts from AIS feeds.",
        epilog="Any option can come from the environment: --flow-model is AISCAST_FLOW_MODEL.",
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in COMMANDS:
        app.command(name)(getattr(importlib.import_module(f"aiscast.cli.{name}"), name))
    group = typer.main.get_group(app)
    for command in group.commands.values():
        for option in command.params:
            if option.opts[0].startswith("--"):
                option.envvar = "AISCAST_" + option.opts[0][2:].upper().replace("-", "_")
    _log_to_stderr()
    # Compiled code hands the GIL back and forth all the time, and must not wait 5 ms for it.
    sys.setswitchinterval(0.0005)
    # torch and Numba make a million lasting objects, which are slow to search for cycles.
    gc.set_threshold(50_000)
    try:
        group(prog_name="aiscast")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        sys.exit(f"aiscast: {error}")
    finally:
        # Nor need the exit search them; but Triton lists whatever is never freed as a leak.
        if "triton" not in sys.modules:
            gc.freeze()
