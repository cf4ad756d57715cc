"""How every model learns and merges. Input is checked before anything changes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np

from streamnb.bayes.estimator import Estimator
from streamnb.bayes.inputs import (
    CHUNK_ROWS,
    CHUNK_VALUES,
    REALS,
    Chunk,
    Domain,
    Limits,
    Matrix,
    Names,
    as_row,
    numbered,
    row_values,
)
from streamnb.bayes.labels import (
    WEIGHTS,
    Array,
    Priors,
    as_array,
    check_priors,
    check_weights,
    column,
    encode,
    in_order,
    plain,
)
from streamnb.bayes.moments import Floats
from streamnb.bayes.tally import Tally

_NUMBERS = (float, int, np.floating, np.integer)


class Learner(Estimator, ABC):
    """A batch is summarised in a tally of its own, which is then merged into the model's."""

    _STATISTICS: ClassVar[tuple[str, ...]]
    _DENSE: ClassVar[bool] = False
    """Whether every row has a say in every feature, so that sparsity saves nothing."""

    def __init__(self) -> None:
        self._tally = Tally(len(self._STATISTICS))

    @abstractmethod
    def _learn_chunk(self, tally: Tally, chunk: Chunk, rows: Array, weights: Floats | None) -> None:
        """Add to the table of `tally`; `rows` holds the class of each of the chunk's rows."""

    @abstractmethod
    def _learn_row(
        self, row: int, columns: list[int] | None, values: Floats, complete: bool, weight: float
    ) -> None:
        """Add to the model's table, and update or drop what is cached.

        `columns` is None if the values are all the features, in order.
        """

    def _combine(self, ours: Floats, theirs: Floats) -> Floats:
        return ours + theirs

    def _check_params(self, features: int) -> None:
        """Refuse bad parameters, other than priors, for a model with this many features."""

    def _given_priors(self) -> Priors:
        return None

    def _domain(self) -> Domain:
        return REALS

    def _batch(self, X: Any, names: Names) -> Any:
        return Matrix(X, names, type(self).__name__)

    def _chunks(self, batch: Any, limits: Limits) -> Iterator[Chunk]:
        chunks: Iterator[Chunk] = batch.chunks(self._domain(), limits, dense=self._DENSE)
        return chunks

    def _as_row(self, x: Any) -> dict[Any, Any]:
        return as_row(x, self._tally.names)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget everything, then learn the rows of X with the labels y."""
        part = self._summarise(self._batch(X, {}), y, sample_weight)
        if not part.labels:
            raise ValueError("X has no rows: fit needs at least one")
        if not any(part.counts):
            raise ValueError("Every sample_weight is zero: fit needs a weight above zero")
        self._check_classes(part.labels, final=True)
        self._tally = part
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. Any split into batches gives the model that one `fit` gives.

        New labels become classes as they appear, unless `classes` has declared them all.
        """
        tally = self._tally
        part = self._summarise(self._batch(X, tally.names), y, sample_weight)
        declared = set(tally.labels) if tally.closed else None
        if classes is not None:
            given = set(map(plain, classes))
            if declared not in (None, given):
                raise ValueError(
                    f"classes={in_order(given)} is not the same as before: {list(tally.labels)}"
                )
            declared = given
        if declared is not None:
            _check_declared([*tally.labels, *part.labels], declared)
            part.add_classes(declared)
        self._absorb(part, closed=declared is not None)
        return self

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one row, a dict of values by feature, with label y and weight w.

        Features and classes are added as they appear.
        """
        tally = self._tally
        names = tally.names
        x = self._row(x)
        if not (type(w) is float and 0 <= w <= WEIGHTS.high):
            w = float(check_weights([w])[0])
        in_place = len(x) == len(names) and [*x] == [*names]
        self._check_params(len(names) if in_place else len(names) + self._count_new(x))
        values, complete = row_values(x, self._domain())
        try:
            row = tally.labels[y]
        except (KeyError, TypeError):
            row = self._add_class(plain(y))
        else:
            self._check_classes(tally.labels, final=tally.closed)
        columns = None if in_place else tally.add_features(x, spare=not self._DENSE)
        self._learn_row(row, columns, values, complete, w)
        tally.counts[row] += w

    def _add_class(self, label: Any) -> int:
        tally = self._tally
        if tally.closed:
            _check_declared([label], tally.labels)
        self._check_classes([*tally.labels, label], final=False)
        self._cache.clear()
        return tally.add_classes([label])[0]

    def merge(self, other: Self) -> Self:
        """Take in all that another model has learned, as if trained on its rows too."""
        if type(other) is not type(self):
            raise ValueError(f"Cannot merge a {type(other).__name__} into a {type(self).__name__}")
        ours, theirs = self._tally, other._tally
        self._absorb(theirs, closed=theirs.closed and (ours.closed or not ours.labels))
        return self

    def _row(self, x: Any) -> dict[Any, Any]:
        row = x if type(x) is dict else self._as_row(x)
        names = self._tally.names
        if type(names) is range:
            for name in row:
                if not (isinstance(name, int | np.integer) and 0 <= name < len(names)):
                    raise ValueError(
                        f"Unknown feature {name!r}: the model learned columns without names, "
                        f"so its features are 0 to {len(names) - 1}"
                    )
            return {int(name): value for name, value in row.items()}
        return row

    def _count_new(self, features: Collection[Any]) -> int:
        names = self._tally.names
        return len(features) - sum(map(names.__contains__, features))

    def _check_classes(self, labels: Collection[Any], *, final: bool) -> None:
        if (priors := self._given_priors()) is not None:
            check_priors(priors, labels, final=final)

    def _summarise(self, batch: Any, y: Any, sample_weight: Any) -> Tally:
        self._check_params(len(batch.names))
        y = column(y, "y", len(batch))
        if sample_weight is not None:
            if np.isscalar(sample_weight):
                sample_weight = np.broadcast_to(sample_weight, len(batch))
            sample_weight = column(sample_weight, "sample_weight", len(batch))
        part = Tally(len(self._STATISTICS), batch.names)

        def limits() -> tuple[int, int]:
            # A chunk also costs a pass over the table, so it has to outweigh the table.
            cells = len(part.labels) * len(part.names)
            return max(CHUNK_VALUES, cells * (128 if self._DENSE else 2)), CHUNK_ROWS

        for chunk in self._chunks(batch, limits):
            weights = None
            if sample_weight is not None:
                weights = check_weights(sample_weight[chunk.rows], chunk.rows.start)
            labels, rows = encode(y[chunk.rows])
            places = part.add_classes(labels)
            if places != list(range(len(places))):
                rows = np.take(places, rows)
            self._learn_chunk(part, chunk, rows, weights)
            part.counts = (np.bincount(rows, weights, len(part.counts)) + part.counts).tolist()
        return part

    def _absorb(self, part: Tally, *, closed: bool) -> None:
        tally = self._tally
        ours, theirs = tally.names, part.names
        named = isinstance(ours, dict), isinstance(theirs, dict)
        if not all(named) and ours and theirs and len(ours) != len(theirs):
            raise ValueError(
                f"Cannot merge a model of {len(theirs)} features into one of {len(ours)}"
            )
        by_name = theirs is not ours and (
            all(named) or (any(named) and bool(ours) and numbered(ours) and numbered(theirs))
        )
        self._check_params(len(ours) + (self._count_new(theirs) if by_name else 0) or len(theirs))
        self._check_classes({*tally.labels, *part.labels}, final=closed)

        if not ours and isinstance(theirs, range):
            grown = Tally(len(self._STATISTICS), part.names)
            grown.add_classes(tally.labels)
            grown.counts = tally.counts
            tally = grown
        rows = tally.add_classes(part.labels)
        cells: tuple[Any, ...] = (slice(None), rows)
        if by_name:
            columns = tally.add_features(part.names, spare=not self._DENSE)
            cells = (slice(None), *np.ix_(rows, columns))
        if part.names:
            tally.table[cells] = self._combine(tally.table[cells], part.table)
        for row, count in zip(rows, list(part.counts), strict=True):
            tally.counts[row] += count
        tally.closed = closed
        self._tally = tally

    def __sklearn_is_fitted__(self) -> bool:
        return any(self._tally.counts)

    @property
    def _learned(self) -> Tally:
        if not self._tally.labels:
            raise self._not_fitted()
        return self._tally

    @property
    def classes_(self) -> Array:
        """The labels, sorted: the order of classes in every array."""
        return as_array(self._learned.labels)

    @property
    def class_count_(self) -> Floats:
        """The total weight of the rows learned in each class."""
        return np.array(self._learned.counts)

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return len(self._learned.names)

    @property
    def feature_names_in_(self) -> Array:
        """The features' names in column order, if they were learned from a frame or dicts."""
        names = self._learned.names
        if isinstance(names, range):
            raise AttributeError("The model learned columns without names: no feature_names_in_")
        return np.fromiter(names, object, len(names))


def _check_declared(labels: Iterable[Any], classes: Collection[Any]) -> None:
    if strangers := [label for label in labels if label not in classes]:
        raise ValueError(
            f"The label {strangers[0]!r} is not among the declared classes {in_order(classes)}"
        )


def check_amount(name: str, value: Any) -> None:
    """Refuse a parameter that is not a finite number of at least 0."""
    if not (isinstance(value, _NUMBERS) and 0 <= float(value) <= WEIGHTS.high):
        raise ValueError(f"{name} must be a finite number that is not negative, not {value!r:.60}")
