"""`run` and `check`."""

import gc
import logging
import signal
from pathlib import Path

import click

from streamnb.cli.options import config_argument
from streamnb.config import Config, load_config
from streamnb.service import Service, check_secrets
from streamnb.station import dam_instruments


@click.command()
@click.argument("file", metavar="CONFIG", type=Path)
def run(file: Path) -> None:
    """Run the service.

    SIGHUP reloads CONFIG. SIGTERM or Ctrl-C stops the service cleanly.
    """
    gc.disable()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    config = load_config(file)
    with Service(config) as service:
        signal.signal(signal.SIGTERM, lambda *_: service.stop())
        signal.signal(signal.SIGINT, lambda *_: service.stop())
        signal.signal(signal.SIGHUP, lambda *_: service.reload(file))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
        logging.info("metrics on http://%s:%d/metrics", config.metrics.host, service.metrics_port)
        gc.collect()
        gc.freeze()  # what exists now lives for good
        gc.set_threshold(2000)
        gc.enable()
        service.run()
    logging.info("stopped")


@click.command()
@config_argument
def check(config: Config) -> None:
    """Check a config and the files it names, and say what it sets up."""
    check_secrets(config.mqtt)
    for name, station in config.stations.items():
        click.echo(f"{name}:")
        instruments = dam_instruments(station)
        for sensor_name, sensor in station.sensors.items():
            if sensor.explained_by:
                role = "explained by " + ", ".join(sensor.explained_by)
            elif sensor.baseline:
                role = "against its own recent level"
            elif sensor_name in station.loads:
                role = "a load"
            elif sensor_name not in station.responses:
                role = "feeds formulas, and is not judged"
            else:
                role = "raw values" if sensor.kind == "gauge" else sensor.kind
            if inputs := station.inputs.get(sensor_name):
                role = f"derived from {', '.join(inputs)}; {role}"
            click.echo(
                f"  {sensor_name}: {role}" + "; a dam instrument" * (sensor_name in instruments)
            )
    click.echo("The config is valid.")
