"""The state on disk: SQLite, migrations, and learning again from stored readings."""

from streamnb.store.amendments import SpanLabel
from streamnb.store.archive import StoredValue, Stretch
from streamnb.store.corrections import correct_values
from streamnb.store.database import FILE, CorruptError, DiskError, InUseError, Store
from streamnb.store.hindsight import Reread
from streamnb.store.labelling import reviewed_until
from streamnb.store.losses import LOSS_CAUSES
from streamnb.store.migrations import open_store
from streamnb.store.offline import (
    back_up,
    is_running,
    read_latest,
    read_progress,
    read_request,
    read_status,
    train_station,
)
from streamnb.store.records import THINNED_NAMES, Column
from streamnb.store.registry import NoStationError, StationRegistry
from streamnb.store.requests import Request, Requests
from streamnb.store.revisions import add_labels, remove_labels, replace_instrument
from streamnb.store.steps import Chore, Steps, advance
from streamnb.store.stored_station import StoredStation
from streamnb.store.trail import AuditEntry, Episode, Trail

__all__ = [
    "FILE",
    "LOSS_CAUSES",
    "THINNED_NAMES",
    "AuditEntry",
    "Chore",
    "Column",
    "CorruptError",
    "DiskError",
    "Episode",
    "InUseError",
    "NoStationError",
    "Request",
    "Requests",
    "Reread",
    "SpanLabel",
    "StationRegistry",
    "Steps",
    "Store",
    "StoredStation",
    "StoredValue",
    "Stretch",
    "Trail",
    "add_labels",
    "advance",
    "back_up",
    "correct_values",
    "is_running",
    "open_store",
    "read_latest",
    "read_progress",
    "read_request",
    "read_status",
    "remove_labels",
    "replace_instrument",
    "reviewed_until",
    "train_station",
]
