"""`streamnb report`."""

from pathlib import Path

import click

from streamnb.cli.options import (
    need_extra,
    period_options,
    pick_period,
    pick_station,
    station_option,
)
from streamnb.cli.outputs import OUTPUT, check_outputs, replacing
from streamnb.config import load_config
from streamnb.reports import report_station


@click.command()
@click.argument("config_file", metavar="CONFIG", type=click.Path(path_type=Path))
@station_option
@period_options
@click.option("--out", metavar="HTML", type=OUTPUT, required=True, help="The file to write.")
def report(
    config_file: Path, station: str | None, start: str | None, stop: str | None, out: Path
) -> None:
    """Write a printable report of the verdicts that were issued.

    It has availability, each sensor's charts and trend, alarms with who answered them, labels,
    corrections and changes of config. The service may be running.
    """
    need_extra("a report", "report", "jinja2")
    config = load_config(config_file)
    name, period = station or pick_station(config, None)[0], pick_period(config, start, stop)
    check_outputs([out], [config_file], config.state_dir)
    with replacing(out) as stream:
        stream.write(report_station(config, name, *period))
