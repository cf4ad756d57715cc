"""A station: screen, formulas, limits, alarms and sensor health. No I/O and no clock."""

from streamnb.station.alarms import ALARM_CAUSES, AlarmKey, Alarms
from streamnb.station.breaches import Breaches
from streamnb.station.clock import scan_times
from streamnb.station.coverage import dam_instruments
from streamnb.station.formulas.derivation import Derivation
from streamnb.station.formulas.hindsight import as_they_stand
from streamnb.station.formulas.joining import ONE_ROUND
from streamnb.station.formulas.past import NO_PAST, Past
from streamnb.station.formulas.signal import NEIGHBOURS, UNKNOWN_HORIZON
from streamnb.station.limits import Limits
from streamnb.station.modelling import Replacement
from streamnb.station.own_labels import with_own_labels
from streamnb.station.reading import ACTION, WARNING
from streamnb.station.repeats import Repeats
from streamnb.station.screen import Screen
from streamnb.station.station import Station
from streamnb.station.verdicts import BAND, CAUSES, Change, Verdicts, finite, rounded

__all__ = [
    "ACTION",
    "ALARM_CAUSES",
    "BAND",
    "CAUSES",
    "NEIGHBOURS",
    "NO_PAST",
    "ONE_ROUND",
    "UNKNOWN_HORIZON",
    "WARNING",
    "AlarmKey",
    "Alarms",
    "Breaches",
    "Change",
    "Derivation",
    "Limits",
    "Past",
    "Repeats",
    "Replacement",
    "Screen",
    "Station",
    "Verdicts",
    "as_they_stand",
    "dam_instruments",
    "finite",
    "rounded",
    "scan_times",
    "with_own_labels",
]
