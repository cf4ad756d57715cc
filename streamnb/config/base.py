"""What every section of the config shares: strict keys, durations, sizes, names and paths."""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEAR = 365 * DAY + 6 * HOUR

_DURATIONS = {"y": YEAR, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_DURATIONS |= {"ms": 10**6, "ns": 1, "min": MINUTE}
_SIZES = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "b": 1}
_QUANTITY = re.compile(r"(\d{1,20})(\.\d{1,9})? *([a-z]+)")


class MisplacedError(ValueError):
    """A fault found by a section's validator that lies at `path` below that section."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def suggest(word: str, choices: Iterable[str]) -> str:
    """Name the choice nearest to `word`, or list the choices."""
    by_case = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(word[:200].casefold(), by_case, n=1):
        return f"did you mean {by_case[near[0]]!r}?"
    return "choose from " + ", ".join(list(by_case.values())[:20])


def _quantity(text: object, units: dict[str, int], hint: str) -> int:
    match = _QUANTITY.fullmatch(str(text).strip().lower())
    # A capital M may well mean months, so it is never taken for minutes.
    if not match or match[3] not in units or str(text).endswith("M"):
        raise ValueError(f"{text!r} is not {hint}")
    return int(match[1]) * units[match[3]] + round(float(match[2] or 0) * units[match[3]])


def parse_duration(text: object) -> int:
    """Nanoseconds in a duration such as `15m`."""
    duration = _quantity(text, _DURATIONS, "a duration; write it like 0s, 15m, 1h, 30d or 2y")
    if duration > 100 * YEAR:
        raise ValueError(f"{text!r} is too long; write at most 100y")
    return duration


def format_duration(duration: int) -> str:
    """A duration, rounded for people to read."""
    for unit in "ydhm":
        if abs(duration) >= 2 * _DURATIONS[unit]:
            return f"{duration / _DURATIONS[unit]:.0f}{unit}"
    return f"{duration / SECOND:.0f}s"


def _name(name: str) -> str:
    if not 0 < len(name) <= 200 or not name.isprintable():
        raise ValueError("a name needs 1 to 200 printable characters; rename it")
    return name


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character; remove it")
    home = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for an unknown user)
    return Path((info.context or {}).get("folder", ""), home)


Duration = Annotated[int, BeforeValidator(parse_duration), PlainSerializer(lambda ns: f"{ns}ns")]
"""Nanoseconds, written with a unit."""
Period = Annotated[Duration, Field(gt=0)]
Size = Annotated[
    int, BeforeValidator(lambda text: _quantity(text, _SIZES, "a size; write it like 500MB or 2GB"))
]
Name = Annotated[str, AfterValidator(_name)]
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
"""A path, relative to the config file unless it is absolute."""


class Section(BaseModel):
    """A frozen mapping that refuses unknown keys. An empty section takes its defaults."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = {field.alias or name: field for name, field in cls.model_fields.items()}
            for key, value in data.items():
                if key not in known:
                    raise MisplacedError(f"unknown key; {suggest(str(key), known)}", key)
                if get_origin(known[key].annotation) is Literal:  # a choice, in any letter case
                    data = data | {key: str(value).lower()}
        return {} if data is None else data
