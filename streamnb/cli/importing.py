"""`streamnb import`."""

import json
from collections.abc import Iterator

from streamnb.cli.history import History, assume_normal, blocks_of, history_options, label_option
from streamnb.cli.operate import Body, Target, operator_command
from streamnb.payloads import encode_array, reading_bodies

_BYTES_A_COMMAND = 100_000
"""Within the 128 kB that the strictest brokers take."""


@operator_command
@history_options
@label_option
def import_(target: Target, history: History, label: str | None) -> Iterator[Body]:
    """Send hand readings or a logger's download to the service.

    The readings in FILES are judged and can alarm like any others. Those that are stored already
    are passed over. A large file goes in parts, and each part gets its own answer.
    """
    blocks = blocks_of(history.read(target.config, target.name, bool(label)))
    for block in map(assume_normal, blocks) if label else blocks:
        for array in encode_array(reading_bodies(target.station.names, block), _BYTES_A_COMMAND):
            yield {"command": "import", "readings": json.loads(array)}
