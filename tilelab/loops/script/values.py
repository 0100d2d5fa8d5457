"""What a `@T.prim_func` computes with while it is being read: stand-ins that build expressions."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from tilelab import dtypes
from tilelab.errors import describe
from tilelab.loops.affine import simplified
from tilelab.loops.ir import Apply, Const, Expr, NestError, extremes, is_float, loads
from tilelab.loops.operators import COMPARISONS, OPERATORS

OF_FLOATS = ("/", "exp", "log", "sqrt", "tanh")
UFUNCS = {one.ufunc: name for name, one in OPERATORS.items()}
FUNCTIONS = "T.exp, T.log, T.sqrt, T.tanh, T.abs, T.min, T.max and T.if_then_else"


class Value:
    """The stand-in for an index or an element.

    `seen` has, for each buffer that it reads, the stores made to it by then.
    """

    def __init__(self, expr: Expr, seen: Mapping[str, int] = {}) -> None:
        self.expr, self.seen = expr, seen

    def __repr__(self) -> str:
        return "a value that depends on the loops"

    def _not_known(self, *_: object) -> NoReturn:
        raise NestError(
            "this depends on a loop or a buffer, so Python cannot use it here. Write "
            "T.if_then_else(test, x, y) or T.where(test) in place of `if`, & and | in place of "
            "`and` and `or`, T.max in place of max, and T.exp in place of math.exp. A loop's "
            "bounds are constants"
        )

    __bool__ = __index__ = __int__ = __float__ = __round__ = __trunc__ = _not_known
    __hash__ = None  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *things: Any, **options: Any) -> Any:
        """`np.exp(x)` is `T.exp(x)`. A numpy number's operators come this way too."""
        if method != "__call__" or options or ufunc not in UFUNCS:
            raise NestError(f"a nest cannot use np.{ufunc.__name__} here; it has {FUNCTIONS}")
        # A numpy number that is compared arrives as an array with no axes.
        things = tuple(x[()] if isinstance(x, np.ndarray) else x for x in things)
        return apply(UFUNCS[ufunc], *things)

    def __neg__(self) -> "Value":
        return apply("neg", self)

    def __abs__(self) -> "Value":
        return apply("abs", self)

    def __pow__(self, power: Any) -> "Value":
        if not isinstance(power, int | float) or power not in range(1, 9):
            raise NestError("** takes a whole number from 1 to 8; there are T.sqrt and T.exp too")
        return math.prod([self] * (int(power) - 1), start=self)  # type: ignore[call-overload, no-any-return]

    def astype(self, dtype: Any) -> "Value":
        return Cast(dtype, self)


def _method(name: str, *, reflected: bool = False) -> Callable[..., Value]:
    return lambda self, other: apply(name, *((other, self) if reflected else (self, other)))


for _sign, _one in OPERATORS.items():
    if _one.python and _one.tightness:
        _word = _one.python.__name__.rstrip("_")
        setattr(Value, f"__{_word}__", _method(_sign))
        if _sign not in COMPARISONS:
            setattr(Value, f"__r{_word}__", _method(_sign, reflected=True))


def value_of(thing: Any) -> Value:
    if isinstance(thing, Value):
        return thing
    if isinstance(thing, int | float | np.number):
        return Value(Const(thing.item() if isinstance(thing, np.number) else thing))
    raise NestError(f"expected a number, an index or an element of a buffer, got {describe(thing)}")


def converted(expr: Expr, dtype: str) -> Expr:
    if expr.dtype == dtype:
        return expr
    if not isinstance(expr, Const):
        return Apply("cast", (expr,), dtype)
    if is_float(dtype):
        return Const(float(expr.value), dtype)
    low, high = extremes(dtype)
    if expr.value % 1 != 0 or not low <= expr.value <= high:
        raise NestError(f"{dtype} cannot hold {expr.value}")
    return Const(int(expr.value), dtype)


def Cast(dtype: Any, thing: Any) -> Value:
    """`thing` as another dtype. Two dtypes never mix without one.

    >>> import numpy as np
    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def widened(X: T.Buffer(2, "int8"), Y: T.Buffer(1, "int32")):
    ...     Y[0] = T.Cast("int32", X[0]) * T.Cast("int32", X[1])
    >>> widened(np.int8([100, 100]), y := np.empty(1, "int32"))
    >>> print(y)
    [10000]
    """
    if isinstance(dtype, Value) or isinstance(thing, str):
        raise NestError('write T.Cast("float32", x) or T.cast(x, "float32"), in that order')
    value = value_of(thing)
    return Value(converted(value.expr, dtypes.resolve(dtype).name), value.seen)


def index_of(thing: Any, what: str) -> Expr:
    expr = value_of(thing).expr
    if loads(expr):
        raise NestError(f"{what} may depend on the loops, but not on what a buffer holds")
    if expr.dtype or (isinstance(expr, Const) and not isinstance(expr.value, int)):
        raise NestError(f"{what} must be a whole number; // divides to one, and / does not")
    return simplified(expr)


def apply(name: str, *things: Any) -> Value:
    """Numbers and indices take the dtype of the data beside them. Data never changes its own."""
    values = list(map(value_of, things))
    exprs = [value.expr for value in values]
    tests, operands = (exprs[:1], exprs[1:]) if name == "if_then_else" else ([], exprs)
    if any(x.dtype != "bool" for x in (operands if name in "&|" else tests)):
        raise NestError(
            f"{name} needs a comparison, such as vi < 8; with & and |, bracket each one"
        )
    kinds = list(dict.fromkeys(x.dtype for x in operands if x.dtype))
    if kinds[1:]:
        raise NestError(
            f'{name} cannot mix {kinds[0]} and {kinds[1]}; use T.Cast("{kinds[0]}", ...)'
        )
    fractional = any(isinstance(x, Const) and isinstance(x.value, float) for x in operands)
    if not kinds and (fractional or name in OF_FLOATS):
        kinds = ["float32"]
    elif not kinds and (name == "abs" or any(map(loads, tests))):
        kinds = ["int32"]
    dtype = kinds[0] if kinds else None
    if name in OF_FLOATS and not is_float(dtype):
        raise NestError(f'{name} needs floats, and this is {dtype}; use T.Cast("float32", ...)')
    by_constant = isinstance(exprs[-1], Const) and exprs[-1].value > 0
    if name in ("//", "%") and not dtype and not by_constant:
        raise NestError(f"an index can take {name} only by a positive constant")
    args = (*tests, *(converted(x, dtype) if dtype else x for x in operands))
    seen = {
        x: min(y.seen.get(x, n) for y in values) for value in values for x, n in value.seen.items()
    }
    return Value(Apply(name, args, "bool" if name in COMPARISONS else dtype), seen)
