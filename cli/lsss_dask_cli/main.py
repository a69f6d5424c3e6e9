"""The entry point: finds commands, and turns errors into one line and an exit status."""

import gc
import importlib
import logging
import os
import signal
from typing import Any

import click

from lsss_dask import __version__
from lsss_dask.errors import InputError, JobError
from lsss_dask.store.shortages import explained

BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130

# Each command's module, in the order that --help lists them.
COMMANDS = {
    "demo": "demo",
    "fit": "fit",
    "predict": "predict",
    "evaluate": "evaluate",
    "select": "select",
    "recut": "recut",
    "compare": "compare",
    "report": "report",
    "export": "export",
    "ingest": "ingest",
    "clip": "clip",
    "gate": "gate",
    "submit": "submit",
    "status": "status",
    "cancel": "status",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"lsss_dask_cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.NoArgsIsHelpError, click.exceptions.Exit, click.Abort):
            raise
        except click.UsageError as error:
            _fail(ctx, error.format_message(), BAD_INPUT)
        except KeyboardInterrupt:
            _fail(ctx, "interrupted; run the same command again to resume", INTERRUPTED)
        except Exception as error:
            if os.environ.get("LSSS_DASK_DEBUG") or isinstance(error, BrokenPipeError):
                raise
            error = explained(error)
            if isinstance(error, InputError):
                _fail(ctx, str(error), BAD_INPUT)
            if isinstance(error, JobError | OSError):
                _fail(ctx, str(error), FAILURE)
            _fail(ctx, f"{error!r} (LSSS_DASK_DEBUG=1 shows where)", FAILURE)


def _fail(ctx: click.Context, message: str, status: int) -> None:
    from lsss_dask_cli.printing import printable

    click.echo(f"Error: {printable(' '.join(message.split()))}", err=True)
    ctx.exit(status)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="lsss-dask %(version)s")
def cli() -> None:
    """Learn a small target with the help of large sources.

    \b
    Example:
      lsss-dask fit --target ours.csv --source theirs.csv --label outcome --out model.zarr
      lsss-dask predict model.zarr new.csv --to predictions.csv
    """


def main() -> None:
    # A batch system stops a job with SIGTERM; that is an interruption like any other.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    notices = logging.getLogger("lsss_dask")  # such as how far a large file has been read
    notices.addHandler(logging.StreamHandler())
    notices.setLevel(logging.INFO)
    # Imports make a million objects that are never garbage. Sweeping them again and again, and
    # once more at exit, would be a fifth of a small job's time.
    gc.set_threshold(100_000)
    try:
        cli(prog_name="lsss-dask")
    finally:
        gc.freeze()
