"""One self-contained HTML page about a replay."""

from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

from streamnb.readings.units import DAY
from streamnb.reports import summary
from streamnb.reports.charts import Frame, sensor_charts
from streamnb.reports.evidence import Evidence
from streamnb.reports.pages import fitted, report_template
from streamnb.reports.replay import Replay
from streamnb.reports.thresholds import Thresholds
from streamnb.station import Verdicts

_DIGIT_WIDTH = 16


class Report:
    """Give it every block of a replay's verdicts, then render it.

    Args:
        thresholds: Whether to score other thresholds too, which tells little of a history with no
            alert labels.
    """

    def __init__(self, replay: Replay, thresholds: bool = True) -> None:
        self._replay = replay
        self._evidence = Evidence(replay.config)
        self._thresholds = Thresholds(replay.config.model.miss_cost) if thresholds else None

    def add(self, verdicts: Verdicts) -> None:
        """Take in the verdicts that the replay has just given."""
        self._evidence.add(verdicts, self._replay.scores)
        if self._thresholds:
            self._thresholds.add(verdicts)

    def render(
        self, station: str, files: Sequence[str], zone: ZoneInfo, assumed_normal: bool = False
    ) -> str:
        """The page, with times on the clocks of `zone`. Charts lose detail until it is small."""
        evidence, whole = self._evidence, self._evidence.traces()
        first, last = whole.span
        frame = Frame.of(whole, first, last, zone)
        template = report_template("replay.html", zone, seconds=last - first < DAY)
        facts = self._facts(frame) | {"station": station, "files": files}

        def render(coarser: int) -> str:
            traces = whole.thinned(whole.step * coarser)
            charts = sensor_charts(evidence.config, traces, frame, evidence.alarmed)
            return template.render(
                facts, traces=traces, charts=charts, assumed_normal=assumed_normal
            )

        return fitted(render)

    def _facts(self, frame: Frame) -> dict[str, Any]:
        evidence, scores = self._evidence, self._replay.scores
        alarms = evidence.alarms.entries()
        numbers: list[tuple[int, int]] = []
        for entry in alarms:
            x = int(frame.across(entry.run.start))
            if not numbers or x - numbers[-1][0] > _DIGIT_WIDTH * len(f"{numbers[-1][1]} "):
                numbers.append((x, entry.run.number))
        return {
            "config": evidence.config,
            "label_delay": self._replay.label_delay,
            "scores": scores,
            "counts": summary.counts(scores),
            "figures": summary.figures(scores),
            "caveat": summary.caveat(scores),
            "sensor_rows": summary.replay_rows(self._replay),
            "alarms": alarms,
            "trends": evidence.trends,
            "trend_count": evidence.trend_count,
            "events": evidence.events.entries(),
            "thresholds": self._thresholds.scores if self._thresholds else {},
            "frame": frame,
            "alarm_numbers": numbers,
        }
