"""Copies of a station as it was before some reading, and the room that they may take.

A restart carries on from the newest. Learning again starts from the last that is not *stale*, which
is one from before the change. The *base* is where the stored readings begin: it holds what erased
readings taught, and so is the only one that could not be worked out again.
"""

from itertools import pairwise
from typing import NamedTuple

from streamnb.readings.block import State
from streamnb.store.database import Store
from streamnb.store.packing import DamagedError, compress, decompress, pack, unpack
from streamnb.store.steps import Steps, in_background

_PART_BYTES = 1_000_000
"""A large one is written in parts, so that no commit takes long."""
_LEAST_SHARE, _MOST_SHARE, _FILL = 0.1, 0.5, 0.9
"""Copies may fill the store to `_FILL` of its cap, but have between those two shares of it."""
_GAP_OF_DISTANCE = 1 / 8
"""Checkpoints lie at least this share of their distance from the newest reading apart. So their
number grows only as a logarithm, and starting from one costs about this much more than is needed.
"""
_GAP_OF_SIZE = 4
"""And the readings between two take at least this many times the bytes of one."""


class Checkpoint(NamedTuple):
    id: int
    seq: int
    base: bool
    stale: bool
    size: int
    """In bytes, less the model."""
    model_size: int | None
    """None if it has no model: there was no room, or a release has another kind."""

    @property
    def bytes(self) -> int:
        return self.size + (self.model_size or 0)


class Spacing(NamedTuple):
    readings_a_byte: float

    def allows(self, before: int, seq: int, newest: int, size: int) -> bool:
        """Whether a checkpoint at `seq` is worth its size, beside those before and after it."""
        least = max((newest - seq) * _GAP_OF_DISTANCE, _GAP_OF_SIZE * size * self.readings_a_byte)
        return seq - before >= least


class Encoded(NamedTuple):
    rest: list[bytes]
    model: list[bytes] | None

    @classmethod
    def of(cls, saved: State, with_model: bool) -> Encoded:
        """`saved["station"]` is a station's state, or None for one that has seen nothing."""
        station = saved["station"]
        rest = _in_parts(saved | {"station": station and station | {"model": None}})
        return cls(rest, _in_parts({"model": station and station["model"]}) if with_model else None)


def _in_parts(state: State) -> list[bytes]:
    data = pack(state)
    return [compress(data[at : at + _PART_BYTES]) for at in range(0, len(data), _PART_BYTES)]


class Checkpoints:
    """Of one station. One that is still being written has no size, and counts for nothing."""

    def __init__(self, store: Store, station: int) -> None:
        self._store, self._db, self._station = store, store.db, station
        self._writing: set[int] = set()

    def all(self) -> list[Checkpoint]:
        """The base first, and the newest last."""
        query = (
            "SELECT id, seq, base, stale, size, model_size FROM checkpoints "
            "WHERE station = ? AND size NOT NULL ORDER BY seq, base DESC, stale DESC, id"
        )
        found = list(map(Checkpoint._make, self._db.execute(query, [self._station])))
        if not found:
            raise DamagedError("a station has no checkpoint")
        return found

    def before(self, seq: int, with_model: bool) -> Checkpoint:
        """The last from which the readings, as they now stand, lead to `seq`."""
        base, *others = self.all()
        valid = (x for x in reversed(others) if x.seq <= seq and not x.stale)
        return next((x for x in valid if x.model_size or not with_model), base)

    def load(self, checkpoint: Checkpoint, with_model: bool) -> State:
        saved = self._load(checkpoint.id, of_model=False)
        if with_model and checkpoint.model_size and saved["station"]:
            saved["station"] |= self._load(checkpoint.id, of_model=True)
        return saved

    def _load(self, id_: int, of_model: bool) -> State:
        query = (
            "SELECT data FROM checkpoint_parts WHERE checkpoint = ? AND of_model = ? ORDER BY rowid"
        )
        parts = self._db.execute(query, (id_, of_model))
        return unpack(b"".join(decompress(data) for (data,) in parts))

    def hold_erased(self) -> bool:
        """Whether the base has learned from readings, which are now erased."""
        return bool(self.load(self.all()[0], with_model=False)["confusion"].any())

    def invalidate_after(self, seq: int) -> None:
        query = "UPDATE checkpoints SET stale = TRUE WHERE station = ? AND seq > ? AND NOT base"
        self._db.execute(query, (self._station, seq))

    def add(self, seq: int, encoded: Encoded, base: bool = False, stale: bool = False) -> None:
        """All at once."""
        for _ in self._write(self._begin(seq, base, stale), encoded):
            pass

    def save(
        self,
        seq: int,
        saved: State,
        cap: int,
        model: bool = True,
        stale: bool = False,
        base: bool = False,
    ) -> Steps[bool]:
        """Gives whether it has the model. A new base ends all the checkpoints before it."""
        self._writing.add(id_ := self._begin(seq, base, stale))
        try:
            encoded = yield from in_background(Encoded.of, saved, model)
            if encoded.model and not base:
                size = sum(map(len, encoded.rest + encoded.model))
                if not (yield from make_room(self._store, cap, size, self._station)):
                    encoded = encoded._replace(model=None)
            yield from self._write(id_, encoded)
        finally:
            self._writing.discard(id_)
        for each in self.all() if base else ():
            if each.seq < seq:
                # It is deleted like one that was never finished.
                self._db.execute("UPDATE checkpoints SET size = NULL WHERE id = ?", [each.id])
        return encoded.model is not None

    def _begin(self, seq: int, base: bool, stale: bool) -> int:
        query = "INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, NULL, NULL)"
        return self._db.execute(query, (self._station, seq, base, stale)).lastrowid or 0

    def _write(self, id_: int, encoded: Encoded) -> Steps[None]:
        for of_model, parts in enumerate(encoded):
            for part in parts or ():
                yield None
                row = id_, of_model, part
                self._db.execute("INSERT INTO checkpoint_parts VALUES (?, ?, ?)", row)
        sizes = (parts and sum(map(len, parts)) for parts in encoded)
        query = "UPDATE checkpoints SET size = ?, model_size = ? WHERE id = ?"
        self._db.execute(query, (*sizes, id_))

    def spacing(self) -> Spacing:
        query = "SELECT sum(count) * 1.0 / sum(size) FROM readings WHERE station = ? AND size"
        return Spacing(self._store.value(query, self._station) or 1.0)

    def prune(self) -> Steps[None]:
        """Delete those that are unfinished, stale or too close together."""
        while (spare := self._spare()) is not None:
            _delete(self._store, spare)
            yield None

    def _spare(self) -> int | None:
        query = "SELECT id FROM checkpoints WHERE station = ? AND size IS NULL"
        for (id_,) in self._db.execute(query, [self._station]).fetchall():
            if id_ not in self._writing:
                return int(id_)
        found, spacing = self.all(), self.spacing()
        for before, each in pairwise(found[:-1]):
            if each.stale or not spacing.allows(before.seq, each.seq, found[-1].seq, each.bytes):
                return each.id
        return None


def copies_bytes(store: Store) -> int:
    return int(store.value("SELECT total(length(data)) FROM checkpoint_parts"))


def make_room(store: Store, cap: int, size: int = 0, station: int | None = None) -> Steps[bool]:
    """Drop copies until they keep to their share, with `size` bytes more. False if they cannot.

    Older checkpoints go first. Then the models of the newest do: `station`'s own, and any that
    is larger than `size`.
    """
    if size > _MOST_SHARE * cap:
        return False
    while (used := store.used_bytes()) + size > _MOST_SHARE * cap:
        copies = copies_bytes(store)
        share = min(max(_FILL * cap - (used - copies), _LEAST_SHARE * cap), _MOST_SHARE * cap)
        if copies + size <= share:
            break
        if (spare := store.value(_LARGEST_OLDER)) is not None:
            _delete(store, spare)
        elif (spare := store.value(_LARGEST_MODEL, station, size)) is not None:
            drop_models(store, f"id = {spare}")
        else:
            return False
        yield None
    return True


_LARGEST_OLDER = """
SELECT id FROM checkpoints AS ours WHERE size NOT NULL AND NOT base AND seq < (
    SELECT max(seq) FROM checkpoints WHERE station = ours.station AND size NOT NULL)
ORDER BY stale DESC, size + coalesce(model_size, 0) DESC LIMIT 1"""
_LARGEST_MODEL = """
SELECT id FROM checkpoints WHERE model_size AND NOT base AND (station = ?1 OR model_size > ?2)
ORDER BY station = ?1 DESC, model_size DESC LIMIT 1"""


def drop_models(store: Store, where: str) -> None:
    chosen = f"SELECT id FROM checkpoints WHERE {where}"
    store.db.execute(f"DELETE FROM checkpoint_parts WHERE of_model AND checkpoint IN ({chosen})")
    store.db.execute(f"UPDATE checkpoints SET model_size = NULL WHERE {where}")


def _delete(store: Store, id_: int) -> None:
    store.db.execute("DELETE FROM checkpoint_parts WHERE checkpoint = ?", [id_])
    store.db.execute("DELETE FROM checkpoints WHERE id = ?", [id_])
