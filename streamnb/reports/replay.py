"""Run history through a fresh station."""

import time

from streamnb.config import StationConfig
from streamnb.readings.block import Block, Floats, Performance
from streamnb.readings.times import LATEST
from streamnb.readings.units import DAY
from streamnb.reports.scores import Scores
from streamnb.station import AlarmKey, Station, Verdicts, as_they_stand, scan_times


class Replay:
    """A station that starts with nothing learned and stores nothing, and its scores so far."""

    def __init__(self, config: StationConfig, label_delay: int = 0) -> None:
        self.config = config
        self.label_delay = label_delay
        self.scores = Scores()
        self._station = Station(config, label_delay=label_delay)
        self._now = time.time_ns()

    def process(self, block: Block) -> Verdicts:
        """Judge and score the next readings."""
        verdicts = self._station.process(block, self._now)
        self.scores.add(verdicts.timing.time, block.label, verdicts.status, verdicts.alarm)
        return verdicts

    def standing(self, block: Block, verdicts: Verdicts) -> Floats:
        """A processed block's values, with those derived from all the readings so far."""
        derivation = self._station.derivation
        times = scan_times(block.time, verdicts.timing.time, self._now)
        return as_they_stand(self.config, times, block.values, lambda _: derivation)

    def performance(self) -> dict[str, Performance]:
        return self._station.detector.performance()

    def active_alarms(self) -> list[AlarmKey]:
        """At the end, when no more inputs will come."""
        self._station.check_overdue(LATEST)
        return self._station.alarms.active()


def realistic_delay(span: int) -> int:
    """How long labels wait at a site with a monthly review; less if the history is too short."""
    return min(30 * DAY, span // 10)
