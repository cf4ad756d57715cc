"""Arguments that several commands share."""

from typing import Any

import click

from streamnb.config import Config, StationConfig, load_config
from streamnb.config.base import parse_duration, suggest
from streamnb.errors import StreamnbError

config_argument = click.argument("config", callback=lambda _ctx, _param, file: load_config(file))
station_option = click.option("--station", help="The station; needed only if there are several.")


class DurationType(click.ParamType[int]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_duration(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def pick_station(config: Config, name: str | None) -> tuple[str, StationConfig]:
    """The station that `--station` names, or the only one."""
    if name is None:
        if len(config.stations) > 1 or not config.named_stations:
            raise StreamnbError(f"name a station with --station; {suggest('', config.stations)}")
        name = config.named_stations[0]
    if (station := config.station(name)) is None:
        raise StreamnbError(f"there is no station {name!r}; {suggest(name, config.stations)}")
    return name, station
