"""A station: screen, limits, alarms and sensor health. No I/O and no clock."""

from streamnb.station.alarms import AlarmKey, Alarms
from streamnb.station.coverage import MISSED, dam_instruments
from streamnb.station.derivation import Derivation
from streamnb.station.limits import ACTION, WARNING
from streamnb.station.modelling import Replacement
from streamnb.station.own_labels import with_own_labels
from streamnb.station.repeats import Repeats
from streamnb.station.screen import Screen
from streamnb.station.station import Station
from streamnb.station.verdicts import BAND, CAUSES, Change, Verdicts, finite, rounded

__all__ = [
    "ACTION",
    "BAND",
    "CAUSES",
    "MISSED",
    "WARNING",
    "AlarmKey",
    "Alarms",
    "Change",
    "Derivation",
    "Repeats",
    "Replacement",
    "Screen",
    "Station",
    "Verdicts",
    "dam_instruments",
    "finite",
    "rounded",
    "with_own_labels",
]
