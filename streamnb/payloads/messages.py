"""What all payloads share: their limits, their JSON, and the record of what was wrong."""

import math
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from streamnb.config import is_station_name
from streamnb.readings.block import Block
from streamnb.readings.values import quote

MAX_BYTES = 2**20
MAX_DEPTH = 200  # The parser's own bound.
MAX_READINGS = 50_000
MAX_CELLS = 5_000_000
"""Readings times their stations' sensors: what a message costs in memory."""
MAX_PROBLEMS = 10
"""For each reason in a message; one more problem counts the rest."""
MAX_DETAIL = 500
NO_STATION = "_"
REASONS = (
    "too_large",
    "too_deep",
    "bad_json",
    "bad_shape",
    "unknown_station",
    "bad_time",
    "bad_label",
    "bad_value",
    "unknown_key",
    "no_sensors",
)
_STRING = rb'"(?:[^"\\]|\\.)*+"?'
"""A string in JSON. One that is never closed runs to the end, so that a search is linear."""
_NON_FINITE = re.compile(
    _STRING + rb"|(?<=[\s:=,[])[-+]?(?:(?P<nan>nan(?:\(\w*\))?)|(?P<inf>inf(?:inity)?|ovf))"
    rb"(?=[\s,\]}]|$)",
    re.IGNORECASE,
)
"""A string, to be skipped, or a whole value such as `-nan(ind)`, `INF` or Arduino's `ovf`."""
_NESTING = {b"[": 1, b"{": 1, b"]": -1, b"}": -1}

type Reading = tuple[int | None, list[float], int, dict[str, Any] | None]
"""Time (None if the message gave none), a value for each sensor, label, and extras."""


class Problem(NamedTuple):
    reason: str
    """One of REASONS."""
    detail: str
    """The place and the cause, short and printable."""


class Decoded(NamedTuple):
    """What one message holds for one station."""

    station: str
    """Always safe as one level of a topic."""
    readings: list[Reading]
    array: bool
    """Whether the verdicts go out as an array."""
    problems: list[Problem]
    sources: tuple[int, ...] = ()
    """By their index in the config, those that gave the readings, or that met `no_sensors`."""


class PayloadError(ValueError):
    """A message is refused whole."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Problems:
    """The problems of one message by station, bounded in number and length."""

    def __init__(self) -> None:
        self._listed: dict[tuple[str, Problem], None] = {}
        self._counts: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._listed)

    def add(
        self, station: str, reason: str, place: str, cause: object, key: str | None = None
    ) -> None:
        """`place` is where a record lies in the message, and `key` the part of it at fault."""
        if self._counts[reason] < MAX_PROBLEMS:
            if key is not None:
                place = f"{place} {quote(key)}".strip()
            detail = f"{place}: {cause}" if place else str(cause)
            entry = station, Problem(reason, detail[:MAX_DETAIL])
            if entry in self._listed:  # Several sources met the same fault.
                return
            self._listed[entry] = None
        self._counts[reason] += 1

    def by_station(self) -> dict[str, list[Problem]]:
        found: dict[str, list[Problem]] = {}
        for station, problem in self._listed:
            found.setdefault(station, []).append(problem)
        for reason, station in {each.reason: name for name, each in self._listed}.items():
            if (more := self._counts[reason] - MAX_PROBLEMS) > 0:
                found[station].append(Problem(reason, f"and {more:,} more in this message"))
        return found


def check_size(payload: bytes) -> None:
    if len(payload) > MAX_BYTES:
        limit = f"1 MB ({MAX_BYTES:,} bytes)"
        raise PayloadError("too_large", f"the message is over {limit}; send it in parts")


def check_count(readings: int, cells: int) -> None:
    if readings > MAX_READINGS or cells > MAX_CELLS:
        limit = f"{MAX_READINGS:,} readings, or {MAX_CELLS:,} readings times sensors"
        raise PayloadError("too_large", f"the message has over {limit}; send it in parts")


def read_json(payload: bytes) -> object:
    """The JSON in a message, or PayloadError. A bare `nan` or `inf` is read as a float."""
    check_size(payload)
    # Firmware in C often sends its string's closing zero.
    text = payload.removeprefix(BOM_UTF8).rstrip(b"\0")
    try:
        return from_json(text, cache_strings="keys")
    except ValueError:
        pass
    try:
        return from_json(respell_non_finite(text, b"NaN", b"Infinity"), cache_strings="keys")
    except ValueError as error:
        if _depth(text) > MAX_DEPTH:
            raise PayloadError("too_deep", f"the JSON is over {MAX_DEPTH} levels deep") from None
        cause = f"is not JSON in UTF-8: {error}" if payload else "is empty"
        raise PayloadError("bad_json", f"the message {cause}") from None


def respell_non_finite(text: bytes, nan: bytes, infinity: bytes) -> bytes:
    """`text` with these two in place of what printf makes of a float that is not finite."""

    def respell(match: re.Match[bytes]) -> bytes:
        return nan if match["nan"] else infinity if match["inf"] else match[0]

    return _NON_FINITE.sub(respell, text)


def _depth(text: bytes) -> int:
    """How deep the brackets of some JSON nest, be it sound or not."""
    tokens = re.findall(_STRING + rb"|[\[\]{}]", text)
    return max(accumulate(_NESTING.get(token, 0) for token in tokens), default=0)


def unknown_station(name: str) -> tuple[str, str]:
    """The topic level to report an unknown station under, and the cause."""
    level = name if is_station_name(name) else NO_STATION
    return level, f"there is no station {quote(name)} in the config"


def to_block(readings: Sequence[Reading], times: Sequence[int | None]) -> Block:
    """The readings at `times`, in which one that was missing has been filled in."""
    _, values, labels, extras = zip(*readings, strict=True)
    shape = len(values), len(values[0])
    table = np.fromiter(chain.from_iterable(values), float, math.prod(shape)).reshape(shape)
    return Block.of(times, table, labels, np.fromiter(extras, object))
