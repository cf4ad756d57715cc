"""`streamnb demo`."""

import signal
import time

import click

from streamnb.cli.console import NEEDS, PORT
from streamnb.cli.options import need_extra
from streamnb.errors import StreamnbError
lazy from streamnb.console import Address, serving
lazy from streamnb.demo import HOST, View, port_or_any, running_site, simulate, steps

# Four readings a day from 2020 stay within the years that a time may have.
MAX_READINGS = 150_000


@click.command()
@click.option(
    "--readings",
    metavar="N",
    type=click.IntRange(1, MAX_READINGS),
    help="Send N readings as fast as they are judged, then exit.",
)
def demo(readings: int | None) -> None:
    """Run the real service and console on a simulated dam.

    It needs no broker and no config, listens on loopback only, and leaves nothing behind.
    """
    stops: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _frame: stops.append(number))
    need_extra("the demo", "demo", "amqtt", *NEEDS)
    dam = simulate(1)
    with (
        running_site(dam.settings) as site,
        serving(site.config, Address(HOST, port_or_any(PORT))) as console,
        View(dam.config, site, console) as view,
    ):
        for step in steps(readings or MAX_READINGS, paced=readings is None):
            view.show(step, site.judge(step.readings))
            time.sleep(step.pause)
            if stops:
                break
    if readings and view.counts.total() < readings:
        raise StreamnbError(f"stopped after {view.counts.total():,} of {readings:,} verdicts")
