"""Checking feature values, and cutting arrays, data frames and sparse matrices into blocks."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

import numpy as np

from streamnb.bayes.moments import Floats

Names = dict[Any, int] | range
"""The column of each feature, in column order; a range if features are known only by position."""

LARGEST = 1e100
"""Past this a value is refused, so that weighted sums of squares cannot overflow."""

BLOCK_VALUES = 1 << 18
BLOCK_ROWS = 1 << 15
"""A batch is worked through in blocks of about this size, which bounds the extra memory."""


class Domain(NamedTuple):
    """The values that a model accepts besides NaN: `low` is 0 or minus `high`."""

    low: float
    high: float

    def complete(self, values: Floats) -> bool:
        """Whether every value is certainly valid and none is NaN, in one pass."""
        if self.low:
            if values.flags.forc:
                flat = values.ravel("K")
                return bool(np.vdot(flat, flat) <= self.high**2)
            with np.errstate(over="ignore"):  # Some rows of a data frame: flattening would copy.
                return bool(np.vecdot(values.T, values.T).sum() <= self.high**2)
        # Read as unsigned integers, floats keep their order, and NaN and negatives come last.
        return bool(values.view(np.uint64).max(initial=0) <= np.float64(self.high).view(np.uint64))

    def check(self, values: Floats, place: Callable[..., str]) -> bool:
        """Refuse a value outside the domain, at `place(*index)`. True if no value is NaN."""
        if self.complete(values):
            return True
        bad = (values < self.low) | (values > self.high)
        if bad.any():
            index = np.argwhere(bad)[0].tolist()
            value = float(values[tuple(index)])
            if np.isinf(value):
                cause = "Infinite values are not allowed (use NaN for a missing value)"
            elif value < 0 == self.low:
                cause = "Negative values in data are not allowed"
            else:
                cause = f"Values must lie between {self.low:g} and {self.high:g}"
            raise ValueError(f"{cause}: {place(*index)} is {value}")
        return False


REALS = Domain(-LARGEST, LARGEST)
COUNTS = Domain(0.0, LARGEST)


def floats(values: Any, place: Callable[..., str]) -> Floats:
    """Convert to float64, with None and pandas' NA as NaN, or say which value is no number."""
    try:
        return np.asarray(values, np.float64)
    except TypeError, ValueError, OverflowError:
        values = np.asarray(values, object)
    result = np.full(values.shape, np.nan)
    for index, value in np.ndenumerate(values):
        if value is not None and type(value).__name__ != "NAType":
            try:
                result[index] = float(value)
            except TypeError, ValueError, OverflowError:
                raise ValueError(f"Not a number: {place(*index)} is {value!r:.60}") from None
    return result


def numbered(names: Names) -> bool:
    """Whether the features are called 0, 1, 2 and so on, in whatever order they first came."""
    return isinstance(names, range) or all(map(names.__contains__, range(len(names))))


def row_values(row: dict[Any, Any], domain: Domain) -> tuple[Floats, bool]:
    """The checked values of one row, and whether none is NaN."""
    given = row.values()
    try:  # For an ordinary row this is quicker than any check in numpy.
        if math.hypot(*given) <= domain.high and (domain.low or min(given, default=0) >= 0):
            return np.fromiter(given, float, len(row)), True
    except TypeError, ValueError, OverflowError:
        pass

    def place(column: int) -> str:
        return f"feature {list(row)[column]!r}"

    values = floats(np.fromiter(given, object, len(row)), place)
    return values, domain.check(values, place)


def as_row(x: Any, names: Names) -> dict[Any, Any]:
    """One row as a dict: from a mapping, a pandas Series, or values in column order."""
    if hasattr(x, "items"):
        return dict(x.items())
    if np.ndim(x) != 1:
        raise ValueError(f"Expected one row, as a dict or a flat list, but got {x!r:.60}")
    if names and len(x) != len(names):
        raise ValueError(f"The row has {len(x)} features, but the model has {len(names)}")
    return dict(enumerate(x) if numbered(names) else zip(names, x, strict=True))


class SampleBlock(NamedTuple):
    """Some consecutive rows of a batch."""

    rows: slice
    values: Any
    """A float64 array or CSR matrix, which may share memory with the caller's: never write."""
    complete: bool
    """If true, no value is NaN."""


class SampleBatch(Protocol):
    """The X of a call, which is checked as it is read."""

    names: Names
    sparse: bool
    """Whether its blocks are sparse matrices."""

    def __len__(self) -> int: ...

    def block(self, start: int, size: int, rows: int) -> SampleBlock:
        """From row `start` on: about `size` values, in at most this many rows."""


class Matrix:
    """A table as a `SampleBatch`, with its columns put in the order of the model's features."""

    def __init__(self, X: Any, names: Names, model: str, domain: Domain, *, dense: bool) -> None:
        self.domain = domain
        self.compressed = hasattr(X, "tocsr")
        self.sparse = self.compressed and not dense
        self.frame = hasattr(X, "columns") and hasattr(X, "to_numpy")
        if not (self.compressed or self.frame):
            try:
                X = X.astype(np.float64).filled(np.nan) if hasattr(X, "filled") else np.asarray(X)
            except ValueError:
                raise ValueError("The rows of X differ in length") from None
        if len(X.shape) != 2:
            raise ValueError(
                f"X must have 2 dimensions, rows and features, but its shape is {X.shape}. "
                "Reshape your data: reshape(-1, 1) for one feature, reshape(1, -1) for one row"
            )
        if not self.frame and X.dtype.kind in "cmM":
            kind = "Complex" if X.dtype.kind == "c" else "Time"
            raise ValueError(f"{kind} data not supported: X has type {X.dtype}")
        self.numeric = self.frame and all(getattr(each, "kind", "O") in "biuf" for each in X.dtypes)
        self.data = X.tocsr() if self.compressed else X
        self.length, width = X.shape
        if not width:
            raise ValueError(
                f"X has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required."
            )
        given = _column_names(X.columns) if self.frame else range(width)
        self.names = names or given
        self.order: list[int] | None = None
        if isinstance(names, dict) and names and (isinstance(given, dict) or numbered(names)):
            self.order = _match(names, given)
        elif width != len(self.names):
            raise ValueError(
                f"X has {width} features, but {model} is expecting {len(names)} features as input"
            )

    def __len__(self) -> int:
        return int(self.length)

    def block(self, start: int, size: int, rows: int) -> SampleBlock:
        """From row `start` on: about `size` values, in at most this many rows."""
        if self.sparse:
            return self._sparse_block(start, size, rows)
        size = max(size, 1 << 20) if self.frame else size  # Slicing a frame is slow.
        stop = min(start + min(max(size // len(self.names), 8), rows), self.length)
        place = self._place(start)
        values = floats(self._dense(start, stop), place)
        return SampleBlock(slice(start, stop), values, self.domain.check(values, place))

    def _place(self, start: int) -> Callable[..., str]:
        return lambda row, column: f"row {start + row}, feature {list(self.names)[column]!r} of X"

    def _dense(self, start: int, stop: int) -> Any:
        part = self.data
        if stop - start < self.length:
            part = getattr(part, "iloc", part)[start:stop]
        if self.compressed:
            part = part.toarray()
        elif self.frame:
            # Left to itself, pandas boxes every value of a frame of mixed numeric types.
            part = part.to_numpy(np.float64, na_value=np.nan) if self.numeric else part.to_numpy()
            if part.dtype.kind in "cmM":
                raise ValueError(f"X must hold real numbers, but has type {part.dtype}")
        return part if self.order is None else part[:, self.order]

    def _sparse_block(self, start: int, size: int, rows: int) -> SampleBlock:
        X = part = self.data
        first = X.indptr[start]
        ends = X.indptr[start + 1 : start + rows + 1] - first
        stop = start + max(1, int(ends.searchsorted(size, "right")))
        if stop - start < self.length or X.dtype != np.float64:
            held = slice(first, X.indptr[stop])
            part = type(X)((stop - start, X.shape[1]))  # Filled by hand, as slicing would copy.
            part.data = X.data[held].astype(np.float64, copy=False)
            part.indices, part.indptr = X.indices[held], X.indptr[start : stop + 1] - first
        if self.order is not None:
            part = part[:, self.order]

        def place(at: int) -> str:
            return self._place(start)(part.indptr.searchsorted(at, "right") - 1, part.indices[at])

        return SampleBlock(slice(start, stop), part, self.domain.check(part.data, place))


def _column_names(columns: Any) -> Names:
    listed: list[Hashable] = columns.tolist() if hasattr(columns, "tolist") else list(columns)
    names = dict(zip(listed, range(len(listed)), strict=True))
    if len(names) < len(listed):
        twice = next(name for column, name in enumerate(listed) if names[name] != column)
        raise ValueError(f"X has two columns named {twice!r}")
    return range(len(listed)) if listed == list(range(len(listed))) else names


def _match(names: Names, given: Names) -> list[int] | None:
    """Where each feature is among the given columns; None if they are in order already."""
    if list(names) == list(given):
        return None
    missing = [name for name in names if name not in given]
    unknown = [name for name in given if name not in names]
    if missing or unknown:
        raise ValueError(
            "The columns of X differ from the model's features: "
            f"missing {missing[:10]}, unknown {unknown[:10]}"
        )
    return [given[name] for name in names]
