"""The state on disk: SQLite, migrations, and learning again from stored readings."""

from streamnb.store.amendments import SpanLabel
from streamnb.store.archive import StoredValue, Stretch
from streamnb.store.database import FILE, CorruptError, DiskError, InUseError, Store
from streamnb.store.hindsight import Reread
from streamnb.store.losses import LOSS_CAUSES
from streamnb.store.migrations import open_store
from streamnb.store.offline import (
    back_up,
    is_running,
    read_latest,
    read_progress,
    read_status,
    train_station,
)
from streamnb.store.records import Column
from streamnb.store.registry import NoStationError, StationRegistry
from streamnb.store.stored_station import StoredStation
from streamnb.store.trail import AuditEntry, Episode, Trail

__all__ = [
    "FILE",
    "LOSS_CAUSES",
    "AuditEntry",
    "Column",
    "CorruptError",
    "DiskError",
    "Episode",
    "InUseError",
    "NoStationError",
    "Reread",
    "SpanLabel",
    "StationRegistry",
    "Store",
    "StoredStation",
    "StoredValue",
    "Stretch",
    "Trail",
    "back_up",
    "is_running",
    "open_store",
    "read_latest",
    "read_progress",
    "read_status",
    "train_station",
]
