"""A formula's arithmetic as a function of its inputs: of single numbers, or of whole columns."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

type Operations = dict[object, Callable[..., Any]]

_OF_BOTH: Operations = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    "abs": abs,
}
_NAMED = ("sqrt", "exp", "log", "sin", "cos")
OF_NUMBERS: Operations = {
    **_OF_BOTH,
    **{name: getattr(math, name) for name in _NAMED},
    ast.Pow: math.pow,
    "min": min,
    "max": max,
}
"""Where there is no result, these raise ArithmeticError or ValueError."""


def _or_nan(operation: Callable[..., Any]) -> Callable[..., Any]:
    """An infinity becomes NaN, which no later `min` or division can turn into a number."""

    def apply(*arguments: Any) -> Any:
        result = operation(*arguments)
        return np.where(np.isinf(result), np.nan, result)

    return apply


OF_COLUMNS: Operations = {
    **_OF_BOTH,
    **{name: _or_nan(getattr(np, name)) for name in _NAMED},
    ast.Div: _or_nan(np.divide),
    ast.Mod: np.mod,
    ast.Pow: _or_nan(np.power),
    "min": lambda *columns: reduce(np.minimum, columns),
    "max": lambda *columns: reduce(np.maximum, columns),
}


def function_of(
    node: ast.expr | None, inputs: Sequence[str], operations: Operations
) -> Callable[[list[Any]], Any]:
    """It takes the values of `inputs`, in order. The config has checked what `node` holds."""
    match node:
        case ast.Constant(number):
            return lambda _: number
        case ast.Name(name):
            return operator.itemgetter(inputs.index(name))
        case ast.BinOp(left, sign, right):
            binary = operations[type(sign)]
            first, second = (function_of(each, inputs, operations) for each in (left, right))
            return lambda values: binary(first(values), second(values))
        case ast.UnaryOp(sign, operand):
            unary, only = operations[type(sign)], function_of(operand, inputs, operations)
            return lambda values: unary(only(values))
        case ast.Call(ast.Name(name), arguments):
            called = operations[name]
            parts = [function_of(each, inputs, operations) for each in arguments]
            return lambda values: called(*[part(values) for part in parts])
    raise TypeError(f"{node} is not arithmetic")
