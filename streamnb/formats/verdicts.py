"""Verdicts and alarms as the JSON that is published."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import to_json

from streamnb.formats.times import format_time, format_times
from streamnb.monitor.block import STATUS_NAMES
from streamnb.monitor.verdicts import Verdicts

_TIME_KEYS = ("time", "since", "ended", "until", "from", "to")


def verdict_bodies(station: str, verdicts: Verdicts) -> Iterator[dict[str, Any]]:
    """One at a time, as a whole batch of them takes much memory."""
    block, timing = verdicts.block, verdicts.timing
    columns = verdicts.status, verdicts.p_alert, verdicts.alarm, timing.late
    for time, reasons, wrong_clock, status, p_alert, alarm, late in zip(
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
        yield body


def encode(body: object) -> bytes:
    return to_json(body, inf_nan_mode="null")


def encode_array(bodies: list[dict[str, Any]], most_bytes: int) -> list[bytes]:
    """One JSON array, or as many as it takes to keep each within `most_bytes`."""
    payload, half = encode(bodies), len(bodies) // 2
    if len(payload) <= most_bytes or not half:
        return [payload]
    return encode_array(bodies[:half], most_bytes) + encode_array(bodies[half:], most_bytes)


def with_dates(entry: dict[str, Any]) -> dict[str, Any]:
    """An alarm, a shelf or the like, with its times in RFC 3339."""
    return entry | {
        key: format_time(entry[key]) for key in _TIME_KEYS if entry.get(key) is not None
    }


def panel_body(view: dict[str, Any]) -> dict[str, Any]:
    return view | {key: list(map(with_dates, view[key])) for key in ("alarms", "shelves")}
