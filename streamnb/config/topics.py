"""Topic patterns, such as `site/{station}/+/up`, and the MQTT filters that cover them."""

import re
from collections.abc import Iterable
from itertools import zip_longest

CAPTURE = re.compile(r"\{([^{}]+)\}")
Filter = tuple[str, ...]
"""The levels of an MQTT topic filter."""


def check_unshared(topic: str) -> None:
    if topic.startswith("$"):
        raise ValueError("a `$` topic such as $share/ would split a station's readings; remove it")


def check_pattern(pattern: str) -> str:
    """Return `pattern`, or raise ValueError if it is not one."""
    check_unshared(pattern)
    names = CAPTURE.findall(pattern)
    if not all(name.isidentifier() and name.isascii() for name in names):
        raise ValueError("a capture needs a plain name; write it like {device}")
    if len({name.lower() for name in names}) < len(names):
        raise ValueError("two captures have one name; rename one")
    for level in pattern.removesuffix("/#").split("/"):
        if level != "+" and ("+" in level or "#" in level):
            raise ValueError("`+` must be a whole level, and `#` the last of several; move it")
    return pattern


def to_filter(pattern: str) -> Filter:
    return tuple("+" if CAPTURE.search(level) else level for level in pattern.split("/"))


def to_regex(pattern: str) -> re.Pattern[str]:
    """What a topic must match in full. Each capture is a named group, in lower case."""
    levels = []
    for level in pattern.removesuffix("/#").split("/"):
        start, *rest = CAPTURE.split(level)
        regex = "[^/]*" if level == "+" else re.escape(start)
        for index in range(0, len(rest), 2):
            # Atomic groups keep the match linear, however many captures share a level.
            end = "(?![^/])" if index == len(rest) - 2 else ""
            regex += f"(?>(?P<{rest[index].lower()}>[^/]+?){re.escape(rest[index + 1])}{end})"
        levels.append(regex)
    return re.compile("/".join(levels) + "(?:/.*)?" * pattern.endswith("/#"), re.DOTALL)


def overlap(one: Filter, other: Filter) -> bool:
    """Whether some topic matches both filters."""
    for a, b in zip_longest(one, other):
        if a == "#" or b == "#":
            return True
        if a != b and (a is None or b is None or "+" not in (a, b)):
            return False
    return True


def _widen(one: Filter, other: Filter) -> Filter:
    levels: list[str] = []
    for a, b in zip_longest(one, other):
        if a in ("#", None) or b in ("#", None):
            return (*levels, "#")
        levels.append(a if a == b else "+")
    return tuple(levels)


def cover(filters: Iterable[Filter]) -> dict[Filter, list[int]]:
    """Filters that match all the given ones do and never overlap, as overlaps deliver twice.

    Each comes with the indexes of the filters that it stands for.
    """
    covers: dict[Filter, list[int]] = {}
    for index, wide in enumerate(filters):
        members = [index]
        while met := next((other for other in covers if overlap(wide, other)), None):
            members += covers.pop(met)
            wide = _widen(wide, met)
        covers[wide] = sorted(members)
    return covers
