"""An MQTT 3.1.1 broker inside this process, for the demo alone: anonymous, so on loopback only."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from amqtt.broker import Broker  # type: ignore[import-untyped,unused-ignore]

HOST = "127.0.0.1"


async def _start() -> tuple[Broker, asyncio.Server]:
    # amqtt cannot tell which port it bound, so the socket is ours and it is handed connections.
    broker = Broker(
        {
            "listeners": {"default": {"type": "external"}},
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
        }
    )
    await broker.start()
    accept = partial(broker.stream_connected, listener_name="default")
    return broker, await asyncio.start_server(accept, HOST, 0)


async def _stop(broker: Broker, server: asyncio.Server) -> None:
    server.close()
    await broker.shutdown()


@contextmanager
def embedded_broker() -> Iterator[int]:
    """Run a broker in a thread of its own, and give its port."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        broker, server = runner.run(_start())
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
        thread.start()
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            runner.run(_stop(broker, server))
