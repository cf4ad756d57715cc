"""Class labels, and the weights and priors that go with them."""

import cmath
from collections.abc import Collection, Iterable, Mapping
from numbers import Number, Rational
from typing import Any

import numpy as np

from streamnb.bayes.inputs import Domain, floats
from streamnb.bayes.moments import Floats

Array = np.ndarray[Any, np.dtype[Any]]
Priors = Collection[float] | Mapping[Any, float] | None

WEIGHTS = Domain(0.0, 1e50)


def plain(label: Any) -> Any:
    """A label as a Python value, if it can be a class."""
    try:
        hash(label)
    except TypeError:
        raise ValueError(f"A label must be hashable, but {label!r:.60} is not") from None
    if isinstance(label, np.generic) and label.dtype.kind not in "mM":
        label = label.item()
    if _is_missing(label):
        raise ValueError(f"A label is missing or infinite: {label!r}")
    return label


def _is_missing(label: Any) -> bool:
    """NaN, infinity, and the NaT and NA of numpy and pandas."""
    if isinstance(label, np.datetime64 | np.timedelta64):
        return bool(np.isnat(label))
    if isinstance(label, str | int | Rational):
        return False
    if isinstance(label, Number):
        return not cmath.isfinite(complex(label))  # type: ignore[call-overload]
    return type(label).__name__ in ("NAType", "NaTType")


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Sorted; labels that cannot be compared go by type and text."""
    labels = sorted(labels, key=lambda label: (type(label).__name__, repr(label)))
    try:
        return sorted(labels)
    except TypeError:
        return labels


def as_array(labels: Collection[Any]) -> Array:
    """A flat array, of a native type only where that keeps every label as it is."""
    kinds = set(map(type, labels))
    if len(kinds) == 1 and kinds <= {bool, int, float, str}:
        native = np.array(list(labels))
        if native.tolist() == list(labels):
            return native
    return np.fromiter(labels, object, len(labels))


def column(values: Any, name: str, rows: int) -> Any:
    """One entry for each row, as a list, tuple or flat array."""
    if values is None:
        raise ValueError(f"Learning requires {name} to be passed, but the target y is None")
    if hasattr(values, "__array__"):
        values = np.asarray(values)
        if values.shape[1:] == (1,):
            values = values[:, 0]
        if values.ndim != 1:
            raise ValueError(f"{name} should be a 1d array, but its shape is {values.shape}")
    elif isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise ValueError(f"{name} should be a list with an entry for each row, not {values!r:.60}")
    elif not isinstance(values, list | tuple):
        values = list(values)
    if len(values) != rows:
        raise ValueError(f"Inconsistent numbers of samples: X has {rows}, {name} {len(values)}")
    return values


def encode(y: Any) -> tuple[list[Any], Array]:
    """The distinct labels of a block, and each row's place among them."""
    if isinstance(y, np.ndarray):
        if y.dtype.kind in "biu" and y.min() >= 0 and y.max() < 4096:
            codes = y.astype(np.intp, copy=False)
            present = np.bincount(codes).nonzero()[0]
            if present[-1] >= len(present):
                codes = present.searchsorted(codes)
            return present.astype(y.dtype).tolist(), codes
        if y.dtype.kind in "iufmM":
            distinct = np.unique(y)
            return [plain(label) for label in distinct], distinct.searchsorted(y)
        if y.dtype.kind in "SU" and len(common := sorted(set(y[:128].tolist()))) <= 8:
            codes = np.zeros(len(y), np.intp)  # Comparing is far quicker than hashing or sorting.
            for place, label in enumerate(common, 1):
                codes += place * (y == label)
            if codes.all():
                return common, codes - 1
        y = y.tolist()
    try:
        places = {label: place for place, label in enumerate(dict.fromkeys(y))}
    except TypeError:
        places = {plain(label): 0 for label in y}  # Raises, naming the label.
    return list(map(plain, places)), np.fromiter(map(places.__getitem__, y), np.intp, len(y))


def check_weights(weights: Any, start: int = 0) -> Floats:
    """The weights of a block that begins at row `start`."""

    def place(row: int, *_: int) -> str:
        return f"the sample_weight of row {start + row}"

    values = floats(weights, place)
    if values.ndim != 1:
        raise ValueError("sample_weight should hold one number for each row")
    if not WEIGHTS.complete(values):
        bad = ~((values >= 0) & (values <= WEIGHTS.high))
        if bad.any():
            row = int(bad.argmax())
            raise ValueError(
                f"A weight must be finite, not negative and at most {WEIGHTS.high:g}: "
                f"{place(row)} is {values[row]}"
            )
    return values


def check_priors(priors: Any, labels: Collection[Any], *, final: bool) -> list[float]:
    """The prior of each label. Unless the labels are `final`, a list may be waiting for more."""
    by_label = hasattr(priors, "items")
    if by_label:
        priors = dict(priors.items())
    array = floats(list(priors.values()) if by_label else priors, lambda *_: "one of the priors")
    if array.ndim != 1:
        raise ValueError(f"The priors must be a flat list or a dict, not {priors!r:.60}")
    values: list[float] = array.tolist()
    if not all(value >= 0 for value in values):
        raise ValueError(f"Priors must be non-negative numbers, but they are {values}")
    if not abs(sum(values) - 1) <= 1e-5:
        raise ValueError(f"The sum of the priors should be 1, but it is {sum(values):g}")
    if by_label:
        if absent := [label for label in labels if label not in priors]:
            raise ValueError(f"The priors have no entry for class {absent[0]!r}")
        return [float(priors[label]) for label in labels]
    if len(values) < len(labels) or (final and len(values) > len(labels)):
        raise ValueError(
            f"Number of priors must match number of classes: {len(values)} priors for "
            f"{in_order(labels)}. If more classes are to come, give the priors as a dict"
        )
    return values
