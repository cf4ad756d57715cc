"""The odds of an alert, from the gauges' features."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from streamnb.bayes.gaussian import GaussianNB
from streamnb.bayes.moments import Gaussian
from streamnb.config import ModelConfig
from streamnb.detector.forecaster import HALF_LIFE
from streamnb.readings.block import ALERT, NORMAL, Codes, Floats, Mask, State, Times
from streamnb.readings.columns import PerSensor, clip, matching

LASTING, SUDDEN = 1, 2
"""The bits of a deviation's shape: it has stood for three readings; it arose within a few."""
CERTAIN = 250.0
"""In log odds; more evidence than this changes nothing."""
_EVENT_ROWS = 60.0
"""An event's readings count in full up to here, and then less and less."""
_CORE, _ALERT_CORE = 4.0, 60.0
"""In sigmas: each class's features are winsorised here. The term beside it has the rest."""
_PRIOR_ROWS = 20.0
"""What is assumed before any label is held as firmly as so many readings."""
_EDGES = 2 * np.sqrt(2) ** np.arange(14)
"""In sigmas. Deviations are counted in bins between these, and none is routine beyond the last."""
_BINS = len(_EDGES) + 1
_LOG_WIDTH = 2 * np.log(_EDGES[1] / _EDGES[0])
"""Of a bin, on both sides of 0."""
_SMOOTH = 0.5 * np.eye(_BINS) + 0.25 * (np.eye(_BINS, k=1) + np.eye(_BINS, k=-1))
_SMOOTH[0] = _SMOOTH[:, 0] = 0
_SIZES = 0.7 * np.clip((3.5 / np.append(1, _EDGES)) ** 6, 0.004, 1)
"""By bin, |z| times the density of a first fault's z: small faults are the commonest."""
_FIRST_FAULT = np.array([[0.25], [20.0], [0.25], [20.0]]) * _SIZES
"""By shape and bin. Faults last, and normal deviations mostly pass."""
_CROSSINGS = np.array([[4.2, 3.3, 4.2, 3.3], [8.2] * 4])[:, :, None]
"""In sigmas, by feature and shape: where the heavy tail that is assumed before any label falls
below a lone sensor's first fault, at the default prior."""
_TAIL_POWER = 12
"""How much faster than the first fault that tail falls, as a power of |z|."""
_HEAVY_TAIL = ModelConfig().alert_prior / 2 * _FIRST_FAULT * _CROSSINGS**_TAIL_POWER
_LARGEST_TAIL = 0.03
"""Of |z| times the tail's density, which leaves the centre to the Gaussian."""
_COMMON, _ELSEWHERE = 0.015, np.array([0.2, 0.0])[:, None, None]
"""Where the odds of an alert are past the first, this share of the excess, by feature, is taken to
be first faults in any sensor. Rare events say little of the sensors that they did not touch."""
_HABIT = 1.0
"""A size of deviation starts to be routine once it has come at more refits than this."""


class Likelihoods(NamedTuple):
    """Each is against the normal class. With no value, there is no evidence."""

    unfamiliar: Floats
    """(rows, features) the odds that this one shows a fault of a kind never labelled."""
    familiar: Floats | None
    """(rows, sensors) the log-likelihood ratio of the alert class, once there is one."""


class Classifier(PerSensor):
    """Gaussian naive Bayes, with one term beside each of its classes. For features z:

        normal      f(z_j) = N(z_j; theta_[0, j], var_[0, j]) + heavy_tail_j(z_j)
        familiar    prior * prod_j N(z_j; theta_[1, j], var_[1, j]) / f(z_j), over the levels
        unfamiliar  sum_j first_fault_j(z_j) / f(z_j)

    The odds of an alert are familiar + unfamiliar. `first_fault` is any one feature off by any
    amount, and needs no label. Each of the two terms starts as a power law, and adds what labels
    show, from a table with a cell for each sensor, feature, shape and size.
    """

    SAVED = ("normals", "recurred", "alerts", "rows")

    def __init__(self, names: Sequence[str], config: ModelConfig) -> None:
        super().__init__(names)
        self._config, self.bayes = config, GaussianNB()
        self.normals, self.recurred, self.alerts = np.zeros((3, len(names), *_HEAVY_TAIL.shape))
        self.rows = np.zeros(len(names))
        self.tally = dict.fromkeys(("normal", "alert", "run"), 0.0)
        self._first_cell = (
            np.arange(2 * len(names)).reshape(-1, 2).T.reshape(-1, 1) * _FIRST_FAULT.size
        )
        self._refresh()

    def state(self) -> State:
        return super().state() | {"bayes": self.bayes.to_dict(), "tally": dict(self.tally)}

    def restore(self, state: State, kept: Collection[str]) -> None:
        super().restore(state, kept)
        saved, self.tally = GaussianNB.from_dict(state["bayes"]), dict(state["tally"])
        if self.names and hasattr(saved, "classes_"):
            was = dict(zip(*matching(self.names, state["names"], kept), strict=True))
            starts, places = (0, len(state["names"])), range(len(self.names))
            columns = [was[n] + start if n in was else None for start in starts for n in places]
            self.bayes = saved.select_features(columns)
        self._refresh()

    def _refresh(self) -> None:
        tally, rows = self.tally, self.rows[:, None, None, None] + _PRIOR_ROWS
        given = self._config.alert_prior / (1 - self._config.alert_prior)
        learned = tally["alert"] / (tally["normal"] + _PRIOR_ROWS)
        scale = 1.0 if self._config.learn_prior else given / (given + learned)
        self.prior = scale * (given + learned)
        """The prior odds of a familiar alert."""
        anywhere = np.maximum(given, (learned - _COMMON) * _ELSEWHERE) / max(2 * len(self.names), 1)
        faults = anywhere * _FIRST_FAULT + self.alerts @ _SMOOTH / (rows * _LOG_WIDTH)
        self._first_fault = scale * faults.ravel()
        seen = np.maximum.accumulate((self.normals @ _SMOOTH)[..., ::-1], axis=3)[..., ::-1]
        routine = seen * (1 - _HABIT / np.maximum(self.recurred, _HABIT)) / (rows * _LOG_WIDTH)
        routine[..., 0] = routine[..., -1] = 0
        self._routine, self._tail = routine.ravel(), (_HEAVY_TAIL + 0 * rows).ravel()

        mean, variance = np.zeros((2, 2, 2 * (count := len(self.names)), 1))
        if classes := list(getattr(self.bayes, "classes_", ())):
            mean[classes, :, 0], variance[classes, :, 0] = self.bayes.theta_, self.bayes.var_
        # Features come in sigmas, so N(0, 1) is the normal class's prior, and none is narrower.
        trust = np.tile(self.rows / (self.rows + _PRIOR_ROWS), 2)[:, None]
        variance = np.maximum(variance, 1.0)
        self.spread = np.sqrt(1 + (variance[NORMAL] - 1) * trust)
        self._normal = Gaussian.of(mean[NORMAL] * trust, self.spread**2)
        self._alert = (
            Gaussian.of(mean[ALERT, :count], variance[ALERT, :count]) if ALERT in classes else None
        )

    def weigh(self, sigmas: Floats, shapes: Codes) -> Likelihoods:
        z, cells = sigmas.T, self._cells(sigmas, shapes)
        inverse = 1 / np.maximum(np.abs(z), _EDGES[1])
        assumed = self._tail.take(cells) * inverse**_TAIL_POWER
        heavy_tail = (np.minimum(assumed, _LARGEST_TAIL) + self._routine.take(cells)) * inverse
        normal = np.exp(np.maximum(_log_density(self._normal, z), -CERTAIN)) + heavy_tail
        unfamiliar = np.fmax(self._first_fault.take(cells) * inverse / normal, 0.0).T
        if self._alert is None:
            return Likelihoods(unfamiliar, None)
        familiar = _log_density(self._alert, z[: len(self.names)]) - np.log(
            normal[: len(self.names)]
        )
        familiar[np.isnan(familiar)] = 0.0
        return Likelihoods(unfamiliar, familiar.T)

    def thresholds(self) -> Floats:
        """(2, sensors) in sigmas: the least sudden, lasting level and jump that are an alert."""
        sizes = np.geomspace(2, _EDGES[-1], 100)
        sigmas = sizes[:, None] + np.zeros(2 * len(self.names))
        odds = self.weigh(sigmas, np.full(sigmas.shape, LASTING | SUDDEN, np.int8)).unfamiliar
        alert = odds * self._config.miss_cost > 1
        return np.where(alert.any(axis=0), sizes[alert.argmax(axis=0)], np.nan).reshape(2, -1)

    def _cells(self, sigmas: Floats, shapes: Codes) -> Times:
        """(features, rows) each one's place in the tables."""
        cells: Times = _EDGES.searchsorted(np.abs(sigmas.T)) + (shapes.T * _BINS + self._first_cell)
        return cells

    def learn(
        self, sigmas: Floats, shapes: Codes, alert: Mask, others: Floats, days: float
    ) -> None:
        """Learn labelled rows in order, whose normal ones stand for `days`.

        `others` is each row's evidence from other kinds of sensor, in log odds.
        """
        keep, weights = 0.5 ** (days / HALF_LIFE), np.ones(len(alert))
        self._learn_heavy_tail(self._cells(sigmas, shapes), ~np.isnan(sigmas.T) & ~alert, keep)
        self.tally["normal"] += int((~alert).sum())
        if alert.any():
            places = np.arange(1, len(alert) + 1)
            run = places - np.maximum.accumulate(np.where(alert, -self.tally["run"], places))
            weights[alert] = np.minimum(_EVENT_ROWS / run[alert], 1.0)
            self._learn_first_fault(sigmas[alert], shapes[alert], weights[alert], others[alert])
        self.tally["run"] = float(run[-1]) if alert[-1] else 0.0
        if self.names:
            features = clip(sigmas, np.where(alert, _ALERT_CORE, _CORE)[:, None])
            self.bayes.forget(keep).partial_fit(features, alert.astype(int), sample_weight=weights)
        self._refresh()

    def _learn_heavy_tail(self, cells: Times, normal: Mask, keep: float) -> None:
        counts = np.bincount(cells[normal], minlength=self.normals.size).reshape(self.normals.shape)
        rows = normal[: len(self.names)].sum(axis=1)
        # One excursion is not a habit, so count the refits at which each size was reached. Those
        # of a few readings count in part.
        reached = np.logical_or.accumulate(counts[..., ::-1], axis=3, dtype=bool)[..., ::-1]
        worth = np.minimum(rows / _PRIOR_ROWS, 1)[:, None, None, None]
        self.recurred, self.rows = self.recurred * keep + reached * worth, self.rows * keep + rows
        self.normals, self.alerts = self.normals * keep + counts, self.alerts * keep

    def _learn_first_fault(
        self, sigmas: Floats, shapes: Codes, weights: Floats, others: Floats
    ) -> None:
        """Share each alert among its possible causes, by their odds."""
        unfamiliar, logs = self.weigh(sigmas, shapes)
        total = others + (0.0 if logs is None else logs.sum(axis=1))
        familiar = self.prior * np.exp(np.minimum(total, CERTAIN)) * (total != 0)
        share = weights / (unfamiliar.sum(axis=1) + familiar + 1e-300)
        self.tally["alert"] += float(weights.sum())
        cells, shares = self._cells(sigmas, shapes).ravel(), (unfamiliar.T * share).ravel()
        self.alerts = self.alerts + np.bincount(cells, shares, self.alerts.size).reshape(
            self.alerts.shape
        )


def _log_density(gaussian: Gaussian, values: Floats) -> Floats:
    """Of each value, and NaN for NaN."""
    logs: Floats = np.square(values - gaussian.mean) * gaussian.curvature + gaussian.peak
    return logs
