"""Records of well-formed CSV, the one form in which every kind of file reaches polars' splitter."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from streamnb.history.options import FileError

MAX_CELLS = 200_000_000
"""In a file, and in all files joined. A decade of minutes from 30 sensors is 163 million."""
MAX_COLUMNS = 5000
MAX_CELL_LINES = 100

Row = tuple[int, list[str]]
"""A line's number and its cells."""


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise FileError(
            f"{cells:,} cells are over the limit of {MAX_CELLS:,}; use a part of the history at a "
            "time, oldest first"
        )


def as_bytes(text: str) -> bytes:
    """UTF-8 for polars, which takes what starts with `x^` for zlib unless a mark comes first."""
    return text.encode("utf-8-sig" if text.startswith("x") else "utf-8", "replace")


def _record(cells: Iterable[str], separator: str) -> str:
    special = {separator, '"', "\n", "\r"}
    return separator.join(
        cell if special.isdisjoint(cell) else '"' + cell.replace('"', '""') + '"' for cell in cells
    )


class CsvRecords(NamedTuple):
    frame: pl.DataFrame
    """`line` and `text`. As in RFC 4180, a quote only encloses a cell or is doubled inside one."""
    separator: str
    source: bytes = b""
    """The text in which they stand on their lines, if none was changed. It spares joining them."""

    @classmethod
    def of_rows(cls, rows: Iterable[Row]) -> CsvRecords:
        texts = [(line, _record(cells, ",")) for line, cells in rows]
        return cls(pl.DataFrame(texts, {"line": pl.UInt32, "text": pl.String}, orient="row"), ",")

    @classmethod
    def of_lines(cls, lines: pl.DataFrame, separator: str, source: bytes = b"") -> CsvRecords:
        """Mend the lines with loose quotes, and join those that one quoted cell spans."""
        mark = re.escape(separator)
        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        text = lines["text"]
        if source and b'"' not in source:
            return cls(lines, separator, source)
        if not (loose := ~text.str.contains(rf"^{cell}(?:{mark}{cell})*$")).any():
            return cls(lines, separator, source)
        mended: dict[int, str | None] = {}
        for index, line in zip(loose.arg_true(), text.filter(loose), strict=True):
            if index not in mended:
                ahead = (
                    text.slice(index, MAX_CELL_LINES).to_list() if line.count('"') % 2 else [line]
                )
                cells, span = _first_row(ahead, separator)
                mended |= dict.fromkeys(range(index, index + span))
                mended[index] = _record(cells, separator)
        text = text.clone().scatter(list(mended), pl.Series(list(mended.values()), dtype=pl.String))
        return cls(lines.with_columns(text).drop_nulls(), separator)

    def where(self, rows: pl.Series) -> CsvRecords:
        return self if rows.all() else self._replace(frame=self.frame.filter(rows))

    def widths(self) -> pl.Series:
        """The number of cells in each record."""
        text = self.frame["text"]
        if not self.source or b'"' in self.source:
            text = text.str.replace_all('"[^"]*"', "")
        return text.str.count_matches(self.separator, literal=True) + 1

    def trimmed(self) -> CsvRecords:
        """Without the empty cells at their ends."""
        empty = rf'(?:{re.escape(self.separator)} *(?:" *")?)+$'
        text = pl.col("text").str.replace(empty, "")
        return CsvRecords(self.frame.with_columns(text), self.separator)

    def split(self, width: int) -> pl.DataFrame:
        """`line`, and `width` columns of text named by position. An absent cell is empty."""
        lines = self.frame["line"]
        check_size(len(lines) * width)
        unbroken = self.source and len(lines) and lines[-1] - lines[0] + 1 == len(lines)
        cells = pl.read_csv(
            self.source if unbroken else as_bytes(self.frame["text"].str.join("\n").item() + "\n"),
            skip_lines=lines[0] - 1 if unbroken else 0,
            has_header=False,
            separator=self.separator,
            schema={str(position): pl.String for position in range(width)},
            empty_string_is_null=False,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        return cells.head(len(lines)).hstack([lines])

    def rows(self, count: int) -> list[Row]:
        """The first records, cell by cell."""
        head = CsvRecords(self.frame.head(count), self.separator)
        if (wide := head.trimmed().widths() > MAX_COLUMNS).any():
            line = head.frame["line"].filter(wide)[0]
            raise FileError(f"the line has over {MAX_COLUMNS:,} columns; split the file", line)
        widths = head.widths().clip(upper_bound=MAX_COLUMNS).to_list()
        rows = head.split(max(widths, default=1)).iter_rows()
        return [(row[-1], list(row[:width])) for row, width in zip(rows, widths, strict=True)]


def _first_row(lines: Sequence[str], separator: str) -> tuple[list[str], int]:
    """The first row and the lines it takes. A stray quote never swallows the rows below it."""
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        row = next(reader)
        if sum(line.count(separator) >= len(row) - 1 for line in lines[: reader.line_num]) < 2:
            return row, reader.line_num
    with suppress(csv.Error):
        if lines[0].count('"') % 2 == 0:
            return next(csv.reader(lines[:1], delimiter=separator, skipinitialspace=True)), 1
    return lines[0].split(separator), 1
