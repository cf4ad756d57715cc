"""What all pages share: their templates, and how they write numbers, times and causes."""

import math
from collections.abc import Callable
from datetime import datetime, tzinfo
from importlib.metadata import version
from typing import Any

import numpy as np
lazy import jinja2  # from the `report` extra, which the rest of this package does without

from streamnb.readings.times import parse_time
from streamnb.readings.units import SECOND
from streamnb.reports import charts, summary
from streamnb.reports.wording import CAUSE_WORDS, describe_entry
from streamnb.station import BAND

MAX_BYTES = 4_500_000
_MOST_HALVINGS = 6
_MOST_STEPS = 1300
_STEPS_A_PAGE = 36_000
"""For all of a report's sensors together. A step of noisy values takes about 100 bytes."""
_LONGEST_NOTE = 80


def number(value: Any, style: str = ".7g") -> str:
    if isinstance(value, dict):
        value = ", ".join(f"{event} {count:g}" for event, count in value.items())
    if isinstance(value, str):
        return value if len(value) <= _LONGEST_NOTE else value[: _LONGEST_NOTE - 1] + "…"
    return "–" if value is None or math.isnan(value) else format(value, style)


def beside(expected: float | None, measured: float | None) -> str:
    """An expected value, to as many decimals as the measured one shows, and at least 4 digits."""
    if expected is None or measured is None or not math.isfinite(expected + measured):
        return number(expected, ".6g")
    decimals = len(np.format_float_positional(measured, 7, fractional=False).partition(".")[2])
    whole_digits = math.floor(math.log10(abs(expected) or 1)) + 1
    return number(expected, f".{min(max(whole_digits + decimals, 4), 10)}g")


def steps_for(sensors: int) -> int:
    """How many steps of time a report's charts have."""
    return min(_MOST_STEPS, _STEPS_A_PAGE // sensors)


def furnish(environment: jinja2.Environment, zone: tzinfo, seconds: bool = False) -> None:
    """Give templates their filters, with times on the clocks of `zone`."""
    pattern = "%Y-%m-%d %H:%M" + ":%S" * seconds

    def clock(time: int | str) -> str:
        time = parse_time(time, zone) if isinstance(time, str) else int(time)
        return datetime.fromtimestamp(time // SECOND, zone).strftime(pattern)

    environment.trim_blocks = environment.lstrip_blocks = True
    environment.filters.update(
        number=number,
        beside=beside,
        score=summary.shown,
        duration=summary.duration,
        rate=summary.rate,
        time=clock,
        cause=lambda cause: CAUSE_WORDS.get(cause, cause.replace("_", " ")),
        described=lambda entry: describe_entry(entry, clock),
    )
    environment.globals.update(
        version=version("streamnb"),
        zone=str(zone),
        band=BAND,
        layout=charts,
        sensor_header=summary.SENSOR_HEADER,
    )


def report_template(name: str, zone: tzinfo, seconds: bool) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    furnish(environment, zone, seconds)
    return environment.get_template(name)


def fitted(render: Callable[[int], str]) -> str:
    """The page with the most detail that is small enough. `render` takes how much coarser to be."""
    for halvings in range(_MOST_HALVINGS):
        if len((page := render(2**halvings)).encode()) <= MAX_BYTES:
            break
    return page
