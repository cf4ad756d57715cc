"""Naive Bayes for text, with a vocabulary that grows."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain, repeat
from types import MappingProxyType
from typing import Any

import numpy as np

from streamnb.bayes.base import NaiveBayes
from streamnb.bayes.inputs import COUNTS, Domain, Names, SampleBlock, row_values
from streamnb.bayes.labels import Array
from streamnb.bayes.moments import Floats, Weigh
from streamnb.bayes.tally import Columns


class TokenNB(NaiveBayes):
    """Classifies documents, each a list of tokens or a dict of their counts, as SnowNLP does.

    With T(c) the number of tokens counted in class c plus the number of distinct ones:

        log P(x | c) = sum over tokens w of x_w log((count[c, w] + 1) / T(c))
        P(c) = T(c) / sum over classes k of T(k)

    >>> model = TokenNB().fit([["crack", "wet", "wet"], ["dry", "clear"]], ["alert", "normal"])
    >>> model.predict([["wet", "wall"]]).tolist()
    ['alert']
    """

    _STATISTICS = ("feature_count",)

    @property
    def vocabulary_(self) -> Mapping[Any, int]:
        """The column of each token in `feature_count_` and `feature_log_prob_`; read-only."""
        names = self._learned.names
        assert isinstance(names, dict)
        return MappingProxyType(names)

    @property
    def feature_count_(self) -> Floats:
        """The weighted count of each token in each class."""
        counts: Floats = self._learned.table[0].copy()
        return counts

    @property
    def feature_log_prob_(self) -> Floats:
        """log P(token | class), with shape (classes, tokens)."""
        return self._log_prob(np.arange(self.n_features_in_))

    def contributions(self, X: Any) -> list[dict[Any, dict[Any, float]]]:
        """`contributions_one` of each document."""
        batch = self._query(X)
        assert isinstance(batch, _Documents)
        return list(map(self.contributions_one, batch.documents))

    def _input_tags(self) -> dict[str, bool]:
        return {"two_d_array": False, "string": True}

    def _domain(self) -> Domain:
        return COUNTS

    def _batch(self, X: Any, names: Names) -> _Documents:
        return _Documents(X, len(self._tally.labels))

    def _as_row(self, x: Any) -> dict[Any, Any]:
        try:
            return Counter(_tokens(x, "the document"))
        except TypeError as error:
            raise _unhashable(error) from None

    def _learn_block(self, block: SampleBlock, rows: Array, weights: Floats | None) -> None:
        tokens, owners, amounts = block.values
        try:
            self._tally.add_features(dict.fromkeys(tokens), spare=True)
        except TypeError as error:
            raise _unhashable(error) from None
        amounts = amounts if weights is None else amounts * weights[owners]
        self._tally.add_cells(0, rows[owners], self._columns(tokens), amounts)

    def _learn_row(
        self, row: int, columns: Columns, values: Floats, weight: float, complete: bool
    ) -> None:
        amounts = np.fmax(values, 0.0) * weight
        if "totals" in self._cache:  # Kept up to date, so that a row costs only its own tokens.
            new = (self._tally.table[0, row][columns] == 0) & (amounts > 0)
            self._cache["totals"][row] += (amounts + new).sum()
        self._tally.add_amounts(0, row, columns, amounts)

    def _columns(self, tokens: list[Any] | dict[Any, Any]) -> Array:
        """The column of each token, or -1 for one never seen."""
        names = self._tally.names
        assert isinstance(names, dict)
        try:
            return np.fromiter(map(names.get, tokens, repeat(-1)), np.intp, len(tokens))
        except TypeError as error:
            raise _unhashable(error) from None

    def _totals(self) -> Floats:
        """T(c)"""
        if "totals" not in self._cache:
            counts = self._tally.table[0]
            self._cache["totals"] = counts.sum(axis=1) + np.count_nonzero(counts, axis=1)
        totals: Floats = self._cache["totals"]
        return totals

    def _shares(self) -> list[float]:
        shares: list[float] = self._totals().tolist()
        return shares

    def _log_prob(self, columns: Array) -> Floats:
        """By class, for tokens in these columns, of which -1 is a token never seen."""
        counts = self._tally.table[0]
        seen = counts[:, columns] * (columns >= 0) if counts.size else 0.0 * columns
        result: Floats = np.log1p(seen) - np.log(np.maximum(self._totals(), 1.0))[:, None]
        return result

    def _log_likelihood(
        self, tokens: list[Any] | dict[Any, Any], amounts: Floats, weigh: Weigh
    ) -> Floats:
        return weigh(self._log_prob(self._columns(tokens)), amounts)

    def _row_likelihood(self, x: dict[Any, Any], weigh: Weigh) -> tuple[Iterable[Any], Floats]:
        return x, self._log_likelihood(x, _amounts(x), weigh)

    def _block_likelihood(self, block: SampleBlock) -> Floats:
        tokens, owners, amounts = block.values
        terms = self._log_likelihood(tokens, amounts, np.multiply)
        documents = block.rows.stop - block.rows.start
        return np.array([np.bincount(owners, each, documents) for each in terms], np.float64)


class _Documents:
    """A batch of documents. A block holds their tokens, and each one's document and count."""

    sparse = False

    def __init__(self, X: Any, classes: int) -> None:
        if isinstance(X, str | bytes) or not isinstance(X, Iterable) or hasattr(X, "columns"):
            raise ValueError("X must be a list or a column of documents, each a list of tokens")
        self.documents = X if isinstance(X, list) else list(X)
        self.names: Names = {}
        self.cost = max(classes, 4)
        """The values that working on one token takes."""

    def __len__(self) -> int:
        return len(self.documents)

    def block(self, start: int, size: int, rows: int) -> SampleBlock:
        held, tokens = [], 0
        for row in range(start, min(start + rows, len(self))):
            document = self.documents[row]
            held.append(
                document if type(document) is list else _tokens(document, f"row {row} of X")
            )
            tokens += len(held[-1])
            if tokens * self.cost >= size:
                break
        return SampleBlock(slice(start, start + len(held)), _flatten(held), True)


def _amounts(counts: dict[Any, Any]) -> Floats:
    return np.fmax(row_values(counts, COUNTS)[0], 0.0)


def _flatten(documents: list[Any]) -> tuple[list[Any], Array, Floats]:
    tokens = list(chain.from_iterable(documents))
    amounts = np.ones(len(tokens))
    lengths = list(map(len, documents))
    start = 0
    for document, length in zip(documents, lengths, strict=True):
        if type(document) is dict:
            amounts[start : start + length] = _amounts(document)
        start += length
    return tokens, np.repeat(np.arange(len(documents)), lengths), amounts


def _tokens(document: Any, place: str) -> list[Any] | dict[Any, Any]:
    if isinstance(document, str | bytes) or not isinstance(document, Iterable):
        raise ValueError(
            f"A document is a list of tokens, but {place} is {document!r:.60}. Split text first"
        )
    if isinstance(document, np.ndarray):
        document = document.tolist()
    return dict(document) if isinstance(document, Mapping) else list(document)


def _unhashable(error: TypeError) -> ValueError:
    return ValueError(f"A token must be text or another hashable value ({error})")
