"""The evidence of switches, counts and notes, each from its own kind of naive Bayes."""

import re
from collections.abc import Collection
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.readings.block import ALERT, NORMAL, Codes, Floats, State

MAX_WORDS = 4000
MAX_EVENTS = 400
MAX_TOKENS = 200
"""In one note or one set of counts."""
_MAX_LENGTH = 40
_MAX_TOTAL = 100.0
_READY = 10
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+")


def tokens(text: str) -> list[str]:
    """A note's distinct words. Scripts without spaces give each pair of neighbouring characters.

    >>> tokens("Wet crack, 2 m; wet. 坝体渗水")
    ['wet', 'crack', 'm', '坝体', '体渗', '渗水']
    """
    found: list[str] = []
    for match in _TOKEN.finditer(text[: 50 * MAX_TOKENS].casefold()):
        run = match[1]
        found += [run[i : i + 2] for i in range(len(run) - 1 or 1)] if run else [match[0]]
    return list(dict.fromkeys(word[:_MAX_LENGTH] for word in found))[:MAX_TOKENS]


class Discrete:
    """One sensor. Its model boils down to a log-likelihood ratio for each thing it can report."""

    def __init__(self, name: str, kind: str) -> None:
        self.name, self._kind = name, kind
        # Not imported before, as most stations have only gauges.
        from streamnb.bayes.bernoulli import BernoulliNB
        from streamnb.bayes.multinomial import MultinomialNB
        from streamnb.bayes.tokens import TokenNB

        model: Any = {"switch": BernoulliNB, "counts": MultinomialNB, "text": TokenNB}[kind]
        self._model: Any = model()
        self._rows = [0, 0]
        self._refresh()

    def restore(self, state: State) -> None:
        self._model, self._rows = self._model.from_dict(state["model"]), list(state["rows"])
        self._refresh()

    def state(self) -> State:
        return {"model": self._model.to_dict(), "rows": list(self._rows)}

    @property
    def ready(self) -> bool:
        return sum(self._rows) >= _READY or all(self._rows)

    def weigh(self, values: Floats, extras: NDArray[np.object_]) -> Floats:
        """Each row's evidence for an alert, in log odds."""
        if self._kind == "switch":
            on, off = self._ratios.get("on", 0.0), self._ratios.get("off", 0.0)
            evidence: Floats = (values > 0) * on + (values <= 0) * off
            return evidence
        evidence = np.zeros(len(values))
        for row in np.flatnonzero(~np.isnan(values)).tolist() if self._ratios else ():
            found = self._found(extras[row]).items()
            evidence[row] = sum(count * self._ratios.get(key, 0.0) for key, count in found)
        return evidence

    def learn(self, values: Floats, extras: NDArray[np.object_], labels: Codes) -> None:
        seen = ~np.isnan(values)
        if not seen.any():
            return
        for label in (NORMAL, ALERT):
            self._rows[label] += int((labels[seen] == label).sum())
        if self._kind == "switch":
            self._model.partial_fit(values[seen, None], labels[seen].tolist())
        else:
            known = set(self._known())
            most = MAX_WORDS if self._kind == "text" else MAX_EVENTS
            for extra, label in zip(extras[seen], labels[seen].tolist(), strict=True):
                found = self._found(extra)
                # Part of the room is kept for what the rare alerts bring.
                room = max((most if label == ALERT else most * 3 // 4) - len(known), 0)
                known.update(list(islice((key for key in found if key not in known), room)))
                if found := {key: count for key, count in found.items() if key in known}:
                    self._model.learn_one(found, label)
        self._refresh()

    def _found(self, extra: dict[str, Any] | None) -> dict[str, float]:
        report = extra.get(self.name) if extra else None
        if isinstance(report, str):
            return dict.fromkeys(tokens(report), 1.0)
        counts = [(key, count) for key, count in sorted((report or {}).items()) if count > 0]
        # Events come in bursts, so a huge count is not that many independent witnesses.
        share = _MAX_TOTAL / max(sum(count for _, count in counts), _MAX_TOTAL)
        return {key[: 5 * _MAX_LENGTH]: count * share for key, count in counts[:MAX_TOKENS]}

    def _known(self) -> Collection[str]:
        if not hasattr(self._model, "classes_"):
            return ()
        names = self._model.vocabulary_ if self._kind == "text" else self._model.feature_names_in_
        return list(names)

    def _refresh(self) -> None:
        self._ratios: dict[str, float] = {}
        if len(getattr(self._model, "classes_", ())) < 2:
            return
        logs, counts = self._model.feature_log_prob_, self._model.feature_count_
        if self._kind == "switch":
            logs = np.hstack((logs, np.log(-np.expm1(logs))))
            counts = np.hstack((counts, self._model.class_count_[:, None] - counts))
        ratios = logs[ALERT] - logs[NORMAL]
        # Smoothing flatters the smaller class: what no alert has shown cannot speak for one.
        ratios = np.where(counts[ALERT] > 0, ratios, np.minimum(ratios, 0.0))
        keys = ("on", "off") if self._kind == "switch" else self._known()
        self._ratios = dict(zip(keys, ratios.tolist(), strict=True))
