"""What all commands share: their common fields, the kinds of field, and how one is refused."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, ValidationError, ValidationInfo

from streamnb.config import ClosedModel, StationConfig, explain
from streamnb.errors import StreamnbError, suggest
from streamnb.readings.block import Block
from streamnb.readings.times import LATEST, parse_time
from streamnb.readings.values import quote
from streamnb.station import Change
from streamnb.store import Steps, StoredStation

MAX_TEXT = 1000


class RefusedError(StreamnbError):
    """The command was not carried out, and nothing changed."""


def _text(value: object) -> str:
    if not isinstance(value, str | int) or len(str(value)) > MAX_TEXT:
        raise ValueError(f"must be text of at most {MAX_TEXT} characters")
    return str(value)


def _time(value: object, info: ValidationInfo[dict[str, Any]]) -> int:
    return parse_time(value, info.context["zone"])


def _sensor(value: object, info: ValidationInfo[dict[str, Any]]) -> str:
    if value not in (names := info.context["station"].names):
        raise ValueError(f"{quote(value)} is not a sensor here; {suggest(str(value), names)}")
    return str(value)


Text = Annotated[str, BeforeValidator(_text)]
Time = Annotated[int, BeforeValidator(_time)]
Sensor = Annotated[str, BeforeValidator(_sensor)]


def expiry_of(body: dict[str, Any], zone: tzinfo) -> int:
    """A bad one is refused later, with the command's other fields."""
    try:
        return parse_time(body.get("expires"), zone)
    except ValueError:
        return LATEST


@dataclass
class Occasion:
    """What a command has to work with."""

    station: StoredStation
    now: int
    judge: Callable[[Block], list[dict[str, Any]]]
    """Takes readings as if a logger had sent them, and gives the verdicts of the new ones."""
    announce: Callable[[list[Change]], None]
    """Audits, logs and publishes changes of alarm that no reading made."""
    progress: dict[str, Any]
    """What it has done so far, as JSON values. It is stored with each commit, for a restart."""


class Command(ClosedModel):
    creates_station: ClassVar[bool] = False
    """Whether it may bring into being a station that a pattern allows."""
    changes_the_past: ClassVar[bool] = True
    """If so it waits its turn. If not, it is carried out at once."""

    command: Text
    id: Text | None = None
    by: Text = ""
    note: Text | None = None
    expires: Time | None = None

    @classmethod
    def of(cls, body: dict[str, Any], zone: tzinfo, station: StationConfig) -> Self:
        """Check a message, or raise RefusedError. A key that is null is as good as absent."""
        given = {key: value for key, value in body.items() if value is not None}
        try:
            return cls.model_validate(given, context={"zone": zone, "station": station})
        except ValidationError as error:
            place, fault = next(explain(error))
            raise RefusedError(f"`{place[0]!s:.60}`: {fault[:MAX_TEXT]}") from None

    def run(self, occasion: Occasion) -> str:
        """Carry it out, and say what was done. Any RefusedError comes before the first change."""
        raise NotImplementedError

    def steps(self, occasion: Occasion) -> Steps[str]:
        """In place of `run`, for a command that may take long. A restart begins it again."""
        yield from ()
        return self.run(occasion)

    @property
    def who(self) -> str:
        return self.by or "unknown"

    def audit(self, occasion: Occasion, event: str, detail: dict[str, Any]) -> None:
        note = {"note": self.note} if self.note else {}
        occasion.station.audit(occasion.now, event, self.who, detail | note)
