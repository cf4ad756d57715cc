"""A station's readings with their verdicts, and its audit trail, as CSV."""

import csv
from pathlib import Path

from streamnb.config import Config, SensorConfig, StationConfig
from streamnb.errors import StreamnbError
from streamnb.formats.times import format_time
from streamnb.formats.verdict_csv import VerdictWriter, as_text
from streamnb.monitor.screen import Screen
from streamnb.service.archive import Archive
from streamnb.service.records import Column, columns_of, same_sensor
from streamnb.service.store import Store


def export(config: Config, name: str, folder: Path, start: int, stop: int) -> dict[Path, int]:
    """Write both files from one moment of the store. Gives each file's number of rows."""
    station = config.station(name)
    readings, audit = folder / "readings.csv", folder / "audit.csv"
    for file in filter(Path.exists, (readings, audit)):
        raise StreamnbError(f"{file} exists; name another folder")
    with Store(config.state_dir, write=False) as store, store.explained():
        id_ = store.value("SELECT id FROM stations WHERE name = ?", name)
        if id_ is None or station is None:
            raise StreamnbError(f"nothing is stored for the station {name!r}")
        folder.mkdir(parents=True, exist_ok=True)
        archive = Archive(store, id_, columns_of(station))
        return {
            readings: _readings(archive, station, readings, start, stop),
            audit: _audit(store, name, audit, start, stop),
        }


def _readings(archive: Archive, station: StationConfig, file: Path, start: int, stop: int) -> int:
    sensors, count = dict(station.sensors), 0
    for column in archive.all_columns():
        if not any(same_sensor(column, other) for other in archive.columns):
            archive.columns.append(column)
            sensors[_former_name(column, sensors)] = SensorConfig()
    everything = StationConfig.model_construct(sensors=sensors)
    screen = Screen(everything)
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = VerdictWriter(stream, everything)
        for records in archive.between(start, stop):
            verdicts = records.verdicts(everything)
            block = verdicts.block._replace(values=screen.measured(verdicts.block.values))
            writer.write(verdicts._replace(block=block))
            count += len(block.time)
    return count


def _former_name(column: Column, taken: dict[str, SensorConfig]) -> str:
    """A sensor that was removed keeps its name; one that was changed gets its old unit too."""
    name, kind, unit = column
    while name in taken:
        name = f"{name} ({unit or kind})"
    return name


def _audit(store: Store, station: str, file: Path, start: int, stop: int) -> int:
    query = "SELECT time, station, event, who, detail FROM audit WHERE station = ?"
    count = 0
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerow(("time", "station", "event", "by", "detail"))
        for time, *cells in store.db.execute(f"{query} ORDER BY id", [station]):
            if start <= time < stop:
                writer.writerow((format_time(time - time % 10**6), *map(as_text, cells)))
                count += 1
    return count
