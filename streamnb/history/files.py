"""The ways in which a file may hold a table: text, JSON Lines, a workbook, or a logger's own."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

import polars as pl
from charset_normalizer import from_bytes
from pydantic_core import from_json
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from streamnb.errors import suggest
from streamnb.history.numbers import spell
from streamnb.history.options import FileError, Notes, Options
from streamnb.history.records import (
    MAX_CELL_LINES,
    MAX_COLUMNS,
    CsvRecords,
    Row,
    as_bytes,
    check_size,
)

MAX_BYTES = 4 * 10**9
MAX_LINE = 1_000_000
HEAD_LINES = 1050
_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_JSON = re.compile(r'(\[\s*)?\{|(.*\n){1,3}\{"')  # perhaps below a comment
# With more code pages to choose from, the detector takes a lone Latin-1 `°` for Chinese.
# Nearly any bytes fit the last, so it serves only where no other does.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_ENCODING_SAMPLE = 1 << 18
# Where columns are lined up with spaces: any gap, wide gaps only, or any but that inside a time.
_GAPS = (" +", ""), (" {2,}", ""), (" +", r"(\d) +(\d\d?:\d\d)")
_WORD_OF_THE_CELL_BEFORE = r"(?i) ([(\[°%]|[ap]m\b)"


class Sheet(NamedTuple):
    """One way to take a file: with one of the separators, or one of its worksheets."""

    head: CsvRecords
    whole: Callable[[], CsvRecords]
    separator: str = ""
    """Empty if the file marks each cell itself, so that no row is short or cut off."""
    name: str = ""
    unended: int = 0
    """The file's last line, if no line break follows it."""


def sheets(path: Path, options: Options, notes: Notes) -> Iterator[list[Sheet]]:
    """Groups of rival ways, the likeliest group first."""
    data = _unpack(path)
    if data.startswith(_WORKBOOKS):
        yield from _worksheets(data, options.sheet)
        return
    text = _decode(data, options.encoding)
    del data
    if not (start := text[:_ENCODING_SAMPLE].lstrip()):
        raise FileError("is empty")
    if start.startswith("<") and "<Body_xle" in start:
        yield [_marked(CsvRecords.of_rows(_solinst_xle(text)))]
        return
    if start.startswith("#ZRXP"):
        raise FileError("is in the ZRXP layout of WISKI, which is not read; export it as CSV")
    data = as_bytes(text)
    del text
    lines = _lines(data)
    unended = 0 if data.endswith(b"\n") else len(lines)
    if _JSON.match(start):
        yield [_marked(_json_lines(lines, partial(notes.count, path)))]
        return

    def delimited(mark: str, tabbed: pl.Expr | None = None) -> Sheet:
        def records(some: pl.DataFrame) -> CsvRecords:
            if tabbed is None:
                return CsvRecords.of_lines(some, mark, data)
            return CsvRecords.of_lines(some.with_columns(text=tabbed), mark)

        head = records(lines.head(HEAD_LINES + MAX_CELL_LINES))
        return Sheet(head, partial(records, lines), mark, unended=unended)

    if (diver := _diver_mon(start)) is not None:
        yield [delimited("\t", diver)._replace(separator=" ")]
    yield [delimited(mark) for mark in ",;\t|" if mark in start]
    yield [delimited("\t", _tabbed(*gap))._replace(separator=" ") for gap in _GAPS]


def _marked(records: CsvRecords, name: str = "") -> Sheet:
    return Sheet(records, lambda: records, name=name)


def _check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise FileError(f"is over {MAX_BYTES // 10**9} GB, unpacked; split the file")


def _unpack(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise FileError("is a folder or a pipe; name the files themselves")
    _check_bytes(path.stat().st_size)
    if not (data := path.read_bytes()).startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as stream:
            _check_bytes(stream.seek(MAX_BYTES + 1))  # which holds none of it in memory
        return gzip.decompress(data)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileError(f"the gzip file is damaged or cut off: {error}") from None


def _decode(data: bytes, encoding: str | None) -> str:
    if not encoding:
        head = data[:_ENCODING_SAMPLE]
        while len(data) > _ENCODING_SAMPLE and head[-1:] > b"\x7f":  # not inside a character
            head = head[:-4]
        fitting = (m.encoding for m in from_bytes(head, cp_isolation=_ENCODINGS, threshold=1000))
        if not (encoding := min(fitting, key=_ENCODINGS.index, default=None)):
            raise FileError("is not text in a known encoding; name it with --encoding")
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding, "replace").read()
    except UnicodeError as error:
        raise FileError(f"{error}; name another --encoding") from None
    return text.replace("\ufeff", "").replace("\0", "")


def _lines(data: bytes) -> pl.DataFrame:
    """`line` and `text`."""
    check_size(data.count(b"\n"))
    lines = pl.read_csv(
        data,
        has_header=False,
        separator="\0",
        quote_char=None,
        schema={"text": pl.String},
        empty_string_is_null=False,
        row_index_name="line",
        row_index_offset=1,
    )
    big = lines.filter(lines["text"].str.len_bytes() > MAX_LINE)
    for line in big.filter(big["text"].str.len_chars() > MAX_LINE)["line"]:
        raise FileError(f"the line is over {MAX_LINE:,} characters", line)
    return lines


def _tabbed(gap: str, inside_time: str = "") -> pl.Expr:
    """Each line with a tab for each gap. A no-break space holds a cell together meanwhile."""
    text = pl.col("text").str.replace_all("\t", "  ").str.strip_chars()
    text = text.str.replace_all(_WORD_OF_THE_CELL_BEFORE, "\xa0$1")
    if inside_time:
        text = text.str.replace_all(inside_time, "$1\xa0$2")
    return text.str.replace_all(gap, "\t").str.replace_all("\xa0", " ")


def _diver_mon(start: str) -> pl.Expr | None:
    """A Van Essen Diver's lines, with its channels as a header where it counts its readings."""
    settings, found, _ = start.partition("\n[Data]\n")
    names = []
    for channel in re.findall(r"^\[Channel \d+\]\n((?:[^[\n].*\n?)*)", settings, re.MULTILINE):
        name = re.search(r"Identification *= *(.*\S)", channel)
        unit = re.search(r"Range *= *[-\d.,]+ *([^\d\s.,].*?) *$", channel, re.MULTILINE)
        names.append((name[1] if name else "") + (f" ({unit[1]})" if unit else ""))
    if not (found and names):
        return None
    text = pl.col("text")
    below = (text == "[Data]").cum_max() & ~text.str.starts_with("END OF")
    header = pl.lit("\t".join(["Date", "Time", *names]))
    return (
        pl.when(text.shift() == "[Data]")
        .then(header)
        .when(below)
        .then(_tabbed(" +"))
        .otherwise(text)
    )


def _solinst_xle(text: str) -> Iterator[Row]:
    """Each `Log` counts as a line. Details that may state a zone go above the header."""
    if "<!DOCTYPE" in text:
        raise FileError("has a DOCTYPE, which no Solinst file has; export it as CSV")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise FileError(f"the XML is damaged or cut off: {error}") from None
    headers = {"Date": "Date", "Time": "Time", "ms": "ms"}
    for part in root:
        if channel := re.fullmatch(r"Ch(\d+)_data_header", part.tag):
            name, unit = (part.findtext(tag, "").strip() for tag in ("Identification", "Unit"))
            headers[f"ch{channel[1]}"] = f"{name} ({unit})" if unit else name
    for detail in root.iterfind("./*/*"):
        if "zone" in detail.tag.lower() and (detail.text or "").strip():
            yield 0, [f"Time zone: {detail.text}"]
    yield 0, list(headers.values())
    for number, log in enumerate(root.iter("Log"), 1):
        yield number, [log.findtext(tag, "") for tag in headers]


def _cell(value: object) -> str:
    """A typed value as the text that reads back as it."""
    if isinstance(value, str):
        return value.replace("\0", "")
    if isinstance(value, float):
        return spell(value)
    if isinstance(value, list | dict):
        return json.dumps(value)
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, CellError):
        return value.value
    if value == timedelta(days=1):
        return "24:00"
    return "" if value is None else str(value)


def _json_items(line: str) -> list[object]:
    """What one line holds. None stands for text that is not JSON."""
    if not (text := line.strip().removesuffix(",")):
        return []
    try:
        data = from_json(text)
    except ValueError:
        return [None]
    return data if isinstance(data, list) else [data]


def _json_lines(lines: pl.DataFrame, count: Callable[[str, pl.Series], None]) -> CsvRecords:
    """The keys become a header on line 0. Any line may bring a new one."""
    names: list[str] = []
    positions: dict[str, int] = {}
    junk = []

    def rows() -> Iterator[Row]:
        for line, text in lines.iter_rows():
            for item in _json_items(text):
                if not isinstance(item, dict):
                    junk.append(line)
                    continue
                cells = {}
                for name, value in item.items():
                    position = positions.setdefault(name.strip().casefold(), len(names))
                    if position == len(names):
                        names.append(_cell(name))
                    cells[position] = _cell(value)
                if len(names) > MAX_COLUMNS:
                    raise FileError(f"there are over {MAX_COLUMNS:,} keys", line)
                check_size(line * len(names))
                yield line, [cells.get(position, "") for position in range(len(names))]

    body = CsvRecords.of_rows(rows())
    if not names:
        raise FileError("no line is a JSON object; write one reading on each line")
    count("row{s} skipped as not one JSON object", pl.Series(junk))
    return body._replace(frame=pl.concat([CsvRecords.of_rows([(0, names)]).frame, body.frame]))


def _worksheets(data: bytes, wanted: str | None) -> Iterator[list[Sheet]]:
    try:
        if data.startswith(b"PK"):
            _check_bytes(sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist()))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [one.name for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
        chosen = [name for name in names if not wanted or name.casefold() == wanted.casefold()]
        if wanted and not chosen:
            raise FileError(f"there is no sheet {wanted!r}; {suggest(wanted, names)}")
        for name in chosen:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
            records = CsvRecords.of_rows(enumerate((list(map(_cell, row)) for row in rows), 1))
            yield [_marked(records, name if len(names) > 1 else "")]
    except (CalamineError, BadZipFile, NotImplementedError, UnicodeError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise FileError(f"cannot be read as an xlsx, xls or ods workbook: {cause}") from None
