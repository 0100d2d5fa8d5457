"""The operators and functions of a nest. Reading, printing and running one all ask this table."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Operator(NamedTuple):
    ufunc: np.ufunc
    python: Callable[..., Any] | None = None  # if Python has a sign for it
    tightness: int | None = None  # how firmly it binds, if it stands between its operands


OPERATORS = {
    "<": Operator(np.less, operator.lt, 1),
    "<=": Operator(np.less_equal, operator.le, 1),
    ">": Operator(np.greater, operator.gt, 1),
    ">=": Operator(np.greater_equal, operator.ge, 1),
    "==": Operator(np.equal, operator.eq, 1),
    "!=": Operator(np.not_equal, operator.ne, 1),
    "|": Operator(np.bitwise_or, operator.or_, 2),
    "&": Operator(np.bitwise_and, operator.and_, 3),
    "+": Operator(np.add, operator.add, 4),
    "-": Operator(np.subtract, operator.sub, 4),
    "*": Operator(np.multiply, operator.mul, 5),
    "/": Operator(np.divide, operator.truediv, 5),
    "//": Operator(np.floor_divide, operator.floordiv, 5),
    "%": Operator(np.remainder, operator.mod, 5),
    "neg": Operator(np.negative, operator.neg),
    "abs": Operator(np.absolute, abs),
    "min": Operator(np.minimum),
    "max": Operator(np.maximum),
    "exp": Operator(np.exp),
    "log": Operator(np.log),
    "sqrt": Operator(np.sqrt),
    "tanh": Operator(np.tanh),
}
COMPARISONS = [sign for sign, one in OPERATORS.items() if one.tightness == 1]


def meanings(library: Any, where: Callable[..., Any]) -> dict[str, Any]:
    """What each name does, with the functions of numpy or of the kernel language."""
    found = {
        name: one.python or getattr(library, one.ufunc.__name__) for name, one in OPERATORS.items()
    }
    return found | {"if_then_else": where}
