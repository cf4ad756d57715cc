"""`streamnb decode`: try a message against the config, with no broker."""

import json
import math
import time
from typing import Any, BinaryIO

import click

from streamnb.cli.options import config_argument
from streamnb.config import Config
from streamnb.errors import StreamnbError
from streamnb.payloads import MAX_BYTES, Decoder
from streamnb.readings.block import LABEL_NAMES
from streamnb.readings.times import format_time


@click.command()
@config_argument
@click.argument("topic")
@click.argument("file", type=click.File("rb"), default="-")
def decode(config: Config, topic: str, file: BinaryIO) -> None:
    """Show the readings in a message, with no broker.

    Reads FILE, or standard input, as if it had arrived on TOPIC. Prints one JSON line for each
    reading; a null time is stamped on receipt. Exits 1 if anything is refused or nothing is read.
    """
    decoder = Decoder(config)
    if not decoder.serves(topic):
        topics = [f"{config.mqtt.prefix}/<station>/readings", *(s.topic for s in config.sources)]
        raise StreamnbError(f"nothing reads {topic!r}; the config's topics: {', '.join(topics)}")
    results = decoder.decode(topic, file.read(MAX_BYTES + 1), time.time_ns())
    for result in results:
        station = config.station(result.station)
        sensors = station.sensors if station else {}
        for moment, values, label, extras in result.readings:
            measured: dict[str, Any] = {
                name: value
                for (name, sensor), value in zip(sensors.items(), values, strict=True)
                if math.isfinite(value) and value not in sensor.missing
            }
            line = {
                "station": result.station,
                "time": None if moment is None else format_time(moment),
                "values": measured | (extras or {}),
                "label": LABEL_NAMES[label] or None,
            }
            click.echo(json.dumps(line, ensure_ascii=False))
        for problem in result.problems:
            click.echo(f"{result.station}: {problem.reason}: {problem.detail}", err=True)
    if any(result.problems for result in results):
        raise SystemExit(1)
    if not any(result.readings for result in results):
        raise StreamnbError(
            "no reading: the message holds no record, or none that a source's `where` and "
            "`sensors` select for a station of this config"
        )
