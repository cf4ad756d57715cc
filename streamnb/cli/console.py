"""`streamnb console`."""

import logging
import signal
import threading
from pathlib import Path

import click

from streamnb.cli.options import config_argument, need_extra
from streamnb.config import Config
lazy from streamnb.console import Address, serving

PORT = 8370
NEEDS = ("flask", "flask_wtf", "cheroot")


@click.command()
@config_argument
@click.option("--port", type=click.IntRange(0, 65535), default=PORT, help=f"{PORT} by default.")
@click.option("--host", default="127.0.0.1", help="The address to listen on; loopback by default.")
@click.option("--url", help="The https address that people on other machines type.")
@click.option("--tls-cert", type=Path, help="Its certificate, as PEM.")
@click.option("--tls-key", type=Path, help="The certificate's private key.")
@click.option("--behind-proxy", is_flag=True, help="A proxy in front of this port provides TLS.")
def console(
    config: Config,
    port: int,
    host: str,
    url: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    behind_proxy: bool,
) -> None:
    """Serve the web console, beside the service.

    It has charts, the review, alarms, hand readings and reports. With --url, everyone signs in with
    their own broker account.
    """
    need_extra("the console", "report", *NEEDS)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with serving(config, Address(host, port, url, tls_cert, tls_key, behind_proxy)) as address:
        click.echo(f"The console is at {address}")
        stopping.wait()
