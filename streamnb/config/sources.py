"""The `sources` section: the user's own topics and payloads."""

from collections.abc import Mapping

from streamnb.config.base import Section
from streamnb.config.station import StationConfig


class Source(Section):
    topic: str


def check_sources(sources: tuple[Source, ...], stations: Mapping[str, StationConfig]) -> None:
    """Raise MisplacedError, with a path from the top of the file, if a source fits no station."""
