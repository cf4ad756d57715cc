"""State to bytes and back: JSON for the structure, raw bytes for the arrays. Never code."""

import json
import zlib
from compression import zstd
from typing import Any

import numpy as np

from streamnb.readings.block import State

_LEVEL = 1
"""Zstandard's quickest. Level 3 saves a twentieth more, and takes twice as long."""
# A lone surrogate, which no name or token read from UTF-8 can equal.
_ARRAY = "\ud800"
_STEPS, _LONG = "steps", 100
"""A long array of whole numbers is of times, whose steps compress far better than they do."""


class DamagedError(Exception):
    """Stored bytes do not match their checksum."""


def pack(state: State) -> bytes:
    arrays = bytearray()

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        place, dtype = len(arrays), value.dtype.str
        if dtype == "<i8" and value.size >= _LONG:
            value, dtype = np.diff(value.ravel(), prepend=0).reshape(value.shape), _STEPS
        arrays.extend(value.tobytes())
        return {_ARRAY: [dtype, value.shape, value.size, place]}

    text = json.dumps(state, default=set_aside, separators=(",", ":"))
    return seal(text.encode(), b"\n", arrays)


def unpack(blob: bytes) -> State:
    data, cut = unseal(blob), blob.index(b"\n")
    text, arrays = blob[:cut], data[cut + 1 :]

    def take_up(mapping: dict[str, Any]) -> Any:
        if _ARRAY not in mapping:
            return mapping
        dtype, shape, size, place = mapping[_ARRAY]
        if dtype == _STEPS:
            return np.frombuffer(arrays, "<i8", size, place).cumsum().reshape(shape)
        return np.frombuffer(arrays, dtype, size, place).reshape(shape).copy()

    state: State = json.loads(text, object_hook=take_up)
    return state


def compress(data: bytes) -> bytes:
    return seal(zstd.compress(data, _LEVEL))


def decompress(blob: bytes) -> bytes:
    return zstd.decompress(unseal(blob))


def seal(*parts: bytes | bytearray) -> bytes:
    """The parts joined, with a checksum: SQLite checks its structure, not its contents."""
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"".join((*parts, checksum.to_bytes(4)))


def unseal(blob: bytes) -> memoryview:
    data = memoryview(blob)[:-4]
    if zlib.crc32(data).to_bytes(4) != blob[-4:]:
        raise DamagedError("a checksum does not match")
    return data
