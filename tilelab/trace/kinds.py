"""What kinds of operation there are. Each is declared once, beside the function that users call.

Nothing else in tilelab keeps a list of operations. Hazards, footprints, the model and the pictures
ask an op for its `Family`, and the executors call its kind's numpy function.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from tilelab.dtypes import Array, DType

Shape: TypeAlias = tuple[int, ...]
Ints: TypeAlias = int | Array
"""One integer for all programs of a group, or an array that broadcasts over the group's lanes."""
Valid: TypeAlias = tuple[Ints | None, ...]
"""For each axis of a tile, how many of its leading elements hold data. See language/padding.py."""


class Family(StrEnum):
    """What an operation does to memory, or else to the tiles that it is given."""

    LOAD = auto()  # from an array into a tile
    SCALAR = auto()  # from an array into a Python int
    STORE = auto()  # from a tile into an array
    ATOMIC = auto()  # combines a tile with what an array holds, so it reads and writes
    CONSTANT = auto()  # a tile from nothing
    RESERVE = auto()  # space with nothing in it
    ELEMENTWISE = auto()  # its operands broadcast
    CAST = auto()  # to another dtype
    REDUCTION = auto()  # many elements into one
    SCAN = auto()  # along an axis, which keeps its length
    PRODUCT = auto()  # on the matrix unit
    RELABEL = auto()  # the same values in the same space, seen anew
    REARRANGE = auto()  # copies some values into a new tile
    COPY = auto()  # from one on-chip memory to another
    FUSED = auto()  # has become part of a later op; see dataflow.py


READS = frozenset({Family.LOAD, Family.SCALAR, Family.ATOMIC})
WRITES = frozenset({Family.STORE, Family.ATOMIC})


class Form(NamedTuple):
    """All that is known of a tile without its values."""

    shape: Shape
    dtype: DType
    valid: Valid


class Result(NamedTuple):
    """What a kind's rule says of one operation."""

    form: Form
    flops: int = 0  # padding included
    useful: tuple[Ints, ...] = (0,)  # their product is the FLOPs without the padding


@dataclass(frozen=True, eq=False)
class Kind:
    """`rule` and `function` take the operands, and then the op's settings by name.

    The rule gets `Form`s, and raises a `TileError` if they will not do. The function gets numpy
    arrays. It must count axes from the back, since `fast` puts the programs' axes in front.
    An op that moves data has no rule. If it is atomic, its function is the ufunc that combines.
    """

    name: str
    family: Family
    rule: Any = None
    function: Any = None

    def __repr__(self) -> str:
        return f"<{self.name}>"


KINDS: dict[str, Kind] = {}


def declare(
    name: str,
    family: Family,
    rule: Callable[..., Result] | None = None,
    function: Callable[..., Any] | None = None,
) -> Kind:
    KINDS[name] = Kind(name, family, rule and remembered(rule), function)
    return KINDS[name]


def remembered(rule: Callable[..., Result]) -> Callable[..., Result]:
    """The same rule. Every program asks it the same questions, so it keeps its answers."""
    cached: Callable[..., Result] = lru_cache(512)(rule)

    def ask(*forms: Form, **settings: Any) -> Result:
        try:
            return cached(*forms, **settings)
        except TypeError:  # the padding differs by program, and an array cannot be a key
            return rule(*forms, **settings)

    return ask
