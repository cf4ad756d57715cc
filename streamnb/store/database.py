"""The state folder: one SQLite file, its format, and the lock that keeps it to one writer."""

import fcntl
import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from streamnb.errors import StreamnbError
from streamnb.readings.block import State
from streamnb.store.packing import DamagedError, pack, unpack, unseal

FORMAT = 3
FILE = "streamnb.db"
SERVICE = ""
"""The station of an audit entry that concerns them all."""
_RESCUED = "rescued.db"
_APPLICATION = int.from_bytes(b"stnb")
# Above this size, reading every page would hold up the start; checksums catch damage on use.
_CHECK_AT_START = 50_000_000
_COMMITS_A_WAL_CHECKPOINT = 128
CORRECTIONS = """CREATE TABLE corrections (
    station INTEGER, seq INTEGER, sensor TEXT, value REAL, PRIMARY KEY (station, seq, sensor))"""
NEW_IN_FORMAT_3 = (
    "CREATE INDEX readings_by_time ON readings "
    "(station, last, first, seq, count, layout, size, thinned, age)",
    """CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY AUTOINCREMENT, station INTEGER, seq INTEGER, base INTEGER,
    stale INTEGER, size INTEGER, model_size INTEGER)""",
    "CREATE INDEX checkpoints_by_station ON checkpoints (station)",
    "CREATE TABLE checkpoint_parts (checkpoint INTEGER, of_model INTEGER, data BLOB)",
    "CREATE INDEX parts_by_checkpoint ON checkpoint_parts (checkpoint, of_model)",
    """CREATE TABLE commands (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL, progress TEXT NOT NULL, request TEXT NOT NULL)""",
    "CREATE INDEX commands_by_key ON commands (key)",
)
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
BEGIN;
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE stations (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, served INTEGER, state BLOB);
CREATE TABLE layouts (id INTEGER PRIMARY KEY, station INTEGER, columns TEXT NOT NULL);
CREATE INDEX layouts_by_station ON layouts (station);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY, station INTEGER, seq INTEGER, count INTEGER, first INTEGER,
    last INTEGER, layout INTEGER, head BLOB, body BLOB, extras BLOB,
    size INTEGER, thinned INTEGER, age INTEGER);
{";".join(NEW_IN_FORMAT_3)};
CREATE TABLE labels (
    id INTEGER PRIMARY KEY, station INTEGER, start INTEGER, stop INTEGER, label INTEGER,
    below_seq INTEGER, sensor TEXT, kind TEXT, entry INTEGER);
{CORRECTIONS};
CREATE INDEX labels_by_time ON labels (station, stop);
CREATE TABLE outbox (id INTEGER PRIMARY KEY, topic TEXT, payload BLOB, retain INTEGER);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY, time INTEGER, station TEXT, event TEXT, who TEXT, detail TEXT);
CREATE TABLE answers (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, answer TEXT);
COMMIT;
PRAGMA journal_mode = WAL;
"""
_RESTORE = (
    "It has not been changed. Move the state folder aside, then put a backup there as "
    f"{FILE}, or start afresh with `streamnb train`"
)


class InUseError(StreamnbError):
    """Another process is writing to this state."""


class CorruptError(StreamnbError):
    """Part of the store cannot be read."""


class DiskError(StreamnbError):
    """The disk is full or failing. What was being written is undone, and may be tried again."""


class Store:
    """An open store. A writer holds the folder's lock; a reader sees one moment of the state."""

    def __init__(self, folder: Path, *, write: bool) -> None:
        self.file = folder / FILE
        self._commits = 0
        self._vanished: str | None = None
        self._inodes: dict[Path, int] = {}
        with ExitStack() as stack, self.explained():
            if write:
                folder.mkdir(mode=0o750, parents=True, exist_ok=True)
                # Opened for reading, so that it serves whichever user made it.
                lock = os.open(folder / "lock", os.O_CREAT, 0o644)
                stack.callback(os.close, lock)
                self._lock(lock)
                if not self.file.exists():
                    self._create()
            elif not self.file.exists():
                raise StreamnbError(f"{self.file} does not exist; run or train a station first")
            self.db = stack.enter_context(closing(self._connect("ro")))
            self.db.execute("BEGIN")
            self._check_format()
            self._page_size: int = self.value("PRAGMA page_size")
            if write:
                if self.file.stat().st_size < _CHECK_AT_START:
                    check_whole(self.db)
                self.db.close()
                self.db = stack.enter_context(closing(self._connect("rw")))
                self.db.executescript(
                    # On macOS only `fullfsync` makes the disk write out its own cache.
                    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;"
                    "PRAGMA journal_size_limit = 4200000; PRAGMA cache_size = -400;"
                )
                self.value("PRAGMA page_count")  # opens the write-ahead log
                files = filter(Path.exists, (self.file, self.file.with_name(FILE + "-wal")))
                self._inodes = {file: file.stat().st_ino for file in files}
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _lock(self, file: int) -> None:
        # `in_use` holds the lock for an instant, so a writer tries more than once.
        for _ in range(5):
            with suppress(BlockingIOError):
                return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.01)
        raise InUseError(
            f"{self.file.parent} is in use by another streamnb; stop that one first, "
            "or give this one its own `state_dir`"
        )

    def in_use(self) -> bool:
        """For a reader: whether there is a writer."""
        try:
            with suppress(FileNotFoundError), self.file.with_name("lock").open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self.file.absolute().as_uri()}?mode={mode}"
        return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)

    def _create(self) -> None:
        if self.file.with_name(FILE + "-wal").exists():
            raise DamagedError("it is missing, but its write-ahead log is there")
        with new_database(self.file) as db:
            db.executescript(_SCHEMA)
            client_id = json.dumps(f"streamnb-{os.urandom(7).hex()}")
            db.execute("INSERT INTO settings VALUES ('client_id', ?)", [client_id])

    def _check_format(self) -> None:
        if self.value("PRAGMA application_id") != _APPLICATION:
            raise DamagedError("it is not a streamnb store")
        if (version := self.format) > FORMAT:
            raise StreamnbError(
                f"{self.file} has format {version}, from a newer streamnb; this one reads format "
                f"{FORMAT}. It has not been changed. Upgrade streamnb, or restore an older backup"
            )

    @contextmanager
    def explained(self, writing: Path | None = None) -> Iterator[None]:
        """Turn SQLite's errors into ones that name the file and the remedy."""
        try:
            yield
        except (sqlite3.DatabaseError, DamagedError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            damage = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            if isinstance(error, DamagedError) or code in damage:
                raise CorruptError(f"{self.file} is corrupt ({error}). {_RESTORE}") from None
            if isinstance(error, sqlite3.OperationalError):
                remedy = "check free space, and run this as the user who owns the state folder"
                raise DiskError(f"cannot use {writing or self.file}: {error}; {remedy}") from None
            raise

    @property
    def format(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def work_on_copy(self) -> None:
        """For a reader: go on with a private copy, which may be changed, and goes when closed."""
        copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._stack.callback(copy.close)
        self.db.backup(copy)
        self.db = copy

    def copy_to(self, file: Path) -> None:
        """The copy appears only once it is whole, checked and on the disk."""
        with self.explained(file), new_database(file) as copy:
            self.db.backup(copy)
            check_whole(copy)

    def vanished(self) -> str | None:
        """For a writer: the problem, if its files are gone. SQLite would write on into nothing."""
        for file, inode in self._inodes.items() if not self._vanished else ():
            with suppress(OSError):
                if file.stat().st_ino == inode:
                    continue
            self._vanished = f"{file} was deleted or replaced while in use; {self._rescue()}"
            break
        return self._vanished

    def _rescue(self) -> str:
        """The open files can still be read, until this process ends."""
        copy = self.file.with_name(_RESCUED)
        try:
            copy.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
            with new_database(copy) as db:
                self.db.backup(db)
        except (OSError, sqlite3.DatabaseError) as error:
            return f"no copy could be saved ({error}). Stop the service, and restore a backup"
        return f"all of it is saved as {copy}. Stop the service, and restore that as a backup"

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of it is on the disk when the block ends, or none of it is."""
        if problem := self.vanished():
            raise DiskError(problem)
        with self.explained(), self.db:
            self.db.execute("BEGIN")
            yield
        self._commits += 1

    def checkpoint_wal(self) -> None:
        """For an idle moment. Else SQLite checkpoints its log during a commit, at 1,000 pages."""
        if self._commits >= _COMMITS_A_WAL_CHECKPOINT:
            self._commits = 0
            with suppress(sqlite3.DatabaseError):  # the log keeps it all, for SQLite's own try
                self.db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def value(self, query: str, *parameters: object) -> Any:
        """The first cell of a query's answer, or None."""
        row = self.db.execute(query, parameters).fetchone()
        return row[0] if row else None

    def setting(self, key: str) -> Any:
        return json.loads(self.value("SELECT value FROM settings WHERE key = ?", key) or "null")

    def set_setting(self, key: str, value: object) -> None:
        self.db.execute("REPLACE INTO settings VALUES (?, ?)", (key, json.dumps(value)))

    def stations(self) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT name FROM stations ORDER BY id")]

    def served(self) -> list[str]:
        """The stations that were in the config when the service last applied one, or came since."""
        query = "SELECT name FROM stations WHERE served ORDER BY id"
        return [name for (name,) in self.db.execute(query)]

    def set_served(self, name: str, served: bool) -> None:
        self.db.execute("UPDATE stations SET served = ? WHERE name = ?", (served, name))

    def station_state(self, id_: int) -> State:
        return unpack(self.value("SELECT state FROM stations WHERE id = ?", id_))

    def set_station_state(self, id_: int, state: State) -> None:
        self.db.execute("UPDATE stations SET state = ? WHERE id = ?", (pack(state), id_))

    def station_id(self, name: str) -> int:
        return int(self.value("SELECT id FROM stations WHERE name = ?", name))

    def used_bytes(self) -> int:
        pages = self.value("PRAGMA page_count") - self.value("PRAGMA freelist_count")
        return int(pages * self._page_size)

    def audit(self, time: int, station: str, event: str, who: str, detail: object) -> None:
        row = time, station, event, who, json.dumps(detail, ensure_ascii=False)
        self.db.execute("INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?)", row)

    def amend_entry(self, number: int, detail: object) -> None:
        """For work that goes on over several commits, and is told of once."""
        self.db.execute("UPDATE audit SET detail = ? WHERE id = ?", (json.dumps(detail), number))

    @property
    def last_entry(self) -> int:
        """The number of the audit trail's newest entry, or 0."""
        return int(self.value("SELECT coalesce(max(id), 0) FROM audit"))

    def keep_newest(self, table: str, rows: int) -> None:
        self.db.execute(
            f"DELETE FROM {table} WHERE id <= (SELECT max(id) FROM {table}) - ?", [rows]
        )


def check_whole(db: sqlite3.Connection) -> None:
    (finding,) = db.execute("PRAGMA quick_check(1)").fetchone()
    if finding != "ok":
        raise DamagedError(" ".join(finding.split()))
    # Every blob is sealed, in any format, but for the messages of the outbox.
    query = """SELECT tables.name, columns.name
        FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table' AND columns.type = 'BLOB' AND tables.name != 'outbox'"""
    for table, column in db.execute(query).fetchall():
        for (blob,) in db.execute(f'SELECT "{column}" FROM "{table}" WHERE "{column}" NOT NULL'):
            unseal(blob)


@contextmanager
def new_database(file: Path) -> Iterator[sqlite3.Connection]:
    """A database that appears as `file` only once it is whole and on the disk."""
    draft = file.with_name(f"{file.name}.{os.getpid()}.part")
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            yield db
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
