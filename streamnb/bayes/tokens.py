"""Naive Bayes for text, with a vocabulary that grows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat
from types import MappingProxyType
from typing import Any

import numpy as np

from streamnb.bayes.base import NaiveBayes
from streamnb.bayes.inputs import CHUNK_VALUES, COUNTS, Chunk, Domain, Limits, Names, row_values
from streamnb.bayes.labels import Array
from streamnb.bayes.moments import Floats
from streamnb.bayes.tally import Tally


class TokenNB(NaiveBayes):
    """Classifies documents, each a list of tokens or a dict of their counts, as SnowNLP does.

    With T(c) the number of tokens counted in class c plus the number of distinct ones,
    P(token | c) is (count + 1) / T(c), and the prior of c is its share of all T.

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
        return [self.contributions_one(document) for document in self._query(X).documents]

    def _input_tags(self) -> dict[str, bool]:
        return {"two_d_array": False, "string": True}

    def _domain(self) -> Domain:
        return COUNTS

    def _batch(self, X: Any, names: Names) -> _Documents:
        return _Documents(X)

    def _chunks(self, batch: _Documents, limits: Limits) -> Iterator[Chunk]:
        return batch.chunks(max(1, CHUNK_VALUES // max(len(self._tally.labels), 4)))

    def _as_row(self, x: Any) -> dict[Any, Any]:
        try:
            return Counter(_tokens(x, "the document"))
        except TypeError as error:
            raise _unhashable(error) from None

    def _learn_chunk(self, tally: Tally, chunk: Chunk, rows: Array, weights: Floats | None) -> None:
        tokens, owners, amounts = chunk.values
        try:
            tally.add_features(dict.fromkeys(tokens), spare=True)
        except TypeError as error:
            raise _unhashable(error) from None
        amounts = amounts if weights is None else amounts * weights[owners]
        np.add.at(tally.table[0], (rows[owners], _columns(tally, tokens)), amounts)

    def _learn_row(
        self, row: int, columns: list[int] | None, values: Floats, complete: bool, weight: float
    ) -> None:
        counts = self._tally.table[0, row]
        cells = np.arange(len(values)) if columns is None else np.array(columns, np.intp)
        before = counts[cells]
        counts[cells] = after = before + np.fmax(values, 0.0) * weight
        if "totals" in self._cache:  # Kept up to date, so that a row costs only its own tokens.
            distinct = np.count_nonzero(after) - np.count_nonzero(before)
            self._cache["totals"][row] += (after - before).sum() + distinct

    def _totals(self) -> Floats:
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

    def _row_terms(self, x: dict[Any, Any]) -> tuple[Iterable[Any], Floats]:
        amounts = np.fmax(row_values(x, COUNTS)[0], 0.0)
        return x, amounts * self._log_prob(_columns(self._tally, x))

    def _log_likelihood(self, chunk: Chunk) -> Floats:
        tokens, owners, amounts = chunk.values
        terms = amounts * self._log_prob(_columns(self._tally, tokens))
        documents = chunk.rows.stop - chunk.rows.start
        return np.array([np.bincount(owners, each, documents) for each in terms], np.float64)


class _Documents:
    """A batch of documents. A chunk holds their tokens, and each one's document and count."""

    sparse = False

    def __init__(self, X: Any) -> None:
        if isinstance(X, str | bytes) or not isinstance(X, Iterable) or hasattr(X, "columns"):
            raise ValueError("X must be a list or a column of documents, each a list of tokens")
        self.documents = X if isinstance(X, list) else list(X)
        self.names: Names = {}

    def __len__(self) -> int:
        return len(self.documents)

    def chunks(self, most_tokens: int) -> Iterator[Chunk]:
        held: list[Any] = []
        size = 0
        for stop, document in enumerate(self.documents, 1):
            if type(document) is not list:
                document = _tokens(document, f"row {stop - 1} of X")
            held.append(document)
            size += len(document) + 1
            if size >= most_tokens or stop == len(self):
                yield Chunk(slice(stop - len(held), stop), _flatten(held), True)
                held, size = [], 0


def _flatten(documents: list[Any]) -> tuple[list[Any], Array, Floats]:
    tokens = list(chain.from_iterable(documents))
    amounts = np.ones(len(tokens))
    lengths = list(map(len, documents))
    start = 0
    for document, length in zip(documents, lengths, strict=True):
        if type(document) is dict:
            amounts[start : start + length] = np.fmax(row_values(document, COUNTS)[0], 0.0)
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


def _columns(tally: Tally, tokens: list[Any] | dict[Any, Any]) -> Array:
    assert isinstance(tally.names, dict)
    try:
        return np.fromiter(map(tally.names.get, tokens, repeat(-1)), np.intp, len(tokens))
    except TypeError as error:
        raise _unhashable(error) from None


def _unhashable(error: TypeError) -> ValueError:
    return ValueError(f"A token must be text or another hashable value ({error})")
