"""What a model has learned: a table of statistics by class and feature."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from streamnb.bayes.inputs import Names
from streamnb.bayes.labels import in_order, plain
from streamnb.bayes.moments import Floats


class Tally:
    """Grows as classes and features appear. Zeros mean that nothing was seen."""

    def __init__(self, statistics: int, names: Names | None = None) -> None:
        self.labels: dict[Any, int] = {}
        """The row of each class, in sorted order."""
        self.counts: list[float] = []
        """The weight of each class."""
        self.closed = False
        """Whether the classes were declared, so that any other label is a mistake."""
        self.names: Names = names or {}
        self._keep(np.zeros((statistics, 0, len(self.names))))

    def _keep(self, store: Floats) -> None:
        self._store = store
        self.table = store[:, :, : len(self.names)]
        """A view of shape (statistics, classes, features)."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_store"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._keep(np.array(self.table))  # Writable, and one with its store again.

    def add_classes(self, labels: Collection[Any]) -> list[int]:
        """Make room for any new labels, and return the row of each."""
        if any(label not in self.labels for label in labels):
            old, counts, store = self.labels, self.counts, self._store
            self.labels = {label: row for row, label in enumerate(in_order({*old, *labels}))}
            self.counts = [counts[old[label]] if label in old else 0.0 for label in self.labels]
            self._keep(np.zeros((len(store), len(self.labels), store.shape[2])))
            if old:
                self._store[:, [self.labels[label] for label in old]] = store
        return [self.labels[label] for label in labels]

    def add_features(self, names: Iterable[Any], *, spare: bool) -> list[int]:
        """Make room for any new names, and return the column of each.

        With `spare`, room is doubled, so that a growing vocabulary costs linear time in all.
        """
        known = self.names
        if isinstance(known, range):
            return list(names)
        columns = [known.setdefault(name, len(known)) for name in names]
        if len(known) > self.table.shape[2]:
            store = self._store
            statistics, classes, room = store.shape
            if len(known) > room:
                store = np.zeros((statistics, classes, max(len(known), 2 * room * spare)))
                store[:, :, :room] = self._store
            self._keep(store)
        return columns

    def to_dict(self, statistics: Iterable[str]) -> dict[str, Any]:
        """Plain JSON values, with the table's planes under the given names."""
        names = self.names
        return {
            "classes": [to_json(label) for label in self.labels],
            "classes_declared": self.closed,
            "class_count": list(self.counts),
            "features": len(names) if isinstance(names, range) else list(map(to_json, names)),
            **dict(zip(statistics, self.table.tolist(), strict=True)),
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any], statistics: Collection[str]) -> Tally:
        """The reverse of `to_dict`. Every statistic but a mean is a sum, and so not negative."""
        features = data["features"]
        names = range(features) if isinstance(features, int) else _places(features, "features")
        labels = _places(data["classes"], "classes")
        shape = (len(labels), len(names))
        planes = [_numbers(data, key, shape if labels else (0,)) for key in statistics]
        tally = cls(len(statistics), names)
        rows = tally.add_classes(list(map(plain, labels)))
        if rows:
            tally.table[:, rows] = planes
        counts = _numbers(data, "class_count", shape[:1])
        tally.counts = [float(counts[labels[label]]) for label in tally.labels]
        tally.closed = bool(data["classes_declared"])
        return tally


def to_json(name: Any) -> Any:
    """A label or feature name, if JSON can bring it back unchanged."""
    name = plain(name)
    if type(name) is tuple:
        return list(map(to_json, name))
    if name is None or type(name) in (str, int, float, bool):
        return name
    raise ValueError(
        f"Cannot save {name!r} as JSON: labels and feature names must be text, numbers, "
        "booleans, None or tuples of these"
    )


def from_json(name: Any) -> Any:
    """A saved label or feature name."""
    return tuple(map(from_json, name)) if isinstance(name, list) else name


def _places(names: list[Any], key: str) -> dict[Any, int]:
    places = {from_json(name): place for place, name in enumerate(names)}
    if not isinstance(names, list) or len(places) != len(names):
        raise ValueError(f"{key!r} must be a list without repeats")
    return places


def _numbers(data: dict[str, Any], key: str, shape: tuple[int, ...]) -> Floats:
    values = np.array(data[key], np.float64)
    if values.shape != shape:
        raise ValueError(f"{key!r} has shape {values.shape}, not {shape}")
    if not np.isfinite(values).all() or (key != "mean" and (values < 0).any()):
        raise ValueError(f"{key!r} holds a negative, infinite or missing number")
    return values
