"""`streamnb replay`."""

from contextlib import ExitStack
from pathlib import Path

import click

from streamnb.cli.history import History, assume_normal, blocks_of, history_options, label_option
from streamnb.cli.options import DurationType, need_extra, pick_station, station_option
from streamnb.cli.outputs import OUTPUT, check_outputs, replacing
from streamnb.config import load_config
from streamnb.readings.block import ALERT, UNLABELLED
from streamnb.reports import Replay, Report, VerdictWriter, realistic_delay, replay_lines


@click.command()
@click.argument("config_file", metavar="CONFIG", type=click.Path(path_type=Path))
@station_option
@label_option
@click.option(
    "--label-delay",
    type=DurationType(),
    help="How long after its reading a label becomes known, like 1d. By default at once; "
    "with --label, 30d or a tenth of the history.",
)
@click.option("--out", metavar="CSV", type=OUTPUT, help="Write each reading's verdict.")
@click.option("--report", metavar="HTML", type=OUTPUT, help="Write a page of charts and tables.")
@history_options
def replay(
    config_file: Path,
    history: History,
    station: str | None,
    label: str | None,
    label_delay: int | None,
    out: Path | None,
    report: Path | None,
) -> None:
    """Run history through a fresh station and score it.

    Each reading is judged before its label is learned. Stored state is not touched.
    """
    config = load_config(config_file)
    name, settings = pick_station(config, station)
    if report:
        need_extra("--report", "report", "jinja2")
    outputs = [path for path in (out, report) if path]
    check_outputs(outputs, [config_file, *history.files], config.state_dir)
    reader = history.read(config, name, bool(label))
    if label_delay is None:
        label_delay = realistic_delay(reader.span) if label else 0
    run = Replay(settings, label_delay)
    page = Report(run, any(ALERT in block.label for block in reader)) if report else None
    assumed, late = False, 0
    with ExitStack() as files:
        html = files.enter_context(replacing(report)) if report else None
        writer = VerdictWriter(files.enter_context(replacing(out)), settings) if out else None
        # A block is written after the next is judged, which may have inputs for its formulas.
        unwritten = None
        for block in blocks_of(reader):
            assumed |= bool(label) and UNLABELLED in block.label
            verdicts = run.process(assume_normal(block) if label else block)
            late += int(verdicts.late.sum())
            if writer and unwritten:
                writer.write(unwritten[1], run.standing(*unwritten))
            unwritten = block, verdicts
            if page:
                page.add(verdicts)
        if writer and unwritten:
            writer.write(unwritten[1], run.standing(*unwritten))
        if page and html:
            names = [click.format_filename(file, shorten=True) for file in history.files]
            html.write(page.render(name, names, config.zone, assumed_normal=assumed))
    click.echo("\n".join(replay_lines(run)))
    if late:
        click.echo(f"\n{late} readings came after newer ones; check their times.")
