"""What a column holds, judged from all of its cells: the facts that `init` drafts from."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
import polars as pl

from streamnb.history.naming import Column, is_flag, key, words
from streamnb.history.numbers import Numbers
from streamnb.history.stamps import is_clock, is_date
from streamnb.readings.block import Floats
from streamnb.readings.values import MISSING_CODES, SWITCH_WORDS

RAIN = r"(rain|precip|niederschlag|pluie|lluvia|降雨).*"
_LIKELY_CODES = (-99999, -9999.9, -6999, -999.9, -999, -99.9, 999.9, 6999, 9999, 99999)
_NUMBERING = {"record", "rec", "recno", "index", "idx", "id", "seq", "sequence", "row", "serial"}
_NUMBERING |= {"#", "no.", "nr", "number", "unnamed", "column", "uptime", "fcnt"}
_IDENTIFIER = re.compile(
    r"(.*[ _.-])?(id|no\.?|nr|sn|serial|version)|.*(?-i:[a-z]I[Dd])", re.IGNORECASE
)
_SETTING = {"lat", "latitude", "lon", "long", "longitude", "easting", "northing", "x", "y"}
_SETTING |= {"filter", "table", "array", "stn", "#stn", "site", "station", "well", "channel"}
_CALENDAR = {"year", "month", "day", "hour", "minute", "second", "doy", "week", "epoch", "unix"}
_CALENDAR |= {"yr", "decimalyear", "dayofyear", "julianday", "weekday", "quarter", "jahr", "monat"}
_COUNTING = {"count", "counts", "counter", "events", "hits", "pulses"}
_ADDING = {"total", "totalizer", "totaliser", "cum", "cumulative", "accumulated", "tips"}
_MOVING = re.compile(r"settle|displ|disp|deform|strain|crack|press|head|stress")
"""What is `total` or `cumulative` and yet a gauge."""
_BEARING = {"azimuth", "bearing", "heading", "direction", "dir", "compass"}
_PROSE = {"note", "notes", "remark", "remarks", "comment", "comments", "observation", "text"}
_ENOUGH = 20
_RISES_A_DIP = 5
"""A sensor that dips and recovers more often than once in so many rises is a noisy gauge."""
_FEW_CODES = 12


class Contents(NamedTuple):
    """One column of one file."""

    start: int
    values: Floats
    texts: Counter[str]
    """The cells that are not numbers."""

    @classmethod
    def of(cls, start: int, cells: pl.Series, numbers: Numbers) -> Contents:
        values, _ = numbers.read(cells)
        texts = Counter(cells.filter(values.is_null()).str.strip_chars().to_list())
        return cls(start, values.to_numpy(), texts)


class Survey:
    """Facts about one column, over any number of files."""

    def __init__(self, name: str, column: Column, files: Sequence[Contents]) -> None:
        self.name, self.unit, self.column = name, column.unit, column
        self.words = words(column.name) | words(name) | {key(column.name)}
        values = np.concatenate([one.values for one in sorted(files, key=lambda one: one.start)])
        values = values[np.isfinite(values) & ~np.isin(values, MISSING_CODES)]
        self.numbers = len(values)
        odd = np.isin(values, _LIKELY_CODES)
        self._values = values[~odd]
        self.low, self.high = self._values.min(initial=inf), self._values.max(initial=-inf)
        far = 5 * max(-self.low, self.high)
        self.codes = [code for code in np.unique(values[odd]).tolist() if abs(code) > far]
        """Values like -999 that lie so far from the rest that they must mean "missing"."""
        self._whole = bool((self._values == self._values.round()).all())
        self._texts: Counter[str] = sum((one.texts for one in files), Counter())

    @property
    def _is_running_total(self) -> bool:
        """Whether it only rises, apart from resets towards zero and a few brief dips."""
        steps = np.diff(self._values)
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        resets = (self._values[1:] < self._values[:-1] / 2).sum()
        dips = ((steps[:-1] < 0) & (self._values[2:] >= self._values[:-2])).sum()
        falls -= min(dips, rises // _RISES_A_DIP, falls - resets)
        if self.low < 0 or resets < 0.9 * falls or rises < 4 + 2 * falls:
            return False
        if _MOVING.search(key(self.name)):
            return False
        named = self.words & (_ADDING | _COUNTING) or re.search(RAIN, key(self.name))
        return bool(named or (resets and rises >= _ENOUGH and (steps == 0).sum() >= rises))

    @property
    def _is_angle(self) -> bool:
        """Whether it is in degrees around a full circle, so that 359 is next to 1."""
        if not -180 <= self.low <= self.high <= 360:
            return False
        degrees = key(self.unit) in ("deg", "degree", "degrees", "°")
        wraps = (np.abs(np.diff(self._values)) > 270).any()
        return bool(wraps and (degrees or self.words & _BEARING)) or (
            degrees and key(self.name) in _BEARING
        )

    @property
    def is_stormy(self) -> bool:
        """Whether it is weather that comes in bursts."""
        return bool(re.fullmatch(RAIN, key(self.name)) or self.words & {"wind", "gust", "snow"})

    @property
    def usual_bearing(self) -> int:
        """Of an angle: its circular mean, in whole degrees."""
        return round(float(np.angle(np.exp(1j * np.radians(self._values)).sum(), deg=True))) % 360

    def judge(self) -> tuple[str | None, str]:
        """The sensor's kind, `total` or `angle`; or None, and why the column is no sensor."""
        if not self.numbers + self._texts.total():
            return None, "it has no values"
        if self.name.casefold() in ("time", "label", "<<"):
            return None, "a sensor cannot have this name"
        kind, why = (
            self._judge_text() if self._texts.total() > self.numbers else self._judge_numbers()
        )
        codes = len(self._texts) + len(np.unique(self._values[:10_000]))
        flagged = is_flag(self.column.name) and self._whole and not self.unit
        # A gate's status is a switch, but a value's flag is none.
        if flagged and codes <= _FEW_CODES and not (kind == "switch" and "status" in self.words):
            return None, "it is a flag or a quality code"
        return kind, why

    def _judge_numbers(self) -> tuple[str | None, str]:
        steps, name = np.diff(self._values), self.column.name
        # A sensor may creep one way too, but not in whole steps of one, nor under such a name.
        rises, falls = (steps > 0).sum(), (steps < 0).sum()
        one_way = self._whole and min(rises, falls) <= 0.05 * (rises + falls)
        by_ones = (np.abs(steps) == 1).sum() >= 0.9 * self.numbers and self.numbers >= _ENOUGH
        numbered = one_way and (by_ones or self.unit == "RN")
        if not self.unit:
            constant = self.low == self.high
            numbered |= one_way and bool(self.words & _NUMBERING)
            numbered |= self._whole and bool(_IDENTIFIER.fullmatch(name))
            numbered |= constant and key(name) in _SETTING
        if numbered:
            return None, "it is a record number or an identifier"
        if not self.unit and key(name) in _CALENDAR:
            return None, "it is part of the time"
        if self._is_running_total or (one_way and rises + falls and self.words & _COUNTING):
            return "total", ""
        if self._whole and self.low >= 0 and self.words & _COUNTING:
            return "counts", ""
        if self._is_angle:
            return "angle", ""
        two_states = self._whole and self.low in (0, -1) and self.high == self.low + 1
        return "switch" if two_states and self.numbers >= _ENOUGH and not self.unit else "gauge", ""

    def _judge_text(self) -> tuple[str | None, str]:
        common = self._texts.most_common(1000)
        texts = sum(count for _, count in common)

        def most(test: Callable[[str], bool]) -> bool:
            return sum(count for text, count in common if test(text)) * 2 > texts

        if most(lambda text: text.lower() in SWITCH_WORDS):
            return "switch", ""
        if most(lambda text: is_date(text) or is_clock(text)):
            return None, "it holds times"
        if self._texts.keys() == {"Logged"}:
            return None, "it marks the logger's own events"
        if most(lambda text: text.startswith(("{", "["))):
            return "counts", ""
        wordy = sum(len(text.split()) * count for text, count in common) >= 3 * texts
        if self.words & _PROSE or (wordy and len(common) > 1):
            return "text", ""
        if self.numbers >= _ENOUGH:
            return "gauge", ""
        return None, "it holds words, not numbers; to learn from them, add it with `kind: text`"
