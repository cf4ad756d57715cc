"""Stored readings, as formulas need them."""

from typing import NamedTuple

import numpy as np

from streamnb.readings.block import Floats, Times


class Past(NamedTuple):
    spans: list[tuple[int, int]]
    """It has all that the results within these spans of time rest on."""
    seq: Times
    """(n,) their numbers, in order of arrival."""
    time: Times
    """(n,) as `scan_times` gives it."""
    values: dict[int, Floats]
    """(n,) for some columns, as they came or were corrected."""


NO_PAST = Past([], np.empty(0, np.int64), np.empty(0, np.int64), {})
