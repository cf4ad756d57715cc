"""History files in, one station's readings out."""

from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from math import nan
from pathlib import Path

import numpy as np
import polars as pl

from streamnb.config import SensorConfig, StationConfig
from streamnb.errors import StreamnbError
from streamnb.history.join import Joined, Part
from streamnb.history.naming import Column, key, match_sensors, two_columns
from streamnb.history.numbers import Numbers, is_number
from streamnb.history.options import FileError, Notes, Options, listed, reading
from streamnb.history.records import check_size
from streamnb.history.table import Series, Table
from streamnb.readings.block import UNLABELLED, Block, Codes, Floats
from streamnb.readings.values import Extra, parse_label, parse_value

BLOCK_CELLS = 32_768
"""A block of this size stays in the processor's cache while the station works on it."""


class Reader:
    """Reads every file at once, so that a refusal comes before any reading is used.

    Iterating gives blocks, oldest first and never empty. `notes` says what was left out.
    `all_normal` says that the caller will take readings without a label as normal.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        station: StationConfig,
        zone: tzinfo,
        options: Options,
        all_normal: bool = False,
    ) -> None:
        self.notes = Notes()
        self.done = 0.0
        """The share of the readings given so far."""
        self._station, self._all_normal = station, all_normal
        self._found: dict[str, Column] = {}
        parts: list[Part] = []
        texts = [name for name, sensor in station.sensors.items() if sensor.kind == "text"]
        for path in sorted(set(paths)):
            with reading(path):
                parts += self._parts(Table(path, options, zone, self.notes, texts))
                check_size(sum(len(part.time) * len(part.values) for part in parts))
        measured = [name for name in station.names if name not in station.formulas]
        if absent := [name for name in measured if name not in self._found]:
            self.notes.say(f"sensors found in no column: {listed(absent)}")
        if not any(np.isfinite(values).any() for part in parts for values in part.values.values()):
            raise StreamnbError("\n".join(["no row has a usable value", *self.notes.report()]))
        self.readings = Joined(parts, station).sifted(self.notes)

    @property
    def span(self) -> int:
        """From the first reading to the last, less the odd one with a wrong clock."""
        first, last = np.quantile(self.readings.time, [0.001, 0.999], method="nearest").tolist()
        return int(last - first)

    def __iter__(self) -> Iterator[Block]:
        rows, size = len(self.readings.time), max(BLOCK_CELLS // len(self._station.names), 1)
        for start in range(0, rows, size):
            self.done = min((start + size) / rows, 1)
            yield self.readings.take(slice(start, start + size))

    def _match(self, table: Table) -> tuple[dict[str, Column], Column | None]:
        """Each sensor's column, and that of the labels."""
        sensors = match_sensors(table.columns, self._station)

        def names(columns: Sequence[Column]) -> str:
            return listed([c.full_name if len(table.series) > 1 else c.name for c in columns])

        if not sensors:
            raise FileError(
                f"no column is named as a sensor. The columns are {names(table.columns)}; the "
                f"sensors are {listed(self._station.names)}. `streamnb init` drafts a config from "
                "a file; if the names look garbled, add --encoding"
            )
        for name, column in sensors.items():
            earlier = self._found.setdefault(name, column)
            if earlier.series and column.series and key(earlier.series) != key(column.series):
                raise two_columns(name, earlier, column)
        taken = set(sensors.values())
        free = [column for column in table.columns if column not in taken]
        label = table.label(free)
        if label and label.name.casefold() != "label":
            self.notes.say(f"labels come from the column {label.header!r}", table.path)
        if ignored := [c for c in free if not label or c.position != label.position]:
            remark = f"columns ignored, as no sensor has the name: {names(ignored)}"
            self.notes.say(remark, table.path)
        return sensors, label

    def _parts(self, table: Table) -> Iterator[Part]:
        sensors, label = self._match(table)
        settings = self._station.sensors
        numbers = table.numbers([c for n, c in sensors.items() if settings[n].kind == "gauge"])
        for series in table.series:
            cells = _Cells(table.path, series, numbers, self.notes)
            values, extras = {}, {}
            for name, column in sensors.items():
                if column in series.cells and settings[name].kind == "gauge":
                    values[name] = cells.gauge(column)
                elif column in series.cells:
                    values[name], extras[name] = cells.other_kind(column, settings[name])
            if values and len(series.time):
                labels = cells.labels(label, self._all_normal)
                yield Part(table.path, series.lines, series.time, labels, values, extras)


class _Cells:
    """Reads one series' columns. A bad cell is counted, and costs that value only."""

    def __init__(self, path: Path, series: Series, numbers: Numbers, notes: Notes) -> None:
        self._path, self._numbers, self._notes = path, numbers, notes
        self._lines, self._cells = series.lines, series.cells

    def gauge(self, column: Column) -> Floats:
        values, causes = self._numbers.read(self._cells[column])
        self._count(column, causes)
        return values.to_numpy()

    def other_kind(self, column: Column, sensor: SensorConfig) -> tuple[Floats, dict[int, Extra]]:
        cells = self._cells[column]
        numeric = pl.Series([c for c in cells.unique() if is_number(c)], dtype=pl.String)
        numbers = {}
        if sensor.kind != "text" and len(numeric):
            numbers = dict(zip(numeric, self._numbers.read(numeric)[0], strict=True))

        def parse(cell: str) -> tuple[float, Extra]:
            number = numbers.get(cell)
            return parse_value(cell if number is None else number, sensor.kind, sensor.missing)

        absent: tuple[float, Extra] = nan, None
        known = self._each(column, parse, absent)
        values = {cell: value for cell, (value, _) in known.items()}
        extras = {
            row: known[cell][1] for row, cell in enumerate(cells) if known[cell][1] is not None
        }
        return cells.replace_strict(values, return_dtype=pl.Float64).to_numpy(), extras

    def labels(self, label: Column | None, all_normal: bool) -> Codes:
        """A label that cannot be read is left out, unless that would make it `normal`."""
        if not label:
            return np.full(len(self._lines), UNLABELLED, np.int8)
        (column,) = (one for one in self._cells if one.position == label.position)
        cells = self._cells[column]
        for cell in cells.unique(maintain_order=True) if all_normal else ():
            try:
                parse_label(cell)
            except ValueError as error:
                cause = f"{error}, as --label normal would learn this reading as normal"
                raise FileError(cause, self._lines.filter(cells == cell)[0]) from None
        known = self._each(column, parse_label, UNLABELLED)
        return cells.replace_strict(known, return_dtype=pl.Int8).to_numpy()

    def _each[T](self, column: Column, parse: Callable[[str], T], lost: T) -> dict[str, T]:
        """Each distinct cell's meaning, which for a bad one is `lost`."""
        known, causes = {}, {}
        for cell in self._cells[column].unique(maintain_order=True):
            try:
                known[cell] = parse(cell)
            except ValueError as error:
                known[cell], causes[cell] = lost, str(error)
        self._count(column, causes)
        return known

    def _count(self, column: Column, causes: dict[str, str]) -> None:
        if causes:
            lines = self._lines.filter(self._cells[column].is_in(list(causes)))
            what = f"cell{{s}} of {column.name!r} left out"
            self._notes.count(self._path, what, lines, next(iter(causes.values())))
