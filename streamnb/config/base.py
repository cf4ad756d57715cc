"""What the config's sections share: their base, and durations, sizes, names, lists and paths."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import core_schema

from streamnb.config.validation import ClosedModel
from streamnb.errors import suggest
from streamnb.readings.units import parse_duration, parse_size

MAX_NAME = 200
"""The most characters in any name."""


class Section(ClosedModel):
    """A mapping in the config. The docstrings of its fields are what an editor shows."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    @classmethod
    def of(cls, data: Any, folder: Path = Path()) -> Self:
        """Check plain data, or raise ValidationError. Relative paths start from `folder`."""
        return cls.model_validate(data, context=folder)

    @model_validator(mode="before")
    @classmethod
    def _empty_takes_defaults(cls, data: Any) -> Any:
        return {} if data is None else data


def _choice_schema(kind: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
    def choose(value: Any) -> str:
        if (word := str(value).lower()) not in get_args(kind):
            raise ValueError(f"is not a known choice; {suggest(word, get_args(kind))}")
        return word

    return core_schema.no_info_before_validator_function(choose, handler(kind))


def short_form(*json_types: str) -> GetPydanticSchema:
    """Tells editors that a section may also be written as one scalar of these types."""
    return GetPydanticSchema(
        get_pydantic_json_schema=lambda section, handler: {
            "anyOf": [{"type": list(json_types)}, handler(section)]
        }
    )


def one_or_many(item: Any) -> BeforeValidator:
    """For a tuple of `item` that may be written as a list, as its only item, or as nothing."""
    return BeforeValidator(
        lambda value: [value] if isinstance(value, str) else value or (),
        json_schema_input_type=item | list[item] | None,
    )


def written(text: str, parse: Callable[[str], int] = parse_duration) -> Any:
    """A default that has a unit, so that an editor offers `30s` and not its nanoseconds."""
    return Field(parse(text), json_schema_extra={"default": text})


def _quantity_schema(units: str, *examples: str) -> WithJsonSchema:
    return WithJsonSchema(
        {
            "type": "string",
            "pattern": rf"^\d+(\.\d+)? *({units})$",
            "patternErrorMessage": f"Write it like {' or '.join(examples)}.",
        }
    )


def _duration(value: Any) -> int:
    # Every value in a YAML file is text, so an int is from a stored config.
    return value if type(value) is int else parse_duration(value)


def _name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise ValueError(f"a name needs 1 to {MAX_NAME} printable characters; rename it")
    return name


def _beside_config(path: Any, info: ValidationInfo) -> Any:
    if not isinstance(path, str):
        return path
    if "\0" in path:
        raise ValueError("a path cannot hold a null character; remove it")
    home = os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises for an unknown user)
    return Path(info.context or "", home)


_Words = TypeVar("_Words")
_IN_TIME = BeforeValidator(_duration)
_TIME_SCHEMA = _quantity_schema("[yYwWdDhHmsS]|min|ms|ns", "15m", "30d")
_SIZE_SCHEMA = _quantity_schema("[kKmMgG]?[bB]", "500MB", "2GB")

Duration = Annotated[int, _IN_TIME, _TIME_SCHEMA]
"""Nanoseconds, written with a unit."""
Period = Annotated[int, Field(gt=0), _IN_TIME, _TIME_SCHEMA]
Size = Annotated[int, Field(ge=10**6), BeforeValidator(parse_size), _SIZE_SCHEMA]
"""Bytes, written with a unit: a megabyte or more."""
Choice = Annotated[_Words, GetPydanticSchema(_choice_schema)]
"""Choice[Literal[...]]: in any letter case, and with a suggestion for a word that is not one."""
Name = Annotated[str, AfterValidator(_name)]
ConfigPath = Annotated[Path, BeforeValidator(_beside_config, json_schema_input_type=str)]
"""A path, relative to the config file unless it is absolute."""
