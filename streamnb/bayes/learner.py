"""How every model learns and merges. Input is checked before anything changes."""

import copy
from abc import abstractmethod
from collections.abc import Collection, Iterable
from typing import Any, ClassVar, Self

import numpy as np

from streamnb.bayes.estimator import Estimator
from streamnb.bayes.inputs import (
    BLOCK_ROWS,
    BLOCK_VALUES,
    REALS,
    Domain,
    Matrix,
    Names,
    SampleBatch,
    SampleBlock,
    as_row,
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
from streamnb.bayes.tally import ALL, Columns, Tally

_NUMBERS = (float, int, np.floating, np.integer)


class Learner(Estimator):
    """A blank copy learns each batch and is then merged in, so a refused batch changes nothing."""

    _STATISTICS: ClassVar[tuple[str, ...]]
    _DENSE: ClassVar[bool] = False
    """Whether every row has a say in every feature, so that sparsity saves nothing."""

    def __init__(self) -> None:
        self._tally = Tally(len(self._STATISTICS))

    @abstractmethod
    def _learn_block(self, block: SampleBlock, rows: Array, weights: Floats | None) -> None:
        """Add to the tally's statistics. `rows` holds the class of each of the block's rows."""

    @abstractmethod
    def _learn_row(
        self, row: int, columns: Columns, values: Floats, weight: float, complete: bool
    ) -> None:
        """Add to the statistics of the class in `row`, and update or drop what is cached."""

    def _combine(self, ours: Floats, theirs: Floats) -> Floats:
        """The statistics of two sets of rows together."""
        return ours + theirs

    def _check_params(self, features: int) -> None:
        """Refuse bad parameters, other than priors, for a model with this many features."""

    def _given_priors(self) -> Priors:
        return None

    def _domain(self) -> Domain:
        return REALS

    def _batch(self, X: Any, names: Names) -> SampleBatch:
        return Matrix(X, names, type(self).__name__, self._domain(), dense=self._DENSE)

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
        aligned = len(x) == len(names) and [*x] == [*names]
        self._check_params(len(names) if aligned else len(names) + tally.count_new(x))
        values, complete = row_values(x, self._domain())
        try:
            row = tally.labels[y]
        except KeyError, TypeError:
            row = self._add_class(plain(y))
        else:
            self._check_classes(tally.labels, final=tally.closed)
        columns = ALL if aligned else tally.add_features(x, spare=not self._DENSE)
        self._learn_row(row, columns, values, w, complete)
        tally.add_weight(row, w)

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

    def _check_classes(self, labels: Collection[Any], *, final: bool) -> None:
        if (priors := self._given_priors()) is not None:
            check_priors(priors, labels, final=final)

    def _summarise(self, batch: SampleBatch, y: Any, sample_weight: Any) -> Tally:
        """What a blank model learns from the batch."""
        self._check_params(len(batch.names))
        y = column(y, "y", len(batch))
        if sample_weight is not None:
            if np.isscalar(sample_weight):
                sample_weight = np.full(len(batch), sample_weight)
            sample_weight = column(sample_weight, "sample_weight", len(batch))
        blank = copy.copy(self)
        blank._tally = tally = Tally(len(self._STATISTICS), batch.names)
        start = 0
        while start < len(batch):
            # A block also costs a pass over the table, so it has to outweigh the table.
            size = len(tally.labels) * len(batch.names) * (128 if self._DENSE else 2)
            block = batch.block(start, max(size, BLOCK_VALUES), BLOCK_ROWS)
            weights = None
            if sample_weight is not None:
                weights = check_weights(sample_weight[block.rows], start)
            labels, codes = encode(y[block.rows])
            rows = np.array(tally.add_classes(labels))[codes]
            blank._learn_block(block, rows, weights)
            tally.add_weights(rows, weights)
            start = block.rows.stop
        return tally

    def _absorb(self, part: Tally, *, closed: bool) -> None:
        tally = self._tally
        self._check_params(tally.merged_width(part))
        self._check_classes({*tally.labels, *part.labels}, final=closed)
        self._cache.clear()
        tally.merge(part, self._combine, closed=closed, spare=not self._DENSE)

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
