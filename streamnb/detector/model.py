"""A station's model: it judges rows, and stays as it is until it is given rows to learn."""

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.detector.classifier import CERTAIN, Classifier, Likelihoods
from streamnb.detector.discrete import Discrete
from streamnb.detector.gauges import Features, Gauges
from streamnb.detector.ranges import Ranges
from streamnb.detector.rows import Kept, Rows
from streamnb.readings.block import ALERT, Floats, Judgement, Mask, State, Why
from streamnb.readings.columns import hold, reported, selector

_NO_VETO = -3.0
"""In log odds: the most that gauges and other kinds of sensor count against each other."""
_LIMIT_ODDS = 20.0
"""Of an alert, where a load has only ever been labelled alert."""
_CLEAR = 0.3
"""The odds at which a deviation explains an alert."""
_OFF = 3.0
"""In its own sigmas: a sensor is not blamed just because the others have moved."""
_JUDGED, _WARMING_UP = np.uint16(Why.JUDGED), np.uint16(Why.WARMING_UP)


class Model:
    def __init__(self, config: StationConfig, gauges: Gauges, ranges: Ranges) -> None:
        self._gauges, self._ranges = gauges, ranges
        self._classifier = Classifier(gauges.names, config.model)
        self._event = [False, False]
        """Whether the last row learned was an alert, and whether a deviation explains its event."""
        self._discrete = {
            column: Discrete(name, sensor.kind)
            for column, (name, sensor) in enumerate(config.sensors.items())
            if sensor.kind != "gauge" and name not in config.loads
        }
        self._threshold = 1 / config.model.miss_cost
        self._loads = selector(ranges.names, config.names)
        sensors = config.sensors.values()
        self._needs = np.array(
            [[n in s.explained_by for n in ranges.names] for s in sensors], float
        )
        self._only_load = np.array([name not in gauges.names for name in ranges.names], bool)
        self._unweighed = np.full(len(config.names), _WARMING_UP)

    def state(self) -> State:
        discrete = {sensor.name: sensor.state() for sensor in self._discrete.values()}
        return {
            "classifier": self._classifier.state(),
            "discrete": discrete,
            "event": [*self._event],
        }

    def restore(self, state: State, kept: Kept) -> None:
        self._classifier.restore(state["classifier"], kept.sensors)
        for sensor in self._discrete.values():
            if sensor.name in kept.sensors and sensor.name in state["discrete"]:
                sensor.restore(state["discrete"][sensor.name])
        self._event = list(state["event"])
        self._refresh()

    def _refresh(self) -> None:
        # A load counts as judged too, so that an alarm raised by its learned limit can end.
        judged = self._only_load & self._ranges.known
        self._unweighed[self._loads] = np.where(judged, _JUDGED, _WARMING_UP)

    def thresholds(self) -> Floats:
        return self._classifier.thresholds()

    def judge(self, rows: Rows, found: Features, vouched: Mask | None, trend: Floats) -> Judgement:
        """`vouched` marks the rows known at once to be normal. `trend` is as `Trend` gives it."""
        columns, shape, gauges = self._gauges.columns, rows.values.shape, len(self._gauges.names)
        evidence = self._classifier.weigh(sigmas := found.evidence, found.shapes)
        measured, judged = ~np.isnan(rows.values), np.zeros(shape, bool, "F")
        judged[:, columns] = ~np.isnan(found.own)
        expected, sigma = found.expected, found.sigma * self._classifier.spread[:gauges, 0]
        if found.held is not None and found.held.any():
            # A large jump is shown against the reading before it, if the level does not show it.
            whole = evidence if sigmas is found.sigmas else self._classifier.weigh(*found[:2])
            jumped = (found.held != 0) & (whole.unfamiliar[:, gauges:] > self._threshold)
            judged[:, columns] |= jumped
            jumped &= whole.unfamiliar[:, :gauges] <= self._threshold
            expected = np.where(jumped, rows.values[:, columns] - found.held, expected)
            np.divide(found.held, found.sigmas[:, gauges:], sigma, where=jumped)
        odds = unfamiliar = np.add.reduce(evidence.unfamiliar, axis=1)
        familiar = None if evidence.familiar is None else np.add.reduce(evidence.familiar, axis=1)
        others = None
        if self._discrete:
            others = self._weigh_others(rows, measured, judged)
            total = others.sum(axis=1).clip(_NO_VETO, CERTAIN)
            odds = unfamiliar = unfamiliar * np.exp(total)
            familiar = total + (_NO_VETO if familiar is None else np.maximum(familiar, _NO_VETO))
        if familiar is not None:
            odds = unfamiliar + self._classifier.prior * np.exp(np.minimum(familiar, CERTAIN))

        blamed = None
        if (alert := odds > self._threshold).any():
            blamed = self._blame(evidence, found, odds > 2 * unfamiliar, others, judged)
            blamed &= alert[:, None]
        why = np.where(judged, _JUDGED, self._unweighed * measured)
        known = np.logical_or.reduce(judged, axis=1)
        if self._needs.size:
            bits, lacking = self._check_loads(rows, measured, vouched)
            if bits is not None:
                why[lacking] = 0
                why[:, self._loads] |= bits
                known &= ~bits.any(axis=1)
            if (past := self._ranges.past_limit(rows.loads[:, :, 0])) is not None:
                odds = odds + _LIMIT_ODDS * past.any(axis=1)
                blamed = np.zeros(shape, bool) if blamed is None else blamed
                blamed[:, self._loads] |= past & (odds > self._threshold)[:, None]
        status = known - np.int8(1)
        if blamed is not None:
            why[blamed] |= Why.DEVIATES
            status[blamed.any(axis=1)] = ALERT
        if trend[0].any():
            why[:, columns] |= ((trend[0] != 0) & measured[:, columns]) * np.uint16(Why.TREND)
        tables = np.full((4, *shape[::-1]), np.nan).mT
        tables[0][:, columns], tables[1][:, columns] = expected, sigma
        tables[2:, :, columns] = trend[1:]
        p_alert = np.where(status < 0, np.nan, odds / (1.0 + odds))
        return Judgement(status, p_alert, tables[0], tables[1], why, tables[2], tables[3])

    def _weigh_others(self, rows: Rows, measured: Mask, judged: Mask) -> Floats:
        """The evidence of switches, counts and notes, which are marked as `judged`."""
        others = np.zeros(measured.shape)
        for column, sensor in self._discrete.items():
            if sensor.ready:
                judged[:, column] = measured[:, column]
                others[:, column] = sensor.weigh(rows.values[:, column], rows.extras)
        return others

    def _check_loads(
        self, rows: Rows, measured: Mask, vouched: Mask | None
    ) -> tuple[NDArray[np.uint16], Mask] | tuple[None, None]:
        """The bits of stale and record loads, and the responses that lack a load, if any."""
        held = rows.loads[:, :, 0]
        stale, record = np.isnan(held), self._ranges.records(held, vouched)
        if record is None and not stale.any():
            return None, None
        needed = measured @ self._needs > 0
        bits = (stale & needed) * np.uint16(Why.STALE_LOAD)
        if record is not None:
            bits[record & (needed | measured[:, self._loads])] = Why.RECORD_LOAD
        return bits, stale @ self._needs.T > 0

    def _blame(
        self,
        evidence: Likelihoods,
        found: Features,
        familiar: Mask,
        others: Floats | None,
        judged: Mask,
    ) -> Mask:
        """The sensors that would be behind an alert: those that lead, and any clearly off."""
        columns = self._gauges.columns
        level, jump = np.split(evidence.unfamiliar, 2, axis=1)
        weight = np.zeros(judged.shape) if others is None else others * familiar[:, None]
        likeness = 0.0 if evidence.familiar is None else evidence.familiar
        weight[:, columns] += np.where(familiar[:, None], likeness, level + jump)
        weight[~judged] = -np.inf
        top = weight.max(axis=1, keepdims=True)
        blamed: Mask = weight >= np.minimum(top, top / 2)
        blamed[:, columns] |= np.maximum(level * (np.abs(found.own) > _OFF), jump) > self._threshold
        return blamed & judged

    def learn(self, rows: Rows, found: Features, days: float) -> None:
        """Learn labelled rows, from the features that they had before the gauges learned them."""
        alert, others = rows.label == ALERT, np.zeros(len(rows.label))
        # A row with only loads says nothing of how often the sensors are in alert.
        # Nor does an alert that could not be measured, until `learn_early` is given it.
        told = reported(np.where(alert[:, None], found.own, rows.values[:, self._gauges.columns]).T)
        for column, sensor in self._discrete.items():
            sensor.learn(rows.values[:, column], rows.extras, rows.label)
            others += sensor.weigh(rows.values[:, column], rows.extras) if alert.any() else 0.0
            told |= ~np.isnan(rows.values[:, column])
        before, self._event = self._event, [False, False]
        if self._needs.size and alert.any():
            odds = self._classifier.weigh(found.sigmas, found.shapes).unfamiliar.sum(axis=1)
            marks = np.where(alert, np.where(odds > _CLEAR, 1.0, np.nan), 0.0)
            explained = hold(np.array(before[1:], float), marks[:, None])[1:, 0] > 0
            begins = ~np.append(before[0], alert[:-1])
            self._event, held = [bool(alert[-1]), bool(explained[-1])], rows.loads[alert, :, 0]
            told[alert] &= ~self._ranges.learn_alerts(held, begins[alert], explained[alert])
        if told.any():
            sigmas, shapes = found.evidence.T[:, told].T, found.shapes.T[:, told].T
            self._classifier.learn(sigmas, shapes, alert[told], others[told], days)
        self._refresh()

    def learn_early(self, found: Features) -> None:
        """Learn alerts that came before there was anything to measure them against."""
        alert = np.ones(len(found.sigmas), bool)
        self._classifier.learn(found.evidence, found.shapes, alert, np.zeros(len(alert)), 0.0)
