"""Verdicts and alarms as the JSON that is published."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from pydantic_core import to_json

from streamnb.readings.block import STATUS_NAMES
from streamnb.readings.times import format_time, format_times
from streamnb.station import Verdicts

_TIME_KEYS = ("time", "since", "ended", "last_breach", "until", "from", "to")


def verdict_bodies(station: str, verdicts: Verdicts) -> Iterator[dict[str, Any]]:
    """One at a time, as a whole batch of them takes much memory."""
    block, timing = verdicts.block, verdicts.timing
    conflicts = np.asarray(block.conflict.any(axis=1))
    columns = conflicts, verdicts.status, verdicts.p_alert, verdicts.alarm, verdicts.late
    for time, reasons, wrong_clock, conflict, status, p_alert, alarm, late in zip(
        format_times(block.time),
        verdicts.reasons(),
        (timing.time != block.time).tolist(),
        *(column.tolist() for column in columns),
        strict=True,
    ):
        body = {
            "station": station,
            "time": time,
            "status": STATUS_NAMES[status],
            "p_alert": p_alert,
            "alarm": alarm,
            "reasons": reasons,
        }
        if late:
            body["late"] = True
        if wrong_clock:
            body["wrong_clock"] = True
        if conflict:
            body["conflict"] = True
        yield body


def encode(body: object) -> bytes:
    return to_json(body, inf_nan_mode="null")


def encode_array(bodies: Iterable[dict[str, Any]], most_bytes: int) -> Iterator[bytes]:
    """One JSON array, or as many as it takes to keep each within `most_bytes`."""
    items: list[bytes] = []
    size = len(b"[")
    for item in map(encode, bodies):
        if items and size + len(item) + len(b",") > most_bytes:
            yield b"[%b]" % b",".join(items)
            items, size = [], len(b"[")
        items.append(item)
        size += len(item) + len(b",")
    if items:
        yield b"[%b]" % b",".join(items)


def describe_alarm(alarm: dict[str, Any], unit: str | None) -> str:
    """Like `seepage: deviation (read 171.9 kPa, expected 162 kPa)`."""
    numbers = (("read", alarm.get("value")), ("expected", alarm.get("expected")))
    if alarm["cause"] == "trend":
        numbers = (("changed by", alarm.get("change")), ("a year:", alarm.get("rate")))
    said = ", ".join(
        f"{word} {x:.6g} {unit or ''}".rstrip() for word, x in numbers if x is not None
    )
    if stale := alarm.get("stale_inputs"):
        said += f", with the last known {' and '.join(stale)}"
    about = f" [{alarm['description']}]" if alarm.get("description") else ""
    return f"{alarm['sensor']}{about}: {alarm['cause']}" + f" ({said})" * bool(said)


def with_dates(entry: dict[str, Any]) -> dict[str, Any]:
    """An alarm, a shelf or the like, with its times in RFC 3339."""
    return entry | {
        key: format_time(entry[key]) for key in _TIME_KEYS if entry.get(key) is not None
    }


def alarms_body(view: dict[str, Any]) -> dict[str, Any]:
    return view | {key: list(map(with_dates, view[key])) for key in ("alarms", "shelves")}
