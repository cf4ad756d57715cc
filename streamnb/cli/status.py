"""`status`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import click

from streamnb.cli.options import config_argument, pick_station
from streamnb.config import Config
from streamnb.payloads import describe_alarm
from streamnb.readings.units import format_duration
from streamnb.readings.values import aligned
from streamnb.store import read_status

_COLOURS = {"normal": "green", "alert": "red", "unknown": "yellow"}
_LEVELS = {"action": "ALARM", "warning": "WARNING"}
_HEADER = ("sensor", "measured", "expected", "unit", "sigmas", "age", "")
_ALIGN = "<>><>><"


@click.command()
@config_argument
@click.option("--station", help="Only this station.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
def status(config: Config, station: str | None, as_json: bool) -> None:
    """Show each station's state, alarms and sensors."""
    report = read_status(config, station and pick_station(config, station)[0])
    if as_json:
        click.echo(json.dumps(report, indent=2))
        return
    click.echo(f"The service is {'running' if report['running'] else 'not running'}.")
    for name, summary in report["stations"].items():
        click.echo("\n".join(["", *_heading(name, summary), *_table(summary), *_alarms(summary)]))


def _heading(name: str, summary: dict[str, Any]) -> Iterator[str]:
    state = summary["status"].upper() + (f" ({summary['reason']})" if summary["reason"] else "")
    alarm = _LEVELS.get(summary["level"], "shelved" if summary["status"] == "alert" else "no alarm")
    learned = "learned {normal} normal, {alert} alert".format(**summary["learned"])
    parts = (
        click.style(name, bold=True),
        click.style(state, _COLOURS[summary["status"]]),
        click.style(alarm, "red", bold=True) if summary["level"] else alarm,
        learned
        + (f", learning again ({summary['relearned']:.0%})" if summary["relearning"] else ""),
    )
    yield "   ".join(parts)
    if description := summary.get("description"):
        yield f"  {description}"


def _table(summary: dict[str, Any]) -> Iterator[str]:
    def show(number: float | None, style: str) -> str:
        return "-" if number is None else format(number, style)

    marks: defaultdict[str, set[str]] = defaultdict(set)
    for alarm in summary["alarms"]:
        if not alarm["ended"]:
            marks[alarm["sensor"]].add("shelved" if alarm["shelved"] else _LEVELS[alarm["level"]])
    for name, cause in summary["unjudged"].items():
        if not summary["sensors"][name]["fault"]:
            marks[name].add(f"not judged ({cause})")
    rows = [_HEADER] + [
        (
            name,
            "a note"
            if sensor["kind"] == "text" and sensor["time"]
            else show(sensor["value"], ".6g"),
            show(sensor["expected"], ".6g"),
            sensor["unit"] or "",
            show(sensor["sigmas"], "+.1f"),
            "never" if sensor["time"] is None else format_duration(sensor["age_seconds"] * 10**9),
            " ".join(filter(None, [*sorted(marks[name]), sensor["fault"]])),
        )
        for name, sensor in summary["sensors"].items()
    ]
    return ("  " + line for line in aligned(rows, _ALIGN))


def _alarms(summary: dict[str, Any]) -> Iterator[str]:
    for alarm in summary["alarms"]:
        span = f"ended {alarm['ended']}" if alarm["ended"] else f"since {alarm['since']}"
        by = alarm["acknowledged_by"]
        state = f"acknowledged by {by!r}" if by else "NOT ACKNOWLEDGED"
        state = "shelved" if alarm["shelved"] else state
        unit = summary["sensors"].get(alarm["sensor"], {}).get("unit")
        yield f"  ! {describe_alarm(alarm, unit)} {span}, {state}, id {alarm['id']}"
    for shelf in summary["shelves"]:
        yield "  shelved: {sensor} ({cause}) until {until:.19}Z by {by!r}".format(**shelf)
