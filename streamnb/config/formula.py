"""A sensor's formula: its closed list of operations, checked and cut into steps."""

import ast
import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

from streamnb.errors import suggest
from streamnb.readings.units import YEAR, format_duration, parse_duration

MAX_LENGTH = 2000
MAX_DEPTH = 100
MAX_WINDOW = 2 * YEAR


OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.Mod, ast.USub, ast.UAdd)
FUNCTIONS = ("min", "max", "abs", "sqrt", "exp", "log", "sin", "cos")
_OVER_TIME = {
    "increase": "increase(tips)",
    "sum_over": "sum_over(rain, '72h')",
    "mean_over": "mean_over(level, '72h')",
    "first": "first(radar, bubbler)",
}
"""The functions that look at more than one time, each with an example."""
_AS_PRINTED = str.maketrans("−–×", "--*")
"""Signs as they are pasted from a calibration sheet."""
_QUOTED = re.compile(r"`([^`]+)`")
_ALLOWED = "a formula has numbers, sensors, + - * / ** % and " + ", ".join(
    [*FUNCTIONS, *_OVER_TIME]
)


class Step(NamedTuple):
    """One operation over time, or one piece of arithmetic between such operations."""

    output: str
    """The sensor; or, for a part of its formula, a name that no sensor can have."""
    inputs: tuple[str, ...]
    """In the order in which the formula names them."""
    operation: str
    """`arithmetic`, `increase`, `sum_over`, `mean_over` or `first`."""
    tree: ast.expr | None = None
    """Of arithmetic. Each name in it is one of `inputs`."""
    window: int = 0


def parse_formula(sensor: str, text: str, known: Collection[str]) -> list[Step]:
    """The steps in the order of their evaluation, the last giving `sensor`; or ValueError."""
    quoted = _QUOTED.findall(text)
    source = _QUOTED.sub(lambda match: f" _quoted_{quoted.index(match[1])} ", text)
    source = source.translate(_AS_PRINTED)
    if "#" in source:  # Python's parser would drop all that follows, later lines too
        raise ValueError("has a `#`, which is no comment here; move the remark above `formula`")
    try:
        tree = ast.parse(" ".join(source.split()), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        hint = (
            "check its brackets, write * for times, quote a window like '72h', "
            "and put a name like `P-1` in backticks"
        )
        raise ValueError(f"cannot be read; {hint}") from None
    # Python's parser gives names in this normal form, in which a micro sign is a Greek letter.
    names = {unicodedata.normalize("NFKC", name): name for name in known}
    names |= {f"_quoted_{index}": name for index, name in enumerate(quoted)}
    parser = _Parser(sensor, names, known)
    parser.add(tree, sensor, 0)
    return parser.steps


class _Parser:
    def __init__(self, sensor: str, names: dict[str, str], known: Collection[str]) -> None:
        self._sensor, self._names, self._known = sensor, names, known
        self.steps: list[Step] = []

    def add(self, node: ast.expr, output: str | None, depth: int) -> str:
        """Add the steps that work out `node`. Gives the name of their result."""
        match node:
            case ast.Call(ast.Name("increase"), [inner], []):
                step = Step("", (self._input(inner, depth + 1),), "increase")
            case ast.Call(
                ast.Name("sum_over" | "mean_over" as name), [inner, ast.Constant(str(span))], []
            ):
                step = Step("", (self._input(inner, depth + 1),), name, window=_window(span))
            case ast.Call(ast.Name("first"), [_, _, *_] as choices, []):
                step = Step("", tuple(self._input(each, depth + 1) for each in choices), "first")
            case ast.Call(ast.Name(name)) if name in _OVER_TIME:
                raise ValueError(f"write `{name}` like {_OVER_TIME[name]}")
            case _:
                tree, inputs = self._arithmetic(node, depth)
                if not inputs:
                    raise ValueError("needs a sensor to work on; name one")
                step = Step("", tuple(dict.fromkeys(inputs)), "arithmetic", tree)
        self.steps.append(step._replace(output=output or f"{self._sensor}\n{len(self.steps)}"))
        return self.steps[-1].output

    def _input(self, node: ast.expr, depth: int) -> str:
        if not isinstance(node, ast.Name):
            return self.add(node, None, depth)
        if (name := self._names.get(node.id, node.id)) not in self._known:
            raise ValueError(f"{name!r} is not a sensor here; {suggest(name, self._known)}")
        return name

    def _arithmetic(self, node: ast.expr, depth: int) -> tuple[ast.expr, list[str]]:
        """A copy of `node` that holds only what is allowed, and the inputs that it names."""
        if depth > MAX_DEPTH:
            raise ValueError(f"is over {MAX_DEPTH} operations deep; split it into several sensors")
        match node:
            case ast.Constant(value) if type(value) in (int, float):
                # By way of text, as a huge whole number then becomes an infinity.
                return ast.Constant(float(str(value))), []
            case ast.Name() | ast.Call(ast.Name("increase" | "sum_over" | "mean_over" | "first")):
                name = self._input(node, depth + 1)
                return ast.Name(name), [name]
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                (operand,), inputs = self._operands([operand], depth)
                return ast.UnaryOp(operator, operand), inputs
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                (left, right), inputs = self._operands([left, right], depth)
                return ast.BinOp(left, operator, right), inputs
            case ast.Call(ast.Name(name) as function, arguments, []) if name in FUNCTIONS:
                several = name in ("min", "max")
                if len(arguments) < 2 if several else len(arguments) != 1:
                    raise ValueError(
                        f"`{name}` takes {'two or more values' if several else 'one value'}"
                    )
                arguments, inputs = self._operands(arguments, depth)
                return ast.Call(function, arguments, []), inputs
        raise ValueError(_why_not_allowed(node))

    def _operands(self, nodes: list[ast.expr], depth: int) -> tuple[list[ast.expr], list[str]]:
        parts = [self._arithmetic(node, depth + 1) for node in nodes]
        return [tree for tree, _ in parts], [name for _, inputs in parts for name in inputs]


def _why_not_allowed(node: ast.expr) -> str:
    match node:
        case ast.Call(ast.Name(name), _, []):
            return f"{name!r} is not a function here; {suggest(name, [*FUNCTIONS, *_OVER_TIME])}"
        case ast.BinOp(_, ast.BitXor()):
            return "write a power with **, not ^"
        case ast.Tuple():
            return "has a stray comma; write decimals with a point"
    return f"has something that is not allowed; {_ALLOWED}"


def _window(text: str) -> int:
    if not 0 < (window := parse_duration(text)) <= MAX_WINDOW:
        raise ValueError(f"a window must be over 0s and at most {format_duration(MAX_WINDOW)}")
    return window
