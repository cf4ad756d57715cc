"""State to bytes and back: JSON for the structure, raw bytes for the arrays. Never code."""

import json
import zlib
from typing import Any

import numpy as np

from streamnb.readings.block import State

# A lone surrogate, which no name or token read from UTF-8 can equal.
_ARRAY = "\ud800"


class DamagedError(Exception):
    """Stored bytes do not match their checksum."""


def pack(state: State) -> bytes:
    arrays = bytearray()

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        place = len(arrays)
        arrays.extend(value.tobytes())
        return {_ARRAY: [value.dtype.str, value.shape, value.size, place]}

    text = json.dumps(state, default=set_aside, separators=(",", ":"))
    return seal(text.encode(), b"\n", arrays)


def unpack(blob: bytes) -> State:
    data, cut = unseal(blob), blob.index(b"\n")
    text, arrays = blob[:cut], data[cut + 1 :]

    def take_up(mapping: dict[str, Any]) -> Any:
        if _ARRAY not in mapping:
            return mapping
        dtype, shape, size, place = mapping[_ARRAY]
        return np.frombuffer(arrays, dtype, size, place).reshape(shape).copy()

    state: State = json.loads(text, object_hook=take_up)
    return state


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
