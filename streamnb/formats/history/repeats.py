"""Keep the first value for each time and sensor, as the live service does."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from streamnb.monitor.block import Block, Mask, Times


class Repeats:
    """Remembers, in a temporary database, which sensors have had a value at which time.

    Times newer than all before are stored a block at a time, so files in order cost little.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._columns = {name: column for column, name in enumerate(names)}
        self._width = len(names) // 8 + 1
        self._newest = -(2**63)
        self._db = sqlite3.connect("")
        self._db.executescript("""
            CREATE TABLE runs (last INTEGER PRIMARY KEY, times BLOB, bits BLOB);
            CREATE TABLE late (time INTEGER PRIMARY KEY, bits BLOB);
        """)

    def close(self) -> None:
        self._db.close()

    def drop(self, block: Block) -> tuple[Block, Mask, Mask]:
        """The block without repeats, the rows dropped, and the rows that lost only some values."""
        # The last bit stands for the time itself, so that a row with no values can repeat too.
        present = np.column_stack([~np.isnan(block.values), np.ones(len(block.time), bool)])
        bits = np.packbits(present, axis=1)
        if block.time[0] > self._newest and (np.diff(block.time) > 0).all():
            self._store(block.time, bits)
            nothing = np.zeros(len(bits), bool)
            return block, nothing, nothing
        times, slot, counts = np.unique(block.time, return_inverse=True, return_counts=True)
        old = int(np.searchsorted(times, self._newest, "right"))
        seen = np.zeros((len(times), self._width), np.uint8)
        self._recall(times[:old], seen)
        before = np.empty_like(bits)
        order, starts = np.argsort(slot, kind="stable"), np.cumsum(counts) - counts
        for turn in range(counts.max()):  # The first row of each time, then the second, ...
            slots = np.flatnonzero(counts > turn)
            rows = order[starts[slots] + turn]
            before[rows] = seen[slots]
            seen[slots] |= bits[rows]
        changed = np.unique(slot[(bits & ~before).any(axis=1) & (slot < old)])
        late = zip(times[changed].tolist(), map(bytes, seen[changed]), strict=True)
        self._db.executemany("REPLACE INTO late VALUES (?, ?)", late)
        self._store(times[old:], seen[old:])
        repeated = np.unpackbits(bits & before, axis=1, count=present.shape[1]).astype(bool)
        dropped = (repeated == present).all(axis=1)
        thinned = repeated[:, :-1].any(axis=1) & ~dropped
        block.values[repeated[:, :-1]] = np.nan
        for row in np.flatnonzero(thinned):
            extras = (block.extras[row] or {}).items()
            kept = {name: one for name, one in extras if not repeated[row, self._columns[name]]}
            block.extras[row] = kept or None
        return block.take(~dropped), dropped, thinned

    def _store(self, times: Times, bits: np.ndarray) -> None:
        if len(times):
            self._newest = int(times[-1])
            run = self._newest, times.tobytes(), bits.tobytes()
            self._db.execute("INSERT INTO runs VALUES (?, ?, ?)", run)

    def _recall(self, times: Times, seen: np.ndarray) -> None:
        """Fill the first rows of `seen` for these ascending times."""
        start = 0
        while start < len(times):
            query = "SELECT * FROM runs WHERE last >= ? ORDER BY last LIMIT 1"
            last, packed, bits = self._db.execute(query, [int(times[start])]).fetchone()
            known, end = np.frombuffer(packed, np.int64), int(np.searchsorted(times, last, "right"))
            at = np.searchsorted(known, times[start:end])
            found = np.frombuffer(bits, np.uint8).reshape(-1, self._width)[at]
            seen[start:end] = found * (known[at] == times[start:end])[:, None]
            start = end
        for start in range(0, len(times), 900):
            some = times[start : start + 900].tolist()
            query = f"SELECT * FROM late WHERE time IN ({','.join('?' * len(some))}) ORDER BY time"
            if rows := self._db.execute(query, some).fetchall():
                at = np.searchsorted(times, [time for time, _ in rows])
                packed = b"".join(bits for _, bits in rows)
                seen[at] = np.frombuffer(packed, np.uint8).reshape(-1, self._width)
