"""Replay and its scores, charts, the two reports, and exports."""

from streamnb.reports.attendance import Attendance
from streamnb.reports.charts import Chart, Frame
from streamnb.reports.export import export_station
from streamnb.reports.journal import Digest, Journal
from streamnb.reports.pages import furnish
from streamnb.reports.period import period_report, report_station
from streamnb.reports.replay import Replay, realistic_delay
from streamnb.reports.report import Report
from streamnb.reports.summary import performance_of, replay_lines, too_wide
from streamnb.reports.traces import Points
from streamnb.reports.verdict_csv import VerdictWriter

__all__ = [
    "Attendance",
    "Chart",
    "Digest",
    "Frame",
    "Journal",
    "Points",
    "Replay",
    "Report",
    "VerdictWriter",
    "export_station",
    "furnish",
    "performance_of",
    "period_report",
    "realistic_delay",
    "replay_lines",
    "report_station",
    "too_wide",
]
