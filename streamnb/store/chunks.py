"""Readings to bytes and back. A *chunk* of them is one row of their table, in one of two forms.

A commit writes them *loose*, as they lie in memory, which costs the least time. Later they are
*packed*: like bytes are put side by side, and compressed. Both keep every bit.
"""

import json
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.store.packing import compress, decompress, seal, unseal
from streamnb.store.records import ABSENT, CELL, HEAD, Column, Records

_LOOSE_HEAD_BYTES = 44
"""The fields before `seq`. The others are the same for all loose readings, or go by their place."""
_NARROW_CELL = np.dtype([*CELL.descr[:3], ("why", "<u2")])
"""As format 1 wrote them."""
_STEADY = ("time", "believed", "clock", "received", "seq")
"""These move by steps that repeat, so it is the steps that are packed."""
_VALUE_BYTES = CELL["value"].itemsize
_RAW_CELL = np.dtype((np.void, CELL.itemsize))

Blobs = tuple[bytes, bytes, bytes | None]
"""The heads, the cells, and any texts and counts."""


class Chunk(NamedTuple):
    """All that the table's index knows of one."""

    id: int
    seq: int
    span: int
    """How many numbers it covers. The last of them is always stored."""
    first: int
    last: int
    """All its times lie between these two."""
    layout: int
    size: int
    """In bytes, once it is packed; until then 0."""
    thinned: int
    age: int | None
    """The station's, when its last reading came. An older format's has none until it is packed."""

    @property
    def end(self) -> int:
        return self.seq + self.span


def loose(records: Records) -> Blobs:
    head = _bytes_of(records.head)[:, :_LOOSE_HEAD_BYTES]
    extras = _extras(records)
    return seal(head.tobytes()), seal(records.body.tobytes()), extras and seal(extras)


def packed(records: Records) -> Blobs:
    head = records.head.copy()
    for field in _STEADY:
        head[field] = np.diff(head[field], prepend=0)
    body = records.body.T
    present = body["why"] != 0
    for field in ("value", "expected", "sigma", "change"):
        present |= ~np.isnan(body[field])
    cells = _bytes_of(body.view(_RAW_CELL)[present])
    # A sensor's values repeat whole. Of the other numbers, only the leading bytes do.
    parts = present, cells[:, :_VALUE_BYTES], cells[:, _VALUE_BYTES:].T
    extras = _extras(records)
    return (
        compress(_bytes_of(head).T.tobytes()),
        compress(b"".join(part.tobytes() for part in parts)),
        extras and compress(extras),
    )


def decode_head(chunk: Chunk, blob: bytes) -> NDArray[Any]:
    if chunk.size:
        planes = np.frombuffer(decompress(blob), np.uint8).reshape(HEAD.itemsize, -1)
        head = np.frombuffer(bytearray(planes.T.tobytes()), HEAD)
        for field in _STEADY:
            head[field] = head[field].cumsum()
        return head
    head = np.zeros(chunk.span, HEAD)
    stored = np.frombuffer(unseal(blob), np.uint8).reshape(chunk.span, -1)
    _bytes_of(head)[:, :_LOOSE_HEAD_BYTES] = stored
    head["seq"] = np.arange(chunk.seq, chunk.end)
    return head


def decode(chunk: Chunk, blobs: Blobs, stored: list[Column], wanted: list[Column]) -> Records:
    """Its readings, which have the `stored` columns, with the `wanted` ones."""
    head, places = decode_head(chunk, blobs[0]), None
    if stored != wanted:
        known = {column: place for place, column in enumerate(stored)}
        places = np.array([known.get(column, -1) for column in wanted])
    cells = _packed_cells if chunk.size else _loose_cells
    body, extras = cells(blobs[1], len(head), len(stored), places), np.full(len(head), None)
    if text := blobs[2]:
        extras[:] = json.loads(decompress(text) if chunk.size else bytes(unseal(text)))
    if places is not None:
        body[:, places < 0] = ABSENT
        names = [stored[place][0] for place in places.tolist() if place >= 0]
        for row in extras.nonzero()[0]:
            extras[row] = {name: extras[row][name] for name in names if name in extras[row]} or None
    return Records(head, body, extras)


def _loose_cells(blob: bytes, rows: int, sensors: int, places: NDArray[Any] | None) -> NDArray[Any]:
    data = bytearray(unseal(blob))
    if len(data) == rows * sensors * CELL.itemsize:
        cells = np.frombuffer(data, CELL)
    else:
        cells = np.full(rows * sensors, ABSENT)
        cells[list(_NARROW_CELL.names or ())] = np.frombuffer(data, _NARROW_CELL)
    table = cells.reshape(rows, sensors)
    return table if places is None else table.take(places, axis=1)


def _packed_cells(
    blob: bytes, rows: int, sensors: int, places: NDArray[Any] | None
) -> NDArray[Any]:
    data = np.frombuffer(decompress(blob), np.uint8)
    present = data[: sensors * rows].view(bool).reshape(sensors, rows)
    count = (len(data) - present.size) // CELL.itemsize
    front, back = np.split(data[present.size :], [count * _VALUE_BYTES])
    values, planes = front.view("<f8"), back.reshape(CELL.itemsize - _VALUE_BYTES, count)
    if places is not None:
        counts = np.count_nonzero(present, axis=1)
        starts, present = (counts.cumsum() - counts)[places], present[places]
        chosen = (starts[:, None] + present.cumsum(axis=1) - 1)[present]
        values, planes = values[chosen], planes.take(chosen, axis=1)
    cells = np.empty(len(values), CELL)
    cells["value"], _bytes_of(cells)[:, _VALUE_BYTES:] = values, planes.T
    table = np.full(present.shape[::-1], ABSENT.view(_RAW_CELL))
    table.T[present] = cells.view(_RAW_CELL)
    return table.view(CELL)


def _bytes_of(items: NDArray[Any]) -> NDArray[np.uint8]:
    """(items, the bytes of each), in the same memory."""
    return items.view(np.uint8).reshape(len(items), items.itemsize)


def _extras(records: Records) -> bytes | None:
    return json.dumps(records.extras.tolist()).encode() if records.extras.any() else None
