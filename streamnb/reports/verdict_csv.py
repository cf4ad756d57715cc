"""Verdicts as CSV, one row for each reading."""

import json
from functools import lru_cache
from typing import TextIO

import numpy as np
lazy import polars as pl  # Only the commands that write CSV pay for it.

from streamnb.config import StationConfig
from streamnb.readings.block import LABEL_NAMES, STATUS_NAMES, Block, Floats, Why
from streamnb.readings.times import format_times
from streamnb.station import CAUSES, Verdicts, rounded

_COLUMNS = ("time", "status", "p_alert", "alarm", "label", "late", "reasons")
_FINDINGS = np.uint32(sum(CAUSES) - Why.JUDGED)
_STATUSES = np.array(STATUS_NAMES, object)
_LABELS = np.array(LABEL_NAMES, object)
_NEEDS_QUOTES = frozenset('"\r\n,;\t')
"""More than a CSV library quotes: by its locale, a spreadsheet also splits at `;` or a tab."""


def as_text(cell: str) -> str:
    """`cell`, with an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _field(text: str) -> str:
    text = as_text(text)
    return text if _NEEDS_QUOTES.isdisjoint(text) else '"' + text.replace('"', '""') + '"'


def _header(names: tuple[str, ...], last: str | None) -> list[str]:
    """A sensor's columns never repeat another column's name: they gain `_` until they differ."""
    header, taken = list(_COLUMNS), {*_COLUMNS, *names}
    for name in names:
        for column in (name, f"{name}_expected", f"{name}_sigmas"):
            while column in taken and (column != name or name in _COLUMNS):
                column += "_"
            taken.add(column)
            header.append(column)
    while last in taken:
        last = f"{last}_"
    return [*header, last] if last else header


class VerdictWriter:
    """Writes the header at once, then blocks of verdicts. Open `stream` with `newline=""`."""

    def __init__(
        self, stream: TextIO, config: StationConfig, last_column: str | None = None
    ) -> None:
        self._stream = stream
        self._names = config.names
        self._reasons = lru_cache(1024)(self._describe)
        stream.write(",".join(map(_field, _header(config.names, last_column))) + "\n")

    def write(
        self, verdicts: Verdicts, values: Floats | None = None, last_column: list[str] | None = None
    ) -> None:
        """`values` are shown in place of those that were judged, if they have changed since."""
        block = verdicts.block
        if not len(block.time):
            return
        findings = verdicts.why & _FINDINGS
        reasons = [""] * len(findings)
        for row in np.flatnonzero(findings.any(axis=1)).tolist():
            reasons[row] = self._reasons(findings[row].tobytes())
        columns = [
            pl.Series(format_times(block.time)),
            pl.Series(_STATUSES[verdicts.status].tolist()),
            pl.Series(verdicts.p_alert, nan_to_null=True),
            pl.Series(verdicts.alarm),
            pl.Series(_LABELS[block.label].tolist()),
            pl.Series(verdicts.late),
            pl.Series(reasons),
        ]
        numbers = np.stack(
            [
                block.values if values is None else values,
                *rounded(verdicts.expected, verdicts.sigmas),
            ]
        )
        numbers[np.isinf(numbers)] = np.nan
        texts = _texts(block)
        for at, name in enumerate(self._names):
            value, expected, sigmas = (pl.Series(x, nan_to_null=True) for x in numbers[:, :, at])
            if name in texts:
                value = value.cast(pl.String).scatter(list(texts[name]), list(texts[name].values()))
            columns += value, expected, sigmas
        if last_column:
            columns.append(pl.Series(last_column))
        table = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
        self._stream.write(table.write_csv(include_header=False, quote_style="never"))

    def _describe(self, findings: bytes) -> str:
        """Like `deviation: piezometer_1, piezometer_2; stuck: temperature`."""
        why = np.frombuffer(findings, np.uint32)
        found = int(np.bitwise_or.reduce(why))
        parts = (
            f"{cause}: " + ", ".join(self._names[at] for at in (why & bit).nonzero()[0].tolist())
            for bit, cause in CAUSES.items()
            if found & bit
        )
        return _field("; ".join(parts))


def _texts(block: Block) -> dict[str, dict[int, str]]:
    """The cells that show a text or counts in place of a number, by sensor and row."""
    texts: dict[str, dict[int, str]] = {}
    for row in block.extras.nonzero()[0].tolist():
        for name, extra in block.extras[row].items():
            text = extra if isinstance(extra, str) else json.dumps(extra, ensure_ascii=False)
            texts.setdefault(name, {})[row] = _field(text)
    return texts
