"""Find the table among a file's first rows: its header, units, and time columns."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from streamnb.history.naming import Column, is_unit, key, name_columns, tidy
from streamnb.history.numbers import is_number
from streamnb.history.options import Options
from streamnb.history.records import Row
from streamnb.history.stamps import is_date, is_time
from streamnb.history.time_columns import (
    PLAIN_NAMES,
    is_year,
    names_time,
    time_columns,
    year_column,
)

_SAMPLE = 50
_HEAD_CELLS = 100_000
_NUMBER_AND_UNIT = re.compile(r"([-+−]?[\d.,]*\d) ?(\D.*)")


class Layout(NamedTuple):
    score: float
    """How well the header fits the rows below it, to choose between separators."""
    header: list[str]
    aligned: bool
    """Whether the sampled rows have a cell for each of the header's."""
    first_line: int
    """Where the readings start."""
    preamble: list[str]
    """The lines above the header."""
    unread: list[int]
    """Lines above the readings that are neither header nor units."""
    columns: list[Column]
    suffixes: dict[int, str]
    """By position, the unit that follows the number in each cell."""
    time: dict[str, Column]
    """The columns that make up the time, by their parts in it."""


def _scan(lines: Iterable[Row], options: Options) -> tuple[list[Row], int, list[int]]:
    """The rows that are not empty, the column with the most times, and the rows that have one."""
    rows: list[Row] = []
    dated: dict[int, list[int]] = {}
    named: set[int] = set()
    year = None
    budget = _HEAD_CELLS
    for line, raw in lines:
        if not any(cells := [cell.strip() for cell in raw]):
            continue
        for column, cell in enumerate(cells):
            if not cell:
                continue
            budget -= 1
            timely = is_time(cell) if column in named else is_date(cell)
            if timely or (column == year and is_year(cell)):
                dated.setdefault(column, []).append(len(rows))
            elif not cell[-1:].isdigit() and names_time(cell, options.time_column):
                named.add(column)
        year = year_column(cells) if year is None and not _is_data(cells) else year
        rows.append((line, cells))
        if budget < 0 or max(map(len, dated.values()), default=0) >= _SAMPLE:
            break
    anchor = max(dated, key=lambda column: (len(dated[column]), column in named), default=0)
    return rows, anchor, dated.get(anchor, [])


def find_layout(lines: Iterable[Row], options: Options) -> Layout | None:
    """None if there is no header with times below it."""
    rows, anchor, dated = _scan(lines, options)
    if not dated:
        return None
    # A preamble may hold dates too, but not beside numbers.
    numeric = (
        index
        for index in dated
        if any(is_number(cell) and not is_date(cell) for cell in _others(rows[index][1], anchor))
    )
    end = next(numeric, dated[-1])
    width = max(len(rows[index][1]) for index in dated if index >= end)
    above = sorted(set(range(end)) - set(dated))
    # A table of the instrument's details may come first; its header is not the readings'.
    timed = [i for i in above if names_time(_cell(rows[i][1], anchor), options.time_column)]
    details = [i for i in above if timed and i < timed[-1] and _is_details(rows[i][1])]
    if not (above := [index for index in above if index > max(details, default=-1)]):
        return None
    score, top = max((_score(rows[i][1][:width], anchor, options), i) for i in above)
    if not rows[0][0]:  # The file marks its header, as the last row of line 0.
        top = sum(not line for line, _ in rows) - 1
    elif top + 1 in above and _completes(rows[top][1], rows[top + 1][1]):
        top += 1
    if not (data := [index for index in dated if index > top]):
        return None
    # Below the header, the first row with a number in it is meant as a reading.
    start = next(i for i in range(top + 1, data[0] + 1) if i == data[0] or _is_data(rows[i][1]))
    sample = [rows[index][1] for index in data]
    line, header = rows[top]
    if _has_row_names(header, anchor, sample):
        rows[top] = line, (header := ["row", *header])
    headers, units, used = _headers(rows, top, start, sample)
    cells = [[row[at] for row in sample if _cell(row, at)] for at in range(len(headers))]
    suffixes = {at: unit for at, some in enumerate(cells) if (unit := _suffix(some))}
    columns = name_columns(headers, [suffixes.get(at, unit) for at, unit in enumerate(units)])
    time = time_columns(dict(zip(columns, cells, strict=True)), options.time_column)
    if not time or len(columns) < 2:
        return None
    return Layout(
        score,
        header,
        sum(len(row) == len(header) for row in sample) * 2 > len(sample),
        rows[start][0],
        [tidy(" ".join(cells)) for _, cells in rows[:top]],
        [rows[index][0] for index in range(start) if index not in used and rows[index][0]],
        columns,
        suffixes,
        time,
    )


def why_none(heads: Iterable[list[Row]]) -> str:
    """The layout of a file in which no way of reading it found a table, and the remedy."""
    for rows in heads:
        for (line, cells), (_, below) in pairwise(row for row in rows if any(row[1])):
            dates = sum(is_date(cell.strip()) for cell in cells)
            if dates > 1 and dates * 2 >= sum(map(bool, cells)) and any(map(is_number, below)):
                return (
                    f"the dates run across line {line}, a layout that is not read; transpose the "
                    "table (in a spreadsheet, Paste Special) so that each time has a row"
                )
        if rows and all(len(cells) > 3 and all(map(is_number, cells)) for _, cells in rows[:3]):
            return (
                "has numbers and no header, like the mixed-array layout of older Campbell loggers, "
                "which is not read; convert it to TOA5 with LoggerNet, or add a row of column "
                "names in which the time's are year, doy and hhmm"
            )
    return (
        "found no header with readings below it in the first 1,000 lines; the file needs a row of "
        "column names, then rows with a time like 2026-03-14 06:00 and values, separated by "
        "commas, semicolons, tabs or spaces (--time-column names the time)"
    )


def _cell(cells: list[str], position: int) -> str:
    return cells[position] if 0 <= position < len(cells) else ""


def _is_details(cells: list[str]) -> bool:
    return sum(is_number(cell) or is_date(cell) for cell in cells) > 1


def _has_row_names(header: list[str], anchor: int, sample: list[list[str]]) -> bool:
    """R starts each row with its name, and gives that column no header."""
    shifted = names_time(_cell(header, anchor - 1)) and not names_time(_cell(header, anchor))
    return shifted and all(len(row) == len(header) + 1 for row in sample)


def _suffix(cells: list[str]) -> str:
    """The unit that follows the number in most cells, as in `4.12 m`."""
    matches = filter(None, map(_NUMBER_AND_UNIT.fullmatch, cells))
    units = Counter(m[2].strip() for m in matches if not re.search(r"\d\d", m[2]))
    for unit, count in units.most_common(1):
        if is_unit(unit) and unit[0] not in "-/" and count * 2 > len(cells):
            return unit
    return ""


def _others(cells: list[str], column: int) -> list[str]:
    return cells[:column] + cells[column + 1 :]


def _is_data(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) * 2 >= sum(map(bool, cells))


def _completes(upper: list[str], lower: list[str]) -> bool:
    """Whether `lower` names the columns that a merged cell in `upper` spans."""
    spanned = any(below and not above for above, below in zip(upper[1:], lower[1:], strict=False))
    return spanned and not _is_data(lower) and not any(map(is_unit, lower))


def _score(cells: list[str], anchor: int, options: Options) -> float:
    """Names count for more than the units or numbers that a row near the header may hold."""
    names = sum(0.5 if is_unit(cell) or is_number(cell) else 1 for cell in set(cells) if cell)
    if not names_time(time := _cell(cells, anchor), options.time_column):
        return names
    return names + (1.25 if key(time) in PLAIN_NAMES else 0.75)


def _width(header: list[str], sample: list[list[str]]) -> int:
    """The number of columns, less any at the end that have neither a name nor a value."""
    width = len(header)
    while width and not header[width - 1] and not any(any(c[width - 1 :]) for c in sample):
        width -= 1
    return width


def _headers(
    rows: list[Row], top: int, start: int, sample: list[list[str]]
) -> tuple[list[str], list[str], set[int]]:
    """Each column's header and unit, and the rows that these came from."""
    width = _width(rows[top][1], sample)

    def padded(index: int) -> list[str]:
        return [tidy(cell) for cell in (rows[index][1] + [""] * width)[:width]]

    headers, units, used = padded(top), [""] * width, {top}
    campbell = rows[0][1][0] == "TOA5"
    for index in range(top + 1, start):
        if campbell or any(map(is_unit, padded(index))):
            units = [cell.strip("()[]") if cell != "-" else "" for cell in padded(index)]
            used |= set(range(start)) if campbell else {index}
            break
    # Solinst loggers list each channel with `UNIT: cm` below it.
    above = [padded(index)[0] for index in range(top)] if top > 1 else []
    listed = {name: x[5:].strip() for name, x in pairwise(above) if x.upper().startswith("UNIT:")}
    units = [listed.get(header, unit) for header, unit in zip(headers, units, strict=True)]
    repeated = {header for header, count in Counter(headers).items() if count > 1} | {""}
    if top and rows[top - 1][0] == rows[top][0] - 1 and sum(map(bool, padded(top - 1))) > 1:
        group = ""  # A name above several columns tells apart those with one name.
        for column, cell in enumerate(padded(top - 1)):
            group = cell or group
            if headers[column] in repeated:
                headers[column] = tidy(f"{group} {headers[column]}")
                used.add(top - 1)
    return headers, units, used
