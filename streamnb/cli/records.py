"""`train`, `export` and `backup`: history into the store, and the store's contents out."""

from pathlib import Path

import click

from streamnb.cli.history import History, assume_normal, blocks_of, history_options, label_option
from streamnb.cli.options import (
    config_argument,
    period_options,
    pick_period,
    pick_station,
    station_option,
    tell,
)
from streamnb.config import Config
from streamnb.errors import StreamnbError
from streamnb.reports import export_station
from streamnb.store import InUseError, back_up, train_station

_LEFT_OUT = {
    "unlabelled": "had no label, so are stored but not learned; `streamnb label` labels them",
    "empty": "had no value, so teach nothing",
    "repeated": "were already stored and are left as they were; `streamnb label` relabels them",
    "expired": "are from a time that the store has thinned or erased, and were skipped",
    "late": "came after newer ones; they are judged, and learned if labelled",
    "conflicting": "differ from an earlier one of the same time; they are stored, but not learned",
}


@click.command()
@config_argument
@history_options
@station_option
@label_option
def train(config: Config, history: History, station: str | None, label: str | None) -> None:
    """Learn history files into the stored state.

    Stop the service first: the broker holds its readings meanwhile. No alarm is published, and
    running this twice learns nothing twice. For readings that should alarm, use `import`.
    """
    name, _ = pick_station(config, station)
    blocks = blocks_of(history.read(config, name, bool(label)))
    try:
        counts, alarms = train_station(
            config, name, map(assume_normal, blocks) if label else blocks, tell
        )
    except InUseError:
        raise StreamnbError(
            f"{config.state_dir} is in use by another streamnb; stop the service to train, "
            "or send it the files with `streamnb import`"
        ) from None
    click.echo(f"{name}: learned {counts['normal']} normal and {counts['alert']} alert readings.")
    for kind, text in _LEFT_OUT.items():
        if counts[kind]:
            click.echo(f"{counts[kind]} readings {text}.")
    for sensor, cause in alarms:
        click.echo(f"The history ends in an alarm on {sensor} ({cause}); `run` will publish it.")


@click.command()
@config_argument
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@station_option
@period_options
def export(
    config: Config, folder: Path, station: str | None, start: str | None, stop: str | None
) -> None:
    """Write readings and the audit trail as CSV files.

    FOLDER gets readings.csv, with the verdicts, and audit.csv.
    """
    name = station or pick_station(config, None)[0]
    first, end = pick_period(config, start, stop)
    for file, rows in export_station(config, name, folder, first, end).items():
        click.echo(f"{file}: {rows} rows")


@click.command()
@config_argument
@click.argument("file", type=Path)
def backup(config: Config, file: Path) -> None:
    """Copy the state to FILE, also while the service runs.

    To restore it, stop the service, move the state folder aside, and put FILE in a new one under
    the name streamnb.db.
    """
    back_up(config, file)
    click.echo(f"{file}: {file.stat().st_size / 1e6:.1f} MB, checked")
