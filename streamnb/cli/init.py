"""`streamnb init`."""

from functools import partial

import click

from streamnb.cli.history import History, history_options, progress
lazy from streamnb.history import STARTER, Notes, draft_config


@click.command()
@partial(history_options, required=False)
def init(history: History) -> None:
    """Print a starter config, or draft one from history FILES.

    \b
    streamnb init history.csv > site.yaml
    """
    notes = Notes()
    with progress() as show:
        text = (
            draft_config(history.files, history.options, notes, show) if history.files else STARTER
        )
    click.echo(text.encode(), nl=False)  # A config is UTF-8, whatever the terminal is.
    for note in notes.report():
        click.echo(note, err=True)
