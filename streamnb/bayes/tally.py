"""What a model has learned: a table of statistics by class and feature."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from streamnb.bayes.inputs import Names, numbered
from streamnb.bayes.labels import Array, in_order
from streamnb.bayes.moments import Floats, Moments

Columns = list[int] | slice
ALL = slice(None)


class Tally:
    """Grows as classes and features appear. Zeros mean that nothing was seen.

    Only its own methods change it. They take input that has been checked, and cannot fail halfway.
    """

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

    def count_new(self, names: Collection[Any]) -> int:
        """How many of these features have no column yet."""
        return len(names) - sum(map(self.names.__contains__, names))

    def add_weight(self, row: int, weight: float) -> None:
        """Count one example of a class."""
        self.counts[row] += weight

    def add_weights(self, rows: Array, weights: Floats | None) -> None:
        """Count an example of the class in each of `rows`."""
        self.counts = (np.bincount(rows, weights, len(self.counts)) + self.counts).tolist()

    def add_amounts(self, statistic: int, row: int, columns: Columns, amounts: Floats) -> None:
        """Add one example to a statistic that is a sum."""
        self.table[statistic, row][columns] += amounts

    def add_cells(self, statistic: int, rows: Array, columns: Array, amounts: Floats) -> None:
        """Add each amount at its own row and column, which may repeat."""
        sums = self._store[statistic]
        np.add.at(sums.reshape(-1), rows * sums.shape[1] + columns, amounts)

    def add_sums(self, statistic: int, sums: Floats) -> None:
        """Add a whole table, of shape (classes, features), to a statistic that is a sum."""
        self.table[statistic] += sums

    def add_values(
        self, row: int, columns: Columns, values: Floats, weight: float, complete: bool
    ) -> None:
        """Add one example, if the statistics are `Moments`."""
        cells = self.table[:, row, columns]
        Moments(cells[0], cells[1], cells[2]).add(values, weight, complete=complete)
        if columns is not ALL:  # A list of columns gave a copy.
            self.table[:, row, columns] = cells

    def add_moments(self, moments: Moments) -> None:
        """Add a whole table, if the statistics are `Moments`."""
        self.table[:] = Moments(*self.table).merge(moments) if any(self.counts) else moments

    def merged_width(self, other: Tally) -> int:
        """The number of features after a `merge`, which is refused if they cannot be matched."""
        ours, theirs = self.names, other.names
        if isinstance(ours, dict) and isinstance(theirs, dict):
            return len(ours) + self.count_new(theirs)
        if ours and theirs and len(ours) != len(theirs):
            raise ValueError(
                f"Cannot merge a model of {len(theirs)} features into one of {len(ours)}"
            )
        return len(ours or theirs)

    def merge(
        self,
        other: Tally,
        combine: Callable[[Floats, Floats], Floats],
        *,
        closed: bool,
        spare: bool,
    ) -> None:
        """Take in another tally. Features are matched by name if both sides have names."""
        if not self.names and isinstance(other.names, range):
            self.names = other.names
            self._keep(np.zeros((len(self.table), len(self.labels), len(other.names))))
        ours, theirs = self.names, other.names
        rows = self.add_classes(other.labels)
        cells: tuple[Any, ...] = (ALL, rows)
        named = isinstance(ours, dict) and isinstance(theirs, dict)
        unnamed = isinstance(ours, range) and isinstance(theirs, range)
        if theirs is not ours and not unnamed and (named or (numbered(ours) and numbered(theirs))):
            cells = (ALL, *np.ix_(rows, self.add_features(theirs, spare=spare)))
        if theirs:
            self.table[cells] = combine(self.table[cells], other.table)
        for row, count in zip(rows, list(other.counts), strict=True):
            self.counts[row] += count
        self.closed = closed

    @classmethod
    def restore(
        cls, names: Names, labels: list[Any], counts: Floats, table: Floats, *, closed: bool
    ) -> Tally:
        """A tally with this content. The labels may be in any order."""
        tally = cls(len(table), names)
        order = np.argsort(tally.add_classes(labels))
        tally.table[:] = table[:, order]
        tally.counts, tally.closed = counts[order].tolist(), closed
        return tally
