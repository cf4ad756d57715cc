"""Durations, which are whole nanoseconds, and sizes."""

import re
from typing import Final

SECOND: Final = 1_000_000_000
MINUTE: Final = 60 * SECOND
HOUR: Final = 60 * MINUTE
DAY: Final = 24 * HOUR
YEAR: Final = 365 * DAY + 6 * HOUR

_DURATIONS = {"y": YEAR, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_DURATIONS |= {"ms": 10**6, "ns": 1, "min": MINUTE}
_SIZES = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "b": 1}
_QUANTITY = re.compile(r"(\d{1,20})(\.\d{1,9})? *([a-z]+)")


def _quantity(text: object, units: dict[str, int], hint: str) -> int:
    match = _QUANTITY.fullmatch(str(text).strip().lower())
    # A capital M may well mean months, so it is never taken for minutes.
    if not match or match[3] not in units or str(text).endswith("M"):
        raise ValueError(f"{text!r} is not {hint}")
    return int(match[1]) * units[match[3]] + round(float(match[2] or 0) * units[match[3]])


def parse_duration(text: object) -> int:
    """Nanoseconds in a duration such as `15m`."""
    duration = _quantity(text, _DURATIONS, "a duration; write it like 0s, 15m, 1h, 30d or 2y")
    if duration > 100 * YEAR:
        raise ValueError(f"{text!r} is too long; write at most 100y")
    return duration


def format_duration(duration: int) -> str:
    """A duration, rounded for people to read."""
    for unit in "ydhm":
        if abs(duration) >= 2 * _DURATIONS[unit]:
            return f"{duration / _DURATIONS[unit]:.0f}{unit}"
    return f"{duration / SECOND:.0f}s"


def parse_size(text: object) -> int:
    """Bytes in a size such as `500MB`."""
    return _quantity(text, _SIZES, "a size; write it like 500MB or 2GB")
