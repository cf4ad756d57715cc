"""Write a starter config, from history files if there are any."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC
from keyword import iskeyword
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from streamnb.config import MAX_SENSORS, parse_config
from streamnb.errors import StreamnbError
from streamnb.history.loads import HEALTH, Proposal, propose
from streamnb.history.naming import Column, key, tidy
from streamnb.history.options import Notes, Options, reading
from streamnb.history.reader import Reader
from streamnb.history.records import check_size
from streamnb.history.survey import Contents, Survey
from streamnb.history.table import Table
from streamnb.readings.block import NEVER
from streamnb.readings.times import LATEST, format_time
from streamnb.readings.values import MISSING_CODES
from streamnb.station import Derivation, Past, as_they_stand

_FRAME = """\
{about}
mqtt:
  host: 127.0.0.1
  port: 1883
metrics:
  host: 127.0.0.1
  port: 8377
state_dir: state  # relative to this file
timezone: {zone}  # for times that carry no offset, like Europe/Zurich

stations:
  # The name is part of the topics: readings go to streamnb/my-dam/readings.
  my-dam:
    # A sensor may also have:
    #   explained_by: [a, b]   judge it against what the loads a and b lead one to expect
    #   baseline: 1h           or against its own recent level, for sudden events
    #   limits: {{high: 420}}    fixed limits, which no model overrides
    sensors:
{sensors}
"""
STARTER = _FRAME.format(
    about="# A starter config. Edit it, then run `streamnb check` on it.\n"
    "# `streamnb init FILE` drafts one from a history file instead.\n",
    zone="UTC",
    sensors="""\
      water_level: {unit: m}
      temperature: {unit: degC}
      seepage_pressure: {unit: kPa, explained_by: [water_level, temperature]}
      turbidity: {unit: NTU, baseline: 1h}""",
)

_NO_LABELS = "Labels: none found, and only a label teaches"
_ERRORS = (
    "An error is the mean absolute one of a plain regression, on rows that it was not fitted to"
)
_NOT_NAMES = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}


class _Derived(NamedTuple):
    """The sensor that is judged in place of a column that cannot be as it stands."""

    name: str
    formula: str
    why: str


def draft_config(
    paths: Sequence[Path], options: Options, notes: Notes, show: Callable[[float], None]
) -> str:
    """A config that replays these files as it stands. `show` gets the share read."""
    surveys, facts, zone = _survey(paths, options, notes, show)
    kinds, derived, left_out = _choose(surveys, paths[0])

    def text(about: list[str], proposals: dict[Survey, Proposal]) -> str:
        lines = [
            line for one, kind in kinds.items() for line in _sensor(one, kind, derived, proposals)
        ]
        lines += [f"# Left out {_printable(line)}." for line in left_out]
        return _FRAME.format(
            about="".join(f"# {_printable(line)}\n" for line in about),
            zone=_scalar(zone),
            sensors="\n".join(f"      {line}" for line in lines),
        )

    # The loads are tried on the readings as `replay` will have them.
    config = parse_config(text([], {}))
    (station,) = config.stations.values()
    time, values, *_ = Reader(paths, station, config.zone, options).readings
    past = Past([(NEVER, LATEST)], np.arange(len(time)), time, dict(enumerate(values.T)))
    values = as_they_stand(station, time, values, lambda _: Derivation.of(station, past))
    columns = dict(zip(station.names, values.T, strict=True))
    gauges = {one: columns[_judged_as(one, derived)] for one in kinds if kinds[one] == "gauge"}
    proposals = propose(time, gauges)
    loads = {load for proposal in proposals.values() for load in proposal.loads}
    for storm in [one for one in gauges if proposals and one.is_stormy and one not in loads]:
        del kinds[storm]
        left_out.append(f"{storm.name!r}: no sensor responds to it, and a storm is no fault")
    tested = any(proposal.error is not None for proposal in proposals.values())
    first, last = (format_time(int(end(time))) for end in (np.min, np.max))
    about = [
        f"Drafted from {len(time):,} rows, {first} to {last}.",
        *(f"{fact}." for fact in facts + [_ERRORS] * tested),
        "Save this as config.yaml, check the guesses below, then:",
        *_commands(paths, options, labelled=_NO_LABELS not in facts),
    ]
    return text(about, proposals)


def _survey(
    paths: Sequence[Path], options: Options, notes: Notes, show: Callable[[float], None]
) -> tuple[list[Survey], list[str], str]:
    """Every column of the files, what they say of times and labels, and their zone."""
    found: dict[tuple[str, str], tuple[Column, list[Contents]]] = {}
    facts, zone, cells = [], "UTC", 0
    for number, path in enumerate(paths, 1):
        with reading(path):
            table = Table(path, options, UTC, notes)
            label = table.label(table.columns)
            columns = {c for c in table.columns if not label or c.position != label.position}
            numbers = table.numbers(list(columns))
            # Between files, but not within one, names that are spelled alike are one column's.
            earlier = {(key(series), key(name)): (series, name) for series, name in found}
            for series in (one for one in table.series if len(one.time)):
                for column in (one for one in series.cells if one in columns):
                    own = column.series, column.name
                    own = own if own in found else earlier.get((key(own[0]), key(own[1])), own)
                    contents = Contents.of(series.time[0], series.cells[column], numbers)
                    found.setdefault(own, (column, []))[1].append(contents)
                    check_size(cells := cells + len(series.time))
        facts.append("Time: " + " and ".join(repr(one.header) for one in table.time_columns))
        if len(table.series) > 1:
            facts.append("Series: named by " + " and ".join(repr(c.header) for c in table.naming))
        facts.append(f"Labels: {label.header!r}" if label else _NO_LABELS)
        zone = table.zone.key if isinstance(table.zone, ZoneInfo) else zone
        show(number / (len(paths) + 1))
    sharing = Counter(key(name) for _, name in found)
    surveys = [
        Survey(column.full_name if sharing[key(column.name)] > 1 else column.name, column, contents)
        for column, contents in found.values()
    ]
    return surveys, list(dict.fromkeys(facts)), zone


def _choose(
    surveys: list[Survey], path: Path
) -> tuple[dict[Survey, str], dict[Survey, _Derived], list[str]]:
    """Each sensor's kind, a derived one for some, and for each other column why it is left out."""
    kinds, derived, left_out, taken = {}, {}, [], set()
    for survey in surveys:
        kind, why = survey.judge()
        if kind and survey.name.casefold() in taken:
            kind, why = None, "another column has this name"
        if kind in ("total", "angle"):
            derived[survey] = _derive(survey, kind, {one.name.casefold() for one in surveys})
            kind = "gauge"
        if kind:
            kinds[survey] = kind
            taken.add(survey.name.casefold())
        else:
            own = survey.numbers and survey.low < survey.high  # or else alike in every series
            left_out.append(f"{survey.name if own else survey.column.name!r}: {why}")
    if not kinds:
        raise StreamnbError("\n".join([f"{path}: no column looks like a sensor", *left_out[:20]]))
    if len(kinds) + len(derived) > MAX_SENSORS:
        raise StreamnbError(
            f"{path}: has {len(kinds) + len(derived):,} sensors, and a station has at most "
            f"{MAX_SENSORS:,}; split the file"
        )
    return kinds, derived, list(dict.fromkeys(left_out))


def _derive(survey: Survey, kind: str, taken: set[str]) -> _Derived:
    raw = (
        survey.name
        if survey.name.isidentifier() and not iskeyword(survey.name)
        else f"`{survey.name}`"
    )
    name = survey.name + ("_increase" if kind == "total" else "_turn")
    while name.casefold() in taken:
        name += "_"
    if kind == "total":
        return _Derived(name, f"increase({raw})", "a running total")
    formula = f"({raw} - {survey.usual_bearing} + 180) % 360 - 180"
    return _Derived(name, formula, "an angle, which jumps as it passes north")


def _judged_as(survey: Survey, derived: dict[Survey, _Derived]) -> str:
    return derived[survey].name if survey in derived else survey.name


def _sensor(
    survey: Survey, kind: str, derived: dict[Survey, _Derived], proposals: dict[Survey, Proposal]
) -> Iterator[str]:
    """A column's lines in the config."""
    settings, remarks = [], []
    if kind != "gauge":
        settings.append(f"kind: {kind}")
    elif survey.low <= survey.high:
        remarks.append(f"{survey.low:.6g} to {survey.high:.6g}")
    units = [f"unit: {_scalar(unit)}"] if (unit := tidy(survey.unit)) else []
    settings += units
    if kind == "gauge" and survey.codes:
        codes = ", ".join(f"{code:.10g}" for code in (*survey.codes, *MISSING_CODES))
        settings.append(f"missing: [{codes}]")
    if twin := derived.get(survey):
        yield _line(survey.name, settings, [*remarks, twin.why])
        settings, remarks = [*units, f"formula: {_scalar(twin.formula)}"], []
    proposal = proposals.get(survey)
    if proposal and proposal.loads:
        names = ", ".join(_scalar(_judged_as(load, derived)) for load in proposal.loads)
        settings.append(f"explained_by: [{names}]")
    if proposal:
        remarks.append(_evidence(proposal))
    if any(survey in one.loads for one in proposals.values()):
        remarks.append("a likely load")
    if survey.words & HEALTH:
        remarks.append("the logger's own health: remove it, unless it should raise alarms")
    yield _line(_judged_as(survey, derived), settings, remarks)


def _line(name: str, settings: list[str], remarks: list[str]) -> str:
    remark = "  # " + "; ".join(remarks) if remarks else ""
    return f"{_scalar(name)}: {{{', '.join(settings)}}}{remark}"


def _evidence(proposal: Proposal) -> str:
    loads, error, without = proposal
    if error is None:
        return (
            "loads by name: too few readings to test them"
            if loads
            else "too few readings to find loads"
        )
    if not loads:
        return f"no load found that lowers its error of {error:.3g}"
    return f"out-of-sample error {error:.3g}, against {without:.3g} with no load"


def _commands(paths: Sequence[Path], options: Options, labelled: bool) -> list[str]:
    given = [
        word
        for name, value in asdict(options).items()
        if value
        for word in ("--" + name.replace("_", "-"), value)
    ]
    files = shlex.join(map(str, paths)) if len(paths) < 4 else "FILE..."
    tail = " ".join(["config.yaml", files, *map(shlex.quote, given)])
    label = "" if labelled else " --label normal"
    return [f"  streamnb {command} {tail}{label}" for command in ("replay", "train")]


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _scalar(text: str) -> str:
    """Text that every YAML reader takes as text."""
    plain = re.fullmatch(r"[A-Za-z][\w/]*", text, re.ASCII) and text.lower() not in _NOT_NAMES
    return text if plain else json.dumps(text, ensure_ascii=False)
