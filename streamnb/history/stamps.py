"""Columns of times, as loggers and spreadsheets spell them.

What a time means is for `readings.times` to say. A spelling that only files have, like 14.03.2026,
is put into ISO 8601 for it. For speed, polars reads the cells that are spelled like a sampled one.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import polars as pl

from streamnb.history.options import FileError
from streamnb.history.zones import AFTER_TIME
from streamnb.readings.times import COMPACT, EARLIEST, LATEST, epoch_unit, read_time
from streamnb.readings.units import DAY, SECOND
from streamnb.readings.values import quote

ORDERS = ("dmy", "mdy", "ymd")
_YEAR = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: month for month, name in enumerate(_YEAR.split(), 1) for end in (3, 4, 9)}
_CLOCK = r"""(?P<hour>\d\d?) [:.h] (?P<minute>\d\d) (?: [:.](?P<second>\d\d) (?P<part>[.,]\d+)? )?
    (?: \s*(?P<half>[ap]\.?m\.?) )?
    \ * (?P<utc>z|utc|gmt)? (?P<offset> (?P<hours>[-+]\d\d?) (?::?(?P<minutes>\d\d))? )?"""
_FLAGS = re.VERBOSE | re.IGNORECASE | re.ASCII
_TIME_OF_DAY = re.compile(_CLOCK, _FLAGS)
_SPELLED = re.compile(
    rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<a>\d{{4}}|\d\d?|[a-z]{{3,9}}) [-/.\ 年]{{1,2}} (?P<b>\d\d?|[a-z]{{3,9}}) [-/.,\ 月]{{1,2}}
    (?P<c>\d{{4}}|\d\d?) [.日]? (?: [t\s,_\xa0]+ {_CLOCK} )?""",
    _FLAGS,
)
_DIGITS = re.compile(r"\d{8}(?:[t _]?\d\d(?::?\d\d){0,2}(?:z|[-+]\d{4})?)?", _FLAGS)
_SERIAL = re.compile(r"[1-7]\d{4}([.,]\d*)?", re.ASCII)
_EPOCH = re.compile(r"[1-9]\d{8,18}([.,]\d*)?|\d\.\d{9,}[eE]\+?\d\d?", re.ASCII)
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?")
_NUMERIC_DATE = r"^(?:[A-Za-z]+,? )?(\d\d?[-/. ]{1,2}\d\d?[-/., ]{1,2}(?:\d{4}|\d\d))"
_SERIAL_OF_1970 = 25_569
_PIVOT = 69
"""As in POSIX, a two-digit year is 1969 to 2068."""
_SAMPLES = 100
# For each field: the spellings on which polars agrees with `readings.times`, and its directive.
_FIELDS = {
    "y": (r"(?:19|20|21)[0-9]{2}", "%Y"),
    "yy": (r"(?:[0-57-9][0-9]|6[0-8])", "%y"),
    "m": (r"[0-9]{1,2}", "%m"),
    "mmm": (r"[A-Za-z]{3}", "%b"),
    "d": (r"[0-9]{1,2}", "%d"),
    "hour": (r"[0-9]{1,2}", "%H"),
    "minute": (r"[0-5][0-9]", "%M"),
    "second": (r"[0-5][0-9]", "%S"),
    "part": (r"\.[0-9]{1,9}", "%.f"),
    "half": (r"[AaPp][Mm]", "%p"),
    "offset": (r"[-+][01][0-9]:?[0-5][0-9]", "%z"),
}


def _match(cell: str) -> re.Match[str] | None:
    if len(cell) > 60 or not (match := _SPELLED.fullmatch(cell)):
        return None
    names = [part.lower() for part in match.group("a", "b") if part.isalpha()]
    return match if len(names) < 2 and set(names) <= _MONTHS.keys() else None


def is_date(cell: str) -> bool:
    """Whether this is shaped as a date and could not be a mere number."""
    if match := _match(re.sub(AFTER_TIME, "", cell)):
        return len("".join(match.group("a", "b", "c"))) > 3
    return bool(_DIGITS.fullmatch(cell)) and not cell.isdigit()


def is_day(cell: str) -> bool:
    return is_date(cell) or (len(cell) == 8 and cell.isdigit())


def is_clock(cell: str) -> bool:
    """Whether this is a time of day with no date."""
    return ":" in cell and bool(_TIME_OF_DAY.fullmatch(cell))


def is_serial(cell: str) -> bool:
    """Whether this could be a spreadsheet's count of days, from 1927 to 2118."""
    return bool(_SERIAL.fullmatch(cell))


def is_time(cell: str) -> bool:
    """Under a header that says so, a number may be a time too."""
    return is_day(cell) or is_serial(cell) or bool(_EPOCH.fullmatch(cell))


def explain(cell: str) -> str:
    """Why a cell gave no time."""
    if not cell:
        return "the time is empty"
    if is_date(cell):
        return f"{quote(cell)} is no date and time from 1900 to 2150, in this file's date order"
    return f"{quote(cell)} is not a time; write it like 2026-03-14 06:00"


def _orders(match: re.Match[str], given: str | None) -> Sequence[str]:
    """The orders of day, month and year that a spelling allows."""
    first, second, last = match.group("a", "b", "c")
    if first.isalpha():
        return ["mdy"]
    if len(first) == 4:
        return ["ymd"]
    if second.isalpha():
        return ["ymd" if given == "ymd" and len(last) < 4 else "dmy"]
    return ORDERS if len(first) == 2 and len(last) < 4 else ORDERS[:2]


def _iso(match: re.Match[str], order: str) -> str:
    year, month, day = (match["abc"[order.index(letter)]] for letter in "ymd")
    if len(year) == 2:
        year = ("20" if int(year) < _PIVOT else "19") + year
    date = f"{year}-{_MONTHS.get(month.lower(), month)}-{day}"
    if not match["hour"]:
        return date
    hour = int(match["hour"])
    if match["half"]:
        if hour > 12:
            raise ValueError("no such hour")
        hour = hour % 12 + 12 * (match["half"][0] in "pP")
    clock = f"{hour}:{match['minute']}:{match['second'] or '00'}{match['part'] or ''}"
    offset = f"{match['hours']:.1}{abs(int(match['hours'])):02}" if match["hours"] else ""
    return f"{date}T{clock}{match['utc'] or ''}{offset}{match['minutes'] or ''}"


def _valid(match: re.Match[str], order: str) -> int | None:
    with suppress(ValueError):
        return read_time(_iso(match, order))[0] if order in _orders(match, None) else None
    return None


class Stamps:
    """One table's time cells."""

    def __init__(self, cells: pl.Series, lines: pl.Series, order: str | None, serial: bool) -> None:
        self._cells, self._lines, self._given, self._serial = cells, lines, order, serial
        self._sample: list[str] = cells.gather_every(len(cells) // _SAMPLES + 1).to_list()

    def read(self) -> tuple[pl.Series, pl.Series]:
        """Each time, or null; and whether it is UTC, not a wall time."""
        cells = self._cells
        time = pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)
        utc = pl.repeat(False, len(cells), eager=True)
        for pattern, form in dict.fromkeys(filter(None, map(self._spelling, self._sample))):
            fits = time.is_null() & cells.str.contains(f"^{pattern}$")
            read, is_utc = _read_alike(cells.filter(fits), form)
            time = read if fits.all() else time.scatter(fits.arg_true(), read)
            utc |= fits & is_utc
        if len(rows := time.is_null().arg_true()):
            rest = cells.gather(rows)
            known = {cell: self._read_one(cell) for cell in rest.unique(maintain_order=True)}
            times, zoned = zip(*map(known.__getitem__, rest), strict=True)
            time = time.scatter(rows, pl.Series(times, dtype=pl.Int64))
            utc = utc.scatter(rows, pl.Series(zoned))
        return time, utc

    def _read_one(self, cell: str) -> tuple[int | None, bool]:
        if self._serial and is_serial(cell):
            days = float(cell.replace(",", ".")) - _SERIAL_OF_1970
            return round(days * (DAY // SECOND)) * SECOND, False
        match = _match(cell)
        order = match and self._order_of(match)
        with suppress(ValueError):
            if match and order:
                cell = _iso(match, order)
            elif len(cell) == 10 and cell.isdigit() and self._hourly:
                cell += "00"
            elif _EPOCH.fullmatch(cell):
                cell = cell.replace(",", ".")
            elif _NUMBER.fullmatch(cell) and not re.fullmatch(COMPACT, cell):
                return None, False  # an elapsed time or a record number, not the year 1970
            time, utc = read_time(cell)
            if EARLIEST - DAY <= time < LATEST + DAY:  # Its zone may yet bring it inside.
                return time, utc
        return None, False

    @cached_property
    def _hourly(self) -> bool:
        """Whether ten digits are yyyymmddhh. One such cell could be an epoch; most cannot be."""
        tens = self._cells.filter(self._cells.str.contains(r"^[0-9]{10}$")).unique()
        days = tens.str.head(8).str.to_date("%Y%m%d", strict=False).dt.year()
        dated = days.is_between(1900, 2149).fill_null(False) & (tens.str.tail(2) <= "24")
        return len(tens) > 1 and dated.sum() > 0.9 * len(tens)

    def _spelling(self, cell: str) -> tuple[str, str] | None:
        """A pattern for the cells that are spelled like this one, and their format if any."""
        if re.fullmatch(COMPACT, cell, re.ASCII):
            form = "%Y%m%d%H%M%S"[: len(cell) - 2]
            return f"(?:19|20|21)[0-9]{{{len(cell) - 4}}}[0-5][0-9]", form
        if cell.isdigit() and _EPOCH.fullmatch(cell):
            hourly = len(cell) == 10 and self._hourly
            return None if hourly else (f"{cell[:2]}[0-9]{{{len(cell) - 2}}}", "")
        if not (match := _match(cell)) or not (order := self._order_of(match)):
            return None
        fields = dict(zip("abc", order, strict=True))
        pattern, form, end = "", "", 0
        for group in ("a", "b", "c", "hour", "minute", "second", "part", "half", "offset"):
            if text := match[group]:
                field = fields.get(group, group)
                field = "mmm" if field == "m" and text.isalpha() else field
                field = "yy" if field == "y" and len(text) == 2 else field
                between, end = cell[end : match.start(group)], match.end(group)
                pattern += pl.escape_regex(between) + _FIELDS[field][0]
                form += between + _FIELDS[field][1]
        form = form.replace("%H", "%I") if match["half"] else form
        return pattern + pl.escape_regex(cell[end:]), form + cell[end:]

    def _order_of(self, match: re.Match[str]) -> str | None:
        orders = _orders(match, self._given)
        order = orders[0] if len(orders) == 1 else self._order
        return order if order in orders else None

    @cached_property
    def _order(self) -> str:
        """The one order of day, month and year that fits all of the table's dates."""
        if self._given:
            return self._given
        days = self._cells.str.extract(_NUMERIC_DATE)
        misfits: dict[str, list[int]] = {order: [] for order in ORDERS}
        doubts: dict[tuple[str, str], int] = {}
        for row in (days.is_first_distinct() & days.is_not_null()).arg_true():
            match = _match(days[row])
            times = {order: match and _valid(match, order) for order in ORDERS}
            for order, time in times.items() if set(times.values()) != {None} else ():
                misfits[order] += [row] * (time is None)
                for other in ORDERS:
                    if times[other] != time:
                        doubts.setdefault((order, other), row)
        if not (fitting := [order for order in ORDERS if not misfits[order]]):
            row, other_row = (rows[0] for rows in sorted(misfits.values(), key=len)[:2])
            raise FileError(
                f"{quote(self._cells[row])}, and {quote(self._cells[other_row])} on line "
                f"{self._lines[other_row]}, put day and month in different orders; mend the file, "
                "or choose with --date-order dmy or mdy",
                self._lines[row],
            )
        for other in fitting[1:]:
            if (row := doubts.get((fitting[0], other), -1)) >= 0:
                raise FileError(
                    f"the order of day, month and year in {quote(self._cells[row])} is ambiguous, "
                    f"and no other row settles it; add --date-order {' or '.join(fitting)}",
                    self._lines[row],
                )
        return fitting[0]


def _read_alike(cells: pl.Series, form: str) -> tuple[pl.Series, bool]:
    """Cells of one spelling. Those that come out null are then read one by one."""
    if form:
        times = cells.str.to_datetime(form, time_unit="ns", strict=False, cache=False)
        return times.to_physical(), bool(re.search("z|utc|gmt", form, re.IGNORECASE))
    unit = epoch_unit(int(cells[0])) if len(cells) else 1
    counts = cells.cast(pl.Int64, strict=False)
    return counts.set(counts.fill_null(0) >= LATEST // unit, None) * unit, True
