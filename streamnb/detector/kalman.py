"""The Kalman filter that every kind of expectation is fitted with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamnb.readings.block import Floats, Mask
from streamnb.readings.columns import PerSensor

MONTH = 30.0
"""In days, as are all times here."""
BINS = 16
"""A batch is learned from at most this many means, so a reading costs little at any pace."""
_SURPRISE = 16.0
"""No batch counts as more than this many times as variable as was expected."""
_UNSEEN_SHARE, _UNSEEN_WORTH = 0.07, 0.5
"""Until it is seen, an error has this share of the others' variance, as firmly as so many bins."""
_FIRST_SHARE, _FIRST_WORTH = 0.02, 4.0
"""The search for each error's variance starts at this share of the sensor's, which fades over so
many degrees of freedom."""
_FIRST_ROUNDS = 3
"""Of that search, for each batch, while there is little evidence."""
_RELEVANCE = 0.1, 100.0
"""How far the data may shrink and stretch the prior variance of a coefficient."""
_SLOW = 10.0
"""In days: an error with a longer time constant is also judged by how old forecasts fare."""
_MISS = 9.0
"""An old forecast's squared error counts for at most this many times what was expected."""
_FLOOR_DAYS, _FLOOR_POWER = (0.05, 60.0), 0.7
"""A quick error has at least (its time constant, within these days, over the longer) to this power
of what the slow ones do in a month. Else the fit to a smooth sensor would rest on single steps."""
_CHUNK = 2**16
"""The most products to hold at once, so that they stay in the processor's cache."""


class Batch(NamedTuple):
    """Readings to learn, in order of time."""

    days: Floats
    """(rows,)"""
    terms: Floats
    """(rows, terms)"""
    values: Floats
    """(rows, sensors), NaN where there is nothing to learn."""


class _Bins(NamedTuple):
    """A batch as the means of neighbouring rows, and the scatter of the rows about those."""

    days: Floats
    counts: Floats
    """(sensors, bins)"""
    means: Floats
    """(sensors, bins, terms and then the value)"""
    scatter: Floats | None
    """(sensors, terms and the value, the same), or None if each bin is one row."""

    @classmethod
    def of(cls, batch: Batch) -> _Bins:
        size = -(-len(batch.days) // BINS)
        starts, seen = np.arange(0, len(batch.days), size), ~np.isnan(batch.values)
        values = np.where(seen, batch.values, 0.0)

        def stacked(table: Floats | Mask) -> Floats:
            padded = np.zeros((len(starts) * size, table.shape[1]))
            padded[: len(table)] = table
            return padded.reshape(len(starts), size, -1)

        counts = np.add.reduceat(seen, starts, dtype=float).T
        terms = (stacked(seen).mT @ stacked(batch.terms)).swapaxes(0, 1)
        sums = np.concatenate((terms, np.add.reduceat(values, starts).T[:, :, None]), axis=2)
        means = sums / np.maximum(counts, 1)[:, :, None]
        days = np.add.reduceat(batch.days, starts) / np.diff(starts, append=len(seen))
        if size == 1:
            return cls(days, counts, means, None)
        scatter = np.empty((len(counts), sums.shape[2], sums.shape[2]))
        scatter[:, :-1, :-1] = batch.terms.T @ batch.terms
        for sensor in np.flatnonzero(~seen.all(axis=0)):
            own = batch.terms[seen[:, sensor]]
            scatter[sensor, :-1, :-1] = own.T @ own
        scatter[:, -1, :-1] = scatter[:, :-1, -1] = values.T @ batch.terms
        scatter[:, -1, -1] = (values * values).sum(axis=0)
        return cls(days, counts, means, scatter - sums.mT @ means)


class KalmanFilter(PerSensor):
    """Regression with Ornstein-Uhlenbeck errors, for sensors that share their terms x:

        y(t) = x(t) . b + e_1(t) + ... + e_k(t) + noise
        cov(e_i(t), e_i(s)) = q_i exp(-|t - s| / tau_i),  var(noise) = q_0

    This is de Jong's augmented filter. The errors' filter runs on y and on each term alike
    (`errors`, `covariance`), and the products of its whitened innovations add up in `gram`. So b
    is the generalised least squares fit, under a prior that may change at any time. The variances
    q follow the Fellner-Schall update, which has restricted maximum likelihood as its fixed point.

    `gram` and `covariance` are in units of `_unit`, the variance of the error over one day, so a
    spell in which a sensor was thought precise weighs no more than any other.
    """

    SAVED = ("gram", "errors", "covariance", "evidence", "relevance", "time")

    def __init__(self, names: Sequence[str], terms: int, time_constants: Sequence[float]) -> None:
        super().__init__(names)
        sensors, count = len(names), len(time_constants)
        self._rates = 1 / np.array(time_constants, float)
        days = np.append(0.0, time_constants)
        self._slow = days > _SLOW
        self._floors = (np.clip(days, *_FLOOR_DAYS) / _FLOOR_DAYS[1]) ** _FLOOR_POWER * ~self._slow
        self._daily, self._monthly = self._growth(1.0), self._growth(MONTH) * self._slow
        self.gram = np.zeros((sensors, terms + 1, terms + 1))
        self.errors = np.zeros((sensors, count, terms + 1))
        self.covariance = np.zeros((sensors, count, count))
        self.evidence = np.zeros((sensors, 2, count + 1))
        """For each variance, a sum of squares and its degrees of freedom."""
        self.relevance = np.ones((sensors, terms))
        self.time = np.full(sensors, -np.inf)
        """When `errors` hold."""

    def solve(self, prior: Floats, spread: Floats, least: Floats) -> None:
        """Work out the posterior from what has been learned.

        Args:
            prior: (terms,) each coefficient's variance, as a share of `spread`.
            spread: (sensors,) the variance of each sensor's values.
            least: (sensors,) the least variance of its noise, above 0.
        """
        self._prior, self._least = prior * np.maximum(spread, least)[:, None], least
        self._first = np.maximum(_FIRST_SHARE * spread, least)
        self._estimate(self.evidence)
        terms = len(prior)
        precision = self.gram[:, :-1, :-1].copy()
        ridge = self._unit[:, None] / (self._prior * self.relevance)
        # The last part keeps the matrix invertible where a sensor is all but exact.
        precision.reshape(len(ridge), -1)[:, :: terms + 1] += ridge + 1e-12 * _diagonal(precision)
        inverse = _inverse(precision)
        self.coefficients: Floats = _times(inverse, self.gram[:, :-1, -1])
        slopes = self.errors[:, :, :-1]
        errors = self.errors[:, :, -1] - _times(slopes, self.coefficients)
        self.mean: Floats = np.concatenate((self.coefficients, errors), axis=1)
        """(sensors, terms and errors)"""
        shared = -slopes @ inverse
        self._joint = np.empty((len(errors), self.mean.shape[1], self.mean.shape[1]))
        """The covariance of `mean`, less the errors' stationary variance."""
        self._joint[:, :terms, :terms], self._joint[:, terms:, :terms] = inverse, shared
        self._joint[:, :terms, terms:] = shared.mT
        self._joint[:, terms:, terms:] = self.covariance - shared @ slopes.mT - self._stationary()
        self._joint *= self._unit[:, None, None]
        self._total, self._noise = self.variances.sum(axis=1)[:, None], self.variances[:, :1]
        self.latest = float(self.time.max())
        """The day of the newest reading learned."""

    def forecast(self, terms: Floats, decay: Floats) -> tuple[Floats, Floats]:
        """(rows, sensors) the predictive mean and variance, from (terms, rows) and `decay`."""
        design = np.concatenate((terms, decay))
        size, rows = design.shape
        variance, flat = np.empty((len(self.mean), rows)), self._joint.reshape(-1, size)
        step = max(_CHUNK // len(flat), 64)
        for start in range(0, rows, step):
            part = design[:, start : start + step]
            products = flat.dot(part).reshape(len(variance), size, -1)
            np.einsum("str,tr->sr", products, part, out=variance[:, start : start + step])
        return self.mean.dot(design).T, np.maximum(variance + self._total, self._noise).T

    def decay(self, ahead: Floats) -> Floats:
        """(errors, rows) the share of each error that is left after so many days."""
        decay: Floats = np.exp(self._rates[:, None] * -ahead)
        return decay

    def growth(self, ahead: float) -> Floats:
        """(sensors,) the variance of the noise and of what the errors do in so many days."""
        growth: Floats = self.variances @ self._growth(ahead)
        return growth

    def _growth(self, ahead: float) -> Floats:
        return np.append(1, -np.expm1(-2 * ahead * self._rates))

    def score(self, errors: Floats, variance: Floats, decay: Floats, days: float) -> None:
        """Take in the `errors` of old forecasts, as `days` of evidence on the slow errors.

        Real errors are smoother than the model has them, so single steps understate them.
        """
        seen, slow = ~np.isnan(errors), self.variances[:, 1:] * self._slow[1:]
        weights = np.where(seen, days / variance, 0.0) / np.maximum(seen.sum(axis=0), 1)
        ratios = np.where(seen, np.minimum(errors**2 / variance, _MISS), 0.0)
        self.evidence[:, 0, 1:] += ((1 - decay**2) @ (weights * ratios)).T * slow * slow
        self.evidence[:, 1, 1:] += ((1 - decay**2) @ weights).T * slow

    def restate(self, change: Floats) -> None:
        """Carry on with new terms, which are `change` @ the old ones."""
        whole = np.eye(len(change) + 1)
        whole[:-1, :-1] = change
        self.gram, self.errors = whole @ self.gram @ whole.T, self.errors @ whole.T

    def learn(self, batch: Batch, keep: Floats, keep_errors: Floats) -> None:
        """Keep a share of each sensor's fit and of its variances, and take in `batch`.

        Its bins are one vector observation. `solve` must come before and after.
        """
        bins = _Bins.of(batch)
        now = max(self.latest, float(bins.days[-1]))
        days = np.append(bins.days, now)
        decay = self.decay(np.abs(days - self.latest))
        # The covariance of what each error does afresh, at the bins and then `now`.
        fresh = np.exp(-self._rates[:, None, None] * np.abs(days - days[:, None]))
        fresh -= decay[:, :, None] * decay[:, None]
        inner, before, after = fresh[:, :-1, :-1], decay[:, :-1], decay[:, -1]
        innovations = bins.means - before.T @ self.errors
        unseen = self.evidence[:, 1].sum(axis=1) == 0
        self.covariance = np.where(unseen[:, None, None], self._stationary(), self.covariance)

        past = self.evidence * keep_errors[:, None, None]
        for _ in range(_FIRST_ROUNDS if (past[:, 1].sum(axis=1) < BINS).any() else 1):
            self.evidence = past + self._weigh(bins, innovations, inner, before)
            self._estimate(self.evidence)
        variance = _diagonal(self._joint)[:, : self._prior.shape[1]]
        need = np.clip((self.coefficients**2 + variance) / self._prior, *_RELEVANCE)
        self.relevance = np.where(bins.counts.sum(axis=1, keepdims=True) > 0, need, self.relevance)

        shares = self.variances / self._unit[:, None]
        precision = _inverse(self._innovation_covariance(bins, inner, before))
        self.gram = keep[:, None, None] * self.gram + innovations.mT @ (precision @ innovations)
        if bins.scatter is not None:
            self.gram += bins.scatter / shares[:, :1, None]
        cross = shares[:, 1:, None] * fresh[:, -1, :-1] + after[:, None] * (
            self.covariance @ before
        )
        gain = cross @ precision
        self.errors = after[:, None] * self.errors + gain @ innovations
        carried = after[:, None] * self.covariance * after + self._stationary() * fresh[:, -1, -1]
        carried -= gain @ cross.mT
        self.covariance, self.time = (carried + carried.mT) / 2, np.full(len(self.time), now)

    def _innovation_covariance(self, bins: _Bins, fresh: Floats, decay: Floats) -> Floats:
        """(sensors, bins, bins) in units, given the coefficients. An empty bin's is vast."""
        size = len(bins.days)
        own = (self.variances[:, :1] / np.maximum(bins.counts, 1e-20))[:, :, None]
        shared = (self.variances[:, 1:] @ fresh.reshape(-1, size * size)).reshape(-1, size, size)
        new = (shared + own * np.eye(size)) / self._unit[:, None, None]
        covariance: Floats = new + decay.T @ self.covariance @ decay
        return covariance

    def _weigh(self, bins: _Bins, innovations: Floats, fresh: Floats, decay: Floats) -> Floats:
        """What a batch adds to `evidence`, from the errors of the fit as it stood before."""
        terms, size, unit = innovations[:, :, :-1], len(bins.days), self._unit[:, None, None]
        uncertainty = self._joint[:, : terms.shape[2], : terms.shape[2]]
        covariance = unit * self._innovation_covariance(bins, fresh, decay)
        precision = _inverse(covariance + terms @ uncertainty @ terms.mT)
        contrast = np.concatenate((-self.coefficients, np.ones((len(terms), 1))), axis=1)
        scores = _times(precision, _times(innovations, contrast))
        # The squares that were seen, and those that were expected, along each error's covariance.
        pair = np.stack((scores[:, :, None] * scores[:, None], precision), axis=1)
        noise = (_diagonal(pair) * ((bins.counts > 0) / np.maximum(bins.counts, 1))[:, None]).sum(2)
        errors = pair.reshape(-1, 2, size * size) @ fresh.reshape(-1, size * size).T
        found = np.concatenate((noise[:, :, None], errors), axis=2) * self.variances[:, None]
        if bins.scatter is not None:
            freedom = np.maximum(bins.counts - 1, 0).sum(axis=1)
            squares = np.vecdot(contrast, _times(bins.scatter, contrast))
            misfit = (bins.scatter[:, :-1, :-1] * uncertainty).sum(axis=(1, 2))
            expected = self.variances[:, 0] * np.maximum(freedom, 1) + np.abs(misfit)
            worth = freedom * (self.variances[:, 0] * freedom / expected)
            found[:, 0, 0] += worth * squares / expected
            found[:, 1, 0] += worth
        found[:, 1] = np.maximum(found[:, 1], 0.0)
        found[:, 0] = np.clip(found[:, 0], 0.0, _SURPRISE * found[:, 1]) * self.variances
        return found

    def _estimate(self, evidence: Floats) -> None:
        squares, freedom = evidence[:, 0], evidence[:, 1]
        total = freedom.sum(axis=1)
        seen = _UNSEEN_SHARE * squares.sum(axis=1) / (total + _UNSEEN_WORTH)
        guess = (seen + self._first * np.exp(-total / _FIRST_WORTH))[:, None]
        variances = (squares + _UNSEEN_WORTH * guess) / (freedom + _UNSEEN_WORTH)
        self.variances: Floats = np.maximum(
            variances, np.outer(variances @ self._monthly, self._floors)
        )
        """(sensors, the noise and then each error)"""
        self.variances[:, 0] = np.maximum(self.variances[:, 0], self._least)
        self._unit: Floats = self.variances @ self._daily

    def _stationary(self) -> Floats:
        """(sensors, errors, errors) in units: their covariance when nothing is known of them."""
        return (self.variances[:, 1:] / self._unit[:, None])[:, :, None] * np.eye(len(self._rates))


def _diagonal(matrices: Floats) -> Floats:
    return matrices.diagonal(0, -2, -1)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = (matrices @ vectors[:, :, None])[:, :, 0]
    return products


def _inverse(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.inv(matrices), np.float64)
