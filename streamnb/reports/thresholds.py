"""How the verdicts move with the threshold."""

import numpy as np

from streamnb.readings.block import ALERT, NORMAL
from streamnb.reports.scores import Scores
from streamnb.station import ACTION, Verdicts

_FACTORS = (0.001, 0.1, 1, 10, 1000)


class Thresholds:
    """The scores of one replay's `p_alert` at several values of `miss_cost`, lowest first.

    They are of verdicts, so each run of alerts counts as an alarm. The real alarm follows the
    sensors that an alert is blamed on, which only a replay at that setting can tell.
    """

    def __init__(self, miss_cost: float) -> None:
        self.scores = {miss_cost * factor: Scores() for factor in _FACTORS}

    def add(self, verdicts: Verdicts) -> None:
        p_alert, past_limit = verdicts.p_alert, (verdicts.why & ACTION).any(axis=1)
        for cost, scores in self.scores.items():
            alert = (p_alert * cost > 1 - p_alert) | past_limit
            status = np.where(alert, ALERT, NORMAL).astype(np.int8)
            scores.add(verdicts.timing.time, verdicts.block.label, status, alarm=alert)
