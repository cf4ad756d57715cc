"""The command line: arguments and printing, nothing else."""

import os
from importlib import import_module
from importlib.util import find_spec
from keyword import iskeyword
from typing import Any

import click

from streamnb import __version__
from streamnb.errors import StreamnbError

# The matrices are small: BLAS threads would only spin, and take a gateway's other cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# A command's module is imported only when it is used, so that `run` starts fast and stays small.
_MODULES = {
    "demo": "demo",
    "init": "init",
    "check": "serve",
    "schema": "schema",
    "decode": "decode",
    "replay": "replay",
    "train": "records",
    "run": "serve",
    "console": "console",
    "status": "status",
    "label": "operate",
    "ack": "operate",
    "shelve": "operate",
    "reset": "operate",
    "correct": "operate",
    "undo": "operate",
    "import": "importing",
    "report": "report",
    "export": "records",
    "backup": "records",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, cmd_name + "_" * iskeyword(cmd_name))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except StreamnbError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None


def _show_version(context: click.Context, _: click.Parameter, asked: bool) -> None:
    """pip says nothing when it finds no compiler, so this is how to tell."""
    if asked:
        build = "compiled" if find_spec("streamnb.compiled__mypyc") else "not compiled"
        click.echo(f"streamnb, version {__version__} ({build})")
        context.exit()


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version and whether it is compiled, and exit.",
)
def main() -> None:
    """Watch a dam's sensors: learn what is normal from labelled readings, and alert on the rest."""
