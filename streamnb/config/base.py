"""The kinds of value that sections share: durations, sizes, names, lists and paths."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic_core import core_schema as core

from streamnb.config.section import after, before, bounds

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEAR = 365 * DAY + 6 * HOUR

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


def _name(name: str) -> str:
    if not 0 < len(name) <= 200 or not name.isprintable():
        raise ValueError("a name needs 1 to 200 printable characters; rename it")
    return name


def _beside_config(path: str, info: core.ValidationInfo) -> Path:
    if "\0" in path:
        raise ValueError("a path cannot hold a null character; remove it")
    home = os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises for an unknown user)
    return Path(info.context or "", home)


def _one_or_many(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or ()


# Every value in a YAML file is text, so an int is from a stored config.
IN_TIME = before(lambda text: text if type(text) is int else parse_duration(text))
IN_BYTES = before(lambda text: _quantity(text, _SIZES, "a size; write it like 500MB or 2GB"))
ONE_OR_MANY = before(_one_or_many)

Duration = Annotated[int, IN_TIME]
"""Nanoseconds, written with a unit."""
Period = Annotated[int, bounds(gt=0), IN_TIME]
Name = Annotated[str, after(_name)]
ConfigPath = Annotated[Path, partial(core.with_info_after_validator_function, _beside_config)]
"""A path, relative to the config file unless it is absolute."""
