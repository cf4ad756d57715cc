"""One value or label, as a logger, a gateway or a spreadsheet spells it."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from math import isinf, isnan, nan

from streamnb.readings.block import ALERT, NO_VALUE, NORMAL, UNLABELLED

MISSING_CODES = (-7999.0, 7999.0, -9999.0, -2147483648.0)
MAX_VALUE = 1e30
MAX_TEXT = 10_000
MAX_EVENTS = 1000
MAX_EVENT_NAME = 200
MISSING_WORDS = frozenset(
    {"", "nan", "-nan", "na", "n/a", "#n/a", "-", "--", "---"}
    | {"null", "none", "unavailable", "unknown"}
)
_OVERRANGE_WORDS = ("inf", "+inf", "-inf")
_LABELS: dict[object, int] = {
    **dict.fromkeys(("normal", "false", "0", "0.0", 0), NORMAL),
    **dict.fromkeys(("alert", "true", "1", "1.0", 1), ALERT),
    **dict.fromkeys(("", "none", "null", "nan", None), UNLABELLED),
}
SWITCH_WORDS = {
    **dict.fromkeys(("off", "closed", "false", "no"), 0.0),
    **dict.fromkeys(("on", "open", "true", "yes"), 1.0),
}

Extra = str | dict[str, float] | None


def quote(value: object) -> str:
    """A user's value as short, printable text for a message."""
    if isinstance(value, str):
        return repr(value[:60]) + "..." * (len(value) > 60)
    if isinstance(value, list | dict):
        return "an array" if isinstance(value, list) else "an object"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int) and abs(value) > 10**40:
        return "a number of over 40 digits"
    return str(value)[:60]


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and isnan(value)


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """A table for a terminal. `sides` has `<` or `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    styles = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return ["  ".join(map(format, row, styles, strict=True)).rstrip() for row in rows]


def parse_label(value: object) -> int:
    """NORMAL, ALERT or UNLABELLED, or ValueError."""
    try:
        return _LABELS[value.strip().lower() if isinstance(value, str) else value]
    except KeyError, TypeError:
        if _is_nan(value):
            return UNLABELLED
        raise ValueError(f"{quote(value)} is not a label; write normal or alert") from None


def parse_number(value: object) -> float:
    """A number, given as one or as text. NaN or NO_VALUE if it is spelled so; else ValueError."""
    if isinstance(value, str):
        if (word := value.strip().lower()) in MISSING_WORDS:
            return nan
        if word in _OVERRANGE_WORDS:
            return NO_VALUE
        try:
            # Python alone reads 1_0 as ten.
            number = float(word.replace("_", "?").replace("−", "-"))
        except ValueError:
            hint = "; write it like 1412.5, with no comma" if "," in word else ""
            raise ValueError(f"{quote(value)} is not a number{hint}") from None
    elif isinstance(value, int | float) and not isinstance(value, bool):
        number = value
    elif value is None:
        return nan
    else:
        raise ValueError(f"{quote(value)} is not a number")
    if abs(number) > MAX_VALUE:
        raise ValueError(f"{quote(value)} is too large; the limit is {MAX_VALUE:g}")
    return float(number)


def parse_value(value: object, kind: str, codes: Collection[float] = ()) -> tuple[float, Extra]:
    """A sensor's number for `Block.values` and its entry for `Block.extras`, or ValueError.

    A gauge keeps its code, so that the station can screen it anew under another config.
    """
    if isinstance(value, float) and isinf(value):
        return NO_VALUE, None
    if kind == "gauge":
        return parse_number(value), None
    with suppress(ValueError):
        if kind != "text" and ((number := parse_number(value)) in codes or number == NO_VALUE):
            return NO_VALUE, None
    if value is None or _is_nan(value):
        return nan, None
    if kind == "switch":
        return _switch(value), None
    return _counts(value) if kind == "counts" else _text(value)


def _switch(value: object) -> float:
    if isinstance(value, str | bool) and (word := str(value).strip().lower()) in SWITCH_WORDS:
        return SWITCH_WORDS[word]
    try:
        number = parse_number(value)
    except ValueError:
        pass
    else:
        if number in (0, 1, -1):  # Campbell loggers write true as -1.
            return abs(number)
        if isnan(number) or number in MISSING_CODES:
            return nan
    raise ValueError(
        f"{quote(value)} is not a switch's state; write on/off, open/closed, true/false or 1/0"
    )


def _count(value: object) -> float:
    count = parse_number(value)
    if count < 0 or count == NO_VALUE:
        if count in (*MISSING_CODES, NO_VALUE):
            return nan
        raise ValueError(f"{quote(value)} is not a count, as it is below zero")
    return count


def _counts(value: object) -> tuple[float, Extra]:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            value = json.loads(value)
        except ValueError, RecursionError:
            raise ValueError(f"{quote(value)} is not a JSON array or object of counts") from None
    if isinstance(value, list):
        names = all(isinstance(item, str) and not _is_number(item) for item in value)
        value = Counter(value) if names else dict(enumerate(value))
    if not isinstance(value, dict):
        return _count(value), None
    if len(value) > MAX_EVENTS:
        raise ValueError(f"has {len(value):,} kinds of event; the limit is {MAX_EVENTS:,}")
    counts = {}
    for event, given in value.items():
        if len(name := str(event)) > MAX_EVENT_NAME or not name.isprintable():
            raise ValueError(f"{quote(name)} is not up to {MAX_EVENT_NAME} printable characters")
        if not isnan(count := _count(given)):
            counts[name] = count
    if value and not counts:
        return nan, None
    return parse_number(sum(counts.values())), counts


def _is_number(text: str) -> bool:
    try:
        parse_number(text)
    except ValueError:
        return False
    return True


def _text(value: object) -> tuple[float, Extra]:
    if isinstance(value, list | dict | bool):
        raise ValueError(f"{quote(value)} is not text")
    text = str(value).strip()
    if len(text) > MAX_TEXT:
        raise ValueError(f"has {len(text):,} characters; the limit is {MAX_TEXT:,}")
    return (1.0, text) if text else (nan, None)
