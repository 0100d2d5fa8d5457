"""What every tile is, and the one way in which an operation on chip makes a new one."""

import math
from typing import Any, Self, TypeVar

from tilelab.dtypes import Array
from tilelab.errors import TileError, describe
from tilelab.language.handles import Opaque
from tilelab.language.placement import Asked
from tilelab.language.program import Program, current, user_line
from tilelab.trace.kinds import Form, Kind
from tilelab.trace.ops import Op, Place


class Value:
    """A tile without its methods, which the files on operators, reductions and shapes add."""

    __slots__ = ("_data", "_form", "_op", "_program", "dtype", "shape")

    def __init__(self, program: Program, op: int, form: Form, data: Array | None) -> None:
        self._program, self._op, self._form, self._data = program, op, form, data
        self.shape, self.dtype = form.shape, form.dtype

    @classmethod
    def _made_by(
        cls, kind: Kind, *arguments: Any, asked: Asked | None = None, **settings: Any
    ) -> Self:
        """Ask the kind's rule, record the op, and let the executor compute it.

        Each argument is a tile, or a number that has been made a numpy array of its dtype.
        """
        program = current("a tile")
        operands, forms, data = [], [], []
        for one in arguments:
            if isinstance(one, Value):
                if one._program is not program:
                    raise _foreign(f"the tile in {kind.name}")
                operands.append(one._op)
                forms.append(one._form)
                data.append(one._data)
            else:
                forms.append(Form((), one.dtype, ()))
                data.append(one)
        form, flops, useful = kind.rule(*forms, **settings)
        line = program.line or user_line()
        op = Op(kind, line, form.shape, form.dtype, tuple(operands), flops, settings=settings)
        if len(operands) < len(arguments):
            op.constants = tuple(None if isinstance(one, Value) else one for one in arguments)
        position = program.record(op, useful, asked)
        return cls(program, position, form, program.compute(op, data))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def _place(self) -> Place | None:
        return self._program.ops[self._op].place

    def __len__(self) -> int:
        return self.shape[0]


V = TypeVar("V", bound=Value)


def owned(value: V, program: Program, what: str) -> V:
    """`value`, which has to be one of the running program's own tiles."""
    if not isinstance(value, Value):
        if isinstance(value, Opaque):
            value.refuse()
        raise TileError(
            f"{what} must be a tile, got {describe(value)}. Tiles come from tl.load, tl.zeros, "
            "tl.full and tl.arange."
        )
    if value._program is not program:
        raise _foreign(what)
    return value


def _foreign(what: str) -> TileError:
    return TileError(
        f"{what} was made by another program. Programs share nothing on chip: pass values "
        "through an array, from one launch to the next."
    )
