"""The files argument and the reading options of every command that reads history."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import click
lazy from rich.console import Console
lazy from rich.progress import Progress

from streamnb.cli.options import pick_station
from streamnb.config import Config, known_zone
from streamnb.readings.block import NORMAL, Block
from streamnb.store import read_latest
lazy from streamnb.history import Options, Reader, check_units, scaled_sensors

# More threads would cost more processor time and memory than they save, and a gateway has little.
os.environ.setdefault("POLARS_MAX_THREADS", "1")


class History:
    # No dataclass, which would look at `Options` and so load polars for every command.
    def __init__(self, files: tuple[Path, ...], options: Options) -> None:
        self.files, self.options = files, options

    def read(self, config: Config, name: str, all_normal: bool) -> Reader:
        """The readings of the station of this name. Any refusal comes now."""
        _, station = pick_station(config, name)
        reader = Reader(self.files, station, config.zone, self.options, all_normal)
        if any(scaled_sensors(config, station)):
            check_units(config, station, reader.readings.values, read_latest(config, name))
        return reader


def blocks_of(reader: Reader) -> Iterator[Block]:
    """Every reading, oldest first. At the end, what was left out goes to standard error."""
    with progress() as show:
        for block in reader:
            yield block
            show(reader.done)
    for note in reader.notes.report():
        click.echo(note, err=True)


def assume_normal(block: Block) -> Block:
    """What `--label normal` does."""
    return block._replace(label=block.label.clip(NORMAL))


@contextmanager
def progress() -> Iterator[Callable[[float], None]]:
    """A bar on a terminal, and a function that sets it to a share from 0 to 1."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda done: bar.update(task, completed=done)


def _zone(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        return known_zone(name) if name else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _encoding(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        return io.TextIOWrapper(io.BytesIO(), name).encoding if name else None
    except LookupError:
        raise click.BadParameter("write it like cp1251, gb18030 or utf-8") from None


label_option = click.option(
    "--label",
    type=click.Choice(["normal"], case_sensitive=False),
    help="Treat readings without a label as normal.",
)

_OPTIONS = (
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy", "ymd"], case_sensitive=False),
        help="How to read 01/02/24, if no row settles it.",
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"], case_sensitive=False),
        help="How to read 1.234 and 1,234, if no number settles it.",
    ),
    click.option(
        "--timezone",
        metavar="ZONE",
        callback=_zone,
        help="The zone of times with no offset, in place of the header's or the config's.",
    ),
    click.option("--time-column", metavar="NAME", help="The column of times, if not found."),
    click.option("--label-column", metavar="NAME", help="The column of labels, if not found."),
    click.option(
        "--series-column",
        metavar="NAME",
        help="The column that says which instrument each row is of; or NAME,NAME; or none.",
    ),
    click.option(
        "--sheet", metavar="NAME", help="A workbook's sheet, if not the first with times."
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        callback=_encoding,
        help="The encoding, if it is neither Unicode nor Western European.",
    ),
)


def history_options(command: Callable[..., Any], required: bool = True) -> Callable[..., Any]:
    """Add FILES and the reading options, which reach the command as one keyword, `history`."""

    @wraps(command)
    def gather(*args: Any, files: tuple[Path, ...], **keywords: Any) -> Any:
        options = Options(**{field.name: keywords.pop(field.name) for field in fields(Options)})
        return command(*args, history=History(files, options), **keywords)

    for option in reversed(_OPTIONS):
        option(gather)
    kind = click.Path(exists=True, dir_okay=False, path_type=Path)
    return click.argument("files", nargs=-1, required=required, type=kind)(gather)
