"""The commands that the running service carries out."""

from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from streamnb.cli.options import DurationType, config_argument, pick_station, station_option, tell
from streamnb.config import Config, StationConfig
lazy from streamnb.service import local_user, send_command

Body = dict[str, Any]


class Target(NamedTuple):
    config: Config
    name: str
    station: StationConfig


def operator_command(make_bodies: Callable[..., Iterator[Body]]) -> click.Command:
    """A command that sends what `make_bodies` makes of its own options, and prints each answer."""

    @wraps(make_bodies)
    def send(
        config: Config,
        station: str | None,
        by: str | None,
        note: str | None,
        username: str | None,
        password_file: Path | None,
        timeout: int,
        **own: Any,
    ) -> None:
        name, settings = pick_station(config, station)
        account = config.mqtt
        if password_file and not username:
            raise click.UsageError("--password-file needs --username")
        if username:
            source = None if password_file else "STREAMNB_PASSWORD"
            account = config.mqtt.model_copy(
                update={
                    "username": username,
                    "password_file": password_file,
                    "password_env": source,
                }
            )
        sender = {"by": by or username or local_user(), "note": note}
        for body in make_bodies(Target(config, name, settings), **own):
            answer = send_command(config, account, name, body | sender, timeout / 1e9, tell)
            click.echo(f"{name}: {answer}")

    made = click.command(send.__name__.rstrip("_"))(config_argument(send))
    for option in (
        station_option,
        click.option("--by", metavar="NAME", help="Who does this, for the audit trail."),
        click.option("--note", help="Why, for the audit trail."),
        click.option("--username", help="An operator's broker account, in place of the config's."),
        click.option(
            "--password-file", type=Path, help="Its password; by default $STREAMNB_PASSWORD."
        ),
        click.option(
            "--timeout",
            type=DurationType(),
            default="15s",
            show_default=True,
            help="How long to wait for an answer.",
        ),
    ):
        option(made)
    return made


@operator_command
@click.option("--from", "start", metavar="TIME", required=True, help="The first time, included.")
@click.option("--to", "stop", metavar="TIME", required=True, help="The end, not included.")
@click.option("--label", metavar="[normal|alert|none]", required=True, help="`none` withdraws.")
@click.option("--sensor", help="Only this sensor's values, whatever their readings are labelled.")
def label(_: Target, start: str, stop: str, label: str, sensor: str | None) -> Iterator[Body]:
    """Label a span of stored readings, or change its label."""
    yield {"command": "label", "from": start, "to": stop, "label": label, "sensor": sensor}


_alarm_option = click.option(
    "--alarm",
    "ids",
    type=int,
    metavar="ID",
    multiple=True,
    help="Only the alarm with this id, which `status` shows. May be repeated.",
)


@operator_command
@_alarm_option
@click.option("--sensor", help="Only this sensor's alarms.")
def ack(_: Target, ids: tuple[int, ...], sensor: str | None) -> Iterator[Body]:
    """Acknowledge a station's alarms."""
    yield {"command": "ack", "sensor": sensor, "alarms": list(ids) or None}


@operator_command
@_alarm_option
@click.option("--sensor", help="All alarms of this sensor, in place of the ones active now.")
@click.option("--for", "duration", metavar="DURATION", help="Such as 30m or 2d; 8h by default.")
@click.option("--end", is_flag=True, help="End the shelving now.")
def shelve(
    _: Target, ids: tuple[int, ...], sensor: str | None, duration: str | None, end: bool
) -> Iterator[Body]:
    """Silence alarms for a while."""
    chosen = {"sensor": sensor, "alarms": list(ids) or None}
    yield chosen | ({"command": "unshelve"} if end else {"command": "shelve", "for": duration})


@operator_command
@click.option("--sensor", required=True, help="The sensor whose instrument was replaced.")
@click.option(
    "--from",
    "start",
    metavar="TIME",
    help="When it was replaced; by default after the last reading.",
)
@click.option(
    "--offset-only",
    is_flag=True,
    help="Keep its response to the loads, and learn only its new zero.",
)
def reset(_: Target, sensor: str, start: str | None, offset_only: bool) -> Iterator[Body]:
    """Learn a replaced instrument afresh, or only its offset."""
    yield {"command": "reset", "sensor": sensor, "from": start, "offset_only": offset_only}


@operator_command
@click.option("--sensor", required=True, help="The sensor whose value is wrong.")
@click.option("--time", metavar="TIME", required=True, help="The time of that value.")
@click.option("--value", help="The right value.")
@click.option("--withdraw", is_flag=True, help="Take the value away, with none in its place.")
def correct(_: Target, sensor: str, time: str, value: str | None, withdraw: bool) -> Iterator[Body]:
    """Put a stored value right. The old one stays in the audit trail."""
    if withdraw == (value is not None):
        raise click.UsageError("give either --value or --withdraw")
    yield {
        "command": "correct",
        "sensor": sensor,
        "time": time,
        "value": value,
        "withdraw": withdraw,
    }


@operator_command
@click.option("--entry", type=int, required=True, help="Its number in the console or the report.")
def undo(_: Target, entry: int) -> Iterator[Body]:
    """Take back an entry of the audit trail.

    It may be a label, an approval, a correction, a hand reading or a shelf.
    """
    yield {"command": "undo", "entry": entry}
