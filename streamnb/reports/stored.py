"""One moment of a stored station, for a report or an export."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamnb.config import Config
from streamnb.errors import StreamnbError, suggest
from streamnb.store import StoredStation, Trail, open_store


@contextmanager
def station_and_trail(config: Config, name: str) -> Iterator[tuple[StoredStation, Trail]]:
    with open_store(config.state_dir, write=False) as store, store.explained():
        if name not in (stored := store.stations()):
            raise StreamnbError(f"nothing is stored for {name!r}; {suggest(name, stored)}")
        trail = Trail(name)
        trail.catch_up(store)
        yield StoredStation(store, name, config.store), trail
