"""A station's readings with their verdicts, and its audit trail, as CSV."""

import csv
from pathlib import Path

from streamnb.config import Config, SensorConfig, StationConfig
from streamnb.errors import StreamnbError
from streamnb.readings.times import format_moment
from streamnb.reports.stored import station_and_trail
from streamnb.reports.verdict_csv import VerdictWriter, as_text
from streamnb.station import Screen
from streamnb.store import THINNED_NAMES, AuditEntry, Column, StoredStation

_VALUES_AT_ONCE = 40_000


def export_station(
    config: Config, name: str, folder: Path, start: int, stop: int
) -> dict[Path, int]:
    """Write both files from one moment of the store. Gives each file's number of rows."""
    readings, audit = folder / "readings.csv", folder / "audit.csv"
    for file in filter(Path.exists, (readings, audit)):
        raise StreamnbError(f"{file} exists; name another folder")
    with station_and_trail(config, name) as (station, trail):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            return {
                readings: _readings(station, readings, start, stop),
                audit: _audit(trail.concerning(start, stop), audit),
            }
        except BaseException:  # half an export must not pass for a whole one
            readings.unlink(missing_ok=True)
            audit.unlink(missing_ok=True)
            raise


def _readings(station: StoredStation, file: Path, start: int, stop: int) -> int:
    sensors, count = dict(station.config.sensors), 0
    archive = station.archive.with_former_columns()
    for column in archive.columns[len(sensors) :]:
        sensors[_former_name(column, sensors)] = SensorConfig()
    everything = StationConfig.model_construct(sensors=sensors)  # may exceed MAX_SENSORS
    screen = Screen(everything)
    stretches = archive.stretches(max(_VALUES_AT_ONCE // len(sensors), 1))
    stretches = [each for each in stretches if each.last >= start and each.first < stop]
    thinned = any(each.thinning for each in stretches)
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = VerdictWriter(stream, everything, "thinned" if thinned else None)
        for part in station.history([each.numbers for each in stretches], archive):
            records, values, _ = part.within(start, stop)
            if not len(values):
                continue
            verdicts = records.verdicts(everything)
            block = verdicts.block._replace(values=screen.measured(verdicts.block.values))
            levels = [THINNED_NAMES[x] for x in records.head["thinned"]] if thinned else None
            writer.write(verdicts._replace(block=block), screen.measured(values), levels)
            count += len(block.time)
    return count


def _former_name(column: Column, taken: dict[str, SensorConfig]) -> str:
    """A sensor that was removed keeps its name; one that was changed gets its old unit too."""
    name, kind, unit = column
    while name.casefold() in map(str.casefold, taken):
        name = f"{name} ({unit or kind})"
    return name


def _audit(entries: list[AuditEntry], file: Path) -> int:
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerow(("time", "station", "event", "by", "detail"))
        for entry in entries:
            cells = entry.station, entry.event, entry.who, entry.text
            writer.writerow((format_moment(entry.time), *map(as_text, cells)))
    return len(entries)
