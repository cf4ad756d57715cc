"""Scores in words, for the terminal and the report alike."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

from streamnb.config import SensorConfig, StationConfig
from streamnb.readings.block import ALERT, NORMAL, UNKNOWN, UNLABELLED, Performance
from streamnb.readings.units import format_duration
from streamnb.readings.values import aligned
from streamnb.reports.replay import Replay
from streamnb.reports.scores import Scores
from streamnb.station import AlarmKey

NO_SCORE = "n/a"
SENSOR_HEADER = ("Sensor", "Unit", "Forecast error", "Smallest step", "Smallest creep a year", "")
_USUAL_RANGE = 6.0
"""In standard deviations: three each way."""
_UNITS = {"s": "s", "m": "min", "h": "h", "d": "days", "y": "years"}


class Figure(NamedTuple):
    name: str
    value: str
    detail: str = ""


def shown(score: float, style: str) -> str:
    return NO_SCORE if math.isnan(score) else format(score, style)


def duration(nanoseconds: float) -> str:
    """Like `15 min`, since among a dam's figures `15m` would be metres."""
    if math.isnan(nanoseconds):
        return NO_SCORE
    text = format_duration(round(nanoseconds))
    return f"{text[:-1]} {_UNITS[text[-1]]}"


def rate(number: float) -> str:
    return shown(number, ",.1f" if number >= 1 else ".2g")


def counts(scores: Scores) -> list[Figure]:
    """What was read and what was said of it."""
    alert, normal, unknown = map(scores.called, (ALERT, NORMAL, UNKNOWN))
    unchecked = scores.unchecked_alarms
    return [
        Figure(
            "Readings",
            f"{scores.readings:,}",
            f"{scores.labelled(NORMAL):,} labelled normal, {scores.labelled(ALERT):,} labelled "
            f"alert, {scores.labelled(UNLABELLED):,} unlabelled",
        ),
        Figure("Called alert", f"{alert:,}", f"{normal:,} called normal, {unknown:,} unknown"),
        Figure(
            "Alarms",
            f"{scores.alarms.count:,}",
            f"{unchecked:,} on unlabelled readings, not scored" if unchecked else "",
        ),
        Figure("Time in alarm", shown(scores.time_in_alarm, ".1%"), "of the readings"),
    ]


def figures(scores: Scores) -> list[Figure]:
    """How the verdicts compare with the labels."""
    events, normal = scores.events.count, scores.labelled(NORMAL)
    monthly = scores.false_alarms_a_month
    return [
        Figure("Events caught", f"{scores.caught:,} of {events:,}", f"{scores.missed:,} missed")
        if events
        else Figure("Events caught", NO_SCORE, "no alert labels"),
        Figure(
            "Mean delay",
            duration(scores.mean_delay),
            f"longest {duration(scores.events.longest_delay)}" if scores.caught else "",
        ),
        Figure(
            "False alarms",
            f"{scores.false_alarms:,}" if normal else NO_SCORE,
            f"{rate(monthly)} a month" if normal and not math.isnan(monthly) else "",
        ),
        Figure(
            "Normal readings called alert",
            shown(scores.false_alert_rate, ".2%"),
            f"{scores.confusion[NORMAL, ALERT]:,} of {normal:,}" if normal else "",
        ),
        Figure(
            "F1 per reading",
            shown(scores.f1, ".3f"),
            f"precision {shown(scores.precision, '.3f')}, recall {scores.recall:.3f}"
            if events
            else "",
        ),
    ]


def caveat(scores: Scores) -> str | None:
    """Why the scores would mislead, if they would."""
    if not scores.labelled(NORMAL):
        has = "is labelled normal" if scores.labelled(ALERT) else "has a label"
        return (
            f"No reading {has}, so nothing was learned about normal behaviour. If the dam behaved "
            "normally, add `--label normal` to treat readings without a label as normal."
        )
    if scores.unknown_rate > 0.5:
        return (
            f"{scores.unknown_rate:.0%} of the verdicts are unknown, so the scores say little. "
            "The `reasons` column of `--out` gives the cause of each."
        )
    return None


def too_wide(sensor: SensorConfig, performance: Performance) -> bool:
    """Whether its loads explain nothing, or only a step beyond all its usual values would show."""
    unexplained = bool(sensor.explained_by) and performance.forecast_error > performance.spread
    return unexplained or performance.smallest_step > _USUAL_RANGE * performance.spread


def performance_of(standing: dict[str, Any]) -> Performance:
    """From one sensor of a station's summary."""
    found = (standing[key] for key in Performance._fields)
    return Performance._make(math.nan if each is None else each for each in found)


def sensor_rows(
    config: StationConfig, gauges: dict[str, Performance], active: Collection[AlarmKey]
) -> list[tuple[str, ...]]:
    """Under SENSOR_HEADER: how well each gauge is watched."""
    rows = []
    for name, performance in gauges.items():
        sensor = config.sensors[name]
        sizes = performance.forecast_error, performance.smallest_step, performance.smallest_creep
        notes = ["band too wide to be of use"] * too_wide(sensor, performance)
        if (name, "trend") in active:
            notes.append(f"trend of {performance.change:+.3g}, at {performance.rate:+.3g} a year")
        rows.append((name, sensor.unit or "", *(shown(x, ".3g") for x in sizes), "; ".join(notes)))
    return rows


def replay_rows(replay: Replay) -> list[tuple[str, ...]]:
    """`sensor_rows` at the end of the history."""
    return sensor_rows(replay.config, replay.performance(), replay.active_alarms())


def replay_lines(replay: Replay) -> list[str]:
    """The counts, figures and sensors as tables for a terminal, and the caveat if there is one."""
    scores, delay = replay.scores, replay.label_delay
    rows = [*counts(scores), *figures(scores), Figure("Label delay", duration(delay))]
    lines = [f"{name:<28} {value:>10}  {detail}".rstrip() for name, value, detail in rows]
    if sensors := replay_rows(replay):
        lines += ["", *aligned([SENSOR_HEADER, *sensors], "<<>>><")]
    return [*lines, "", warning] if (warning := caveat(scores)) else lines
