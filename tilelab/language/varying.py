"""Python numbers that differ between the programs of one vectorized call, such as program ids.

Under `step` an id is a plain int and none of this is used. A `Varying` must give exactly what that
int would. Where numpy cannot promise that (overflow, division by zero), or Python needs one value
(`if`, `range`, a list index), it asks the executor to split the programs into groups that agree.
"""

import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from tilelab.dtypes import Array
from tilelab.language.program import current, running
from tilelab.limits import need_memory

EXACT = 2**53  # integers up to here are exact in float64, and two of them add up within int64
MOST_REMEMBERED = 32
TOO_MANY_PROGRAMS = "Use larger tiles, so that the grid has fewer programs."

Scalar: TypeAlias = "bool | int | float | Varying"


class Varying:
    """One bool, int or float per program, not all the same. Build one with `varying`."""

    __slots__ = ("high", "known", "low", "of_numpy", "values")

    def __init__(self, values: Array, low: Any, high: Any, of_numpy: bool) -> None:
        self.values, self.low, self.high = values, low, high
        self.of_numpy = of_numpy  # under step it would be a numpy scalar, whose bools differ
        self.known: dict[tuple[Any, ...], Any] = {}

    def recall(self, function: Callable[..., Any], *others: Any) -> Any:
        """`function(self, *others)`, worked out once: a K loop locates the same tiles again."""
        if (key := (function, *others)) not in self.known:
            if len(self.known) == MOST_REMEMBERED:
                self.known.clear()
            self.known[key] = function(self, *others)
        return self.known[key]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(i, int)` does not depend on the executor."""
        return self.values.dtype.type if self.of_numpy else type(self.low)

    def split(self, *_: object, **__: object) -> NoReturn:
        current("a program id").diverge(self.values)

    __index__ = __int__ = __float__ = __hash__ = __array__ = split
    __round__ = __floor__ = __ceil__ = __trunc__ = split

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(self.low, name):  # such as int.bit_length
            self.split()
        raise AttributeError(f"{type(self.low).__name__!r} object has no attribute {name!r}")

    def __bool__(self) -> bool:
        truth = self.values != 0
        if truth.all():
            return True
        current("a program id").diverge(truth)

    def __repr__(self) -> str:
        if program := running.get():
            program.printing("a program id")
            self.split()
        return f"<{self.low} to {self.high}, by program>"

    def __format__(self, _: str) -> str:
        return repr(self)

    def __copy__(self, *_: object) -> "Varying":
        return self

    __deepcopy__ = __copy__

    def __divmod__(self, other: Any) -> Any:
        return compute(operator.floordiv, self, other), compute(operator.mod, self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return compute(operator.floordiv, other, self), compute(operator.mod, other, self)

    __array_ufunc__ = None  # so that `np.int64(3) * i` is handed to __rmul__


def varying(values: Array, of_numpy: bool = False) -> Any:
    """These values as a `Varying`, or as one Python number if they are all the same."""
    if values.size == 1:
        return values.flat[0] if of_numpy else values.item()
    low, high = values.min().item(), values.max().item()
    if low == high:
        if type(low) is float and len(np.unique(np.signbit(values))) > 1:  # 0.0 and -0.0
            current("a program id").diverge(np.signbit(values))
        return values.flat[0] if of_numpy else low
    if type(low) is int and max(-low, high) > EXACT:
        current("a program id").diverge(values)
    return Varying(values.astype(type(low), copy=False), low, high, of_numpy)


def as_scalar(value: Any) -> "Scalar | None":
    """A number in the form that tiles accept, or None for anything else."""
    if type(value) in (int, float, bool, Varying):
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    return value if isinstance(value, int | float) else None


def values_of(value: Any) -> Any:
    return value.values if type(value) is Varying else value


def bounds_of(value: Any) -> tuple[Any, Any]:
    return (value.low, value.high) if type(value) is Varying else (value, value)


def _numpy_agrees(op: Callable[..., Any], operands: tuple[Any, ...]) -> bool:
    """Whether int64 and float64 arrays will give what Python's own numbers would."""
    if any(
        isinstance(x, np.generic) and values_of(x).dtype not in (bool, int, float) for x in operands
    ):
        return False  # a narrow numpy scalar rounds or wraps in its own way
    if not all(isinstance(x, int | np.integer | np.bool_) for x in operands):
        return True
    sizes = [max(abs(int(bound)) for bound in bounds_of(x)) for x in operands]
    if op in (operator.pow, operator.lshift, operator.rshift):
        if bounds_of(operands[1])[0] < 0 or sizes[1] > 53:
            return False
    elif op is not operator.mul:
        return max(sizes) <= EXACT
    return bool(max(*sizes, op(*sizes)) <= EXACT)


def compute(op: Callable[..., Any], *operands: Any) -> Any:
    """Apply one of Python's operators to operands of which at least one is a `Varying`."""
    if not all(isinstance(x, int | float | np.generic) for x in operands):
        if any(type(x) is np.ndarray for x in operands):
            next(x for x in operands if type(x) is Varying).split()
        return NotImplemented
    arrays = [values_of(x) for x in operands]
    need_memory(24 * np.broadcast(*arrays).size, "arithmetic on program ids", TOO_MANY_PROGRAMS)
    of_numpy = any(isinstance(x, np.generic) for x in operands)
    if not of_numpy and op not in (operator.and_, operator.or_, operator.xor):  # True + True is 2
        arrays = [x.astype(int) if type(x) is np.ndarray and x.dtype == bool else x for x in arrays]
    if _numpy_agrees(op, operands):
        try:
            with np.errstate(all="raise"):
                return varying(op(*arrays), of_numpy)
        except ArithmeticError:
            pass
    next(x for x in operands if type(x) is Varying).split()


def _with_an_int(value: Varying, op: Callable[..., Any], other: int, reflected: bool) -> Any:
    """Adding an int, or multiplying by one, is most of what kernels do. It needs few checks."""

    def on(x: Any) -> Any:
        return op(other, x) if reflected else op(x, other)

    if op in (operator.add, operator.sub, operator.mul) and type(value.low) is int:
        low, high = sorted((on(value.low), on(value.high)))
        if low < high and max(-low, high, abs(other)) <= EXACT:
            if (low, high, on(0)) == (value.low, value.high, 0) and on(1) == 1:
                return value
            return Varying(on(value.values), low, high, value.of_numpy)
    return compute(op, *((other, value) if reflected else (value, other)))


def _method(op: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Varying, *others: Any) -> Any:
        if others and type(others[0]) is int and len(others) == 1:
            return self.recall(_with_an_int, op, others[0], reflected)
        return compute(op, *others, self) if reflected else compute(op, self, *others)

    return method


ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
ARITHMETIC += ("and", "or", "xor", "lshift", "rshift")  # type: ignore[assignment]
for _name in (*ARITHMETIC, "lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"):
    setattr(Varying, f"__{_name}__", _method(getattr(operator, f"__{_name}__")))
for _name in ARITHMETIC:
    setattr(Varying, f"__r{_name}__", _method(getattr(operator, f"__{_name}__"), reflected=True))
