"""The running program: the one object through which the language reaches an executor."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextvars import ContextVar
from math import prod
from types import FrameType
from typing import Any, NoReturn

from tilelab import units
from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.hardware import Machine
from tilelab.language import placement
from tilelab.language.handles import Handle
from tilelab.limits import need_memory
from tilelab.trace.accesses import Unknown
from tilelab.trace.ops import Ints, Line, Op, Shape

ENGINE = {
    entry.path
    for part in ("language", "executors")
    for entry in os.scandir(os.path.join(os.path.dirname(os.path.dirname(__file__)), part))
}
LARGE_TILE = 2**22  # elements; before a larger tile is made, we ask whether memory will hold it
MOST_OPS = 2**21  # in one program; each takes about 600 bytes to record
FEWER_STEPS = "use larger tiles, so that its loops take fewer steps"

running: ContextVar[Program | None] = ContextVar("running", default=None)


def current(what: str) -> Program:
    """The running program, which `what` cannot do without."""
    program = running.get()
    if program is None:
        raise TileError(
            f"{what} works only inside a running kernel. Put it in a function decorated with "
            "@tl.kernel, and launch that with kernel[grid](...)."
        )
    return program


def user_frame() -> FrameType:
    """The kernel, or its helper, that called into the language."""
    frame = sys._getframe()
    while frame.f_code.co_filename in ENGINE and frame.f_back:
        frame = frame.f_back
    return frame


def user_line() -> Line:
    frame = user_frame()
    code = frame.f_code
    return Line(code.co_filename, frame.f_lineno, code.co_qualname)


class Program:
    """One call of a kernel's body. It keeps the list of ops, and an executor adds the values.

    Under `step` that is one program, and `lanes` is (). Under `fast` and `count` one call stands
    for a whole array of programs of shape `lanes`, and its tiles hold no values.
    """

    really_runs = True  # whether this launch will hold tiles in memory
    machine: Machine  # whose rules apply to placed tiles; the launch sets it
    line: Line | None = None  # the line that ops are put down to, if it is not their caller's

    def __init__(self, grid: Shape, ids: Sequence[Ints], lanes: Shape = ()) -> None:
        self.grid, self.ids, self.lanes = grid, tuple(ids), lanes
        self.id_values: dict[int, Any] = {}  # what `program_id` has handed out, by axis
        self.ops: list[Op] = []
        self.useful: list[Sequence[Ints]] = []  # per op: the factors of its work, without padding
        self.has_buffers = False

    def record(self, op: Op, useful: Sequence[Ints], asked: placement.Asked | None = None) -> int:
        """Add an op to the list, and return its position."""
        if len(self.ops) == MOST_OPS:
            raise TileError(f"a program may run at most {MOST_OPS:,} operations; {FEWER_STEPS}")
        if prod(op.shape) > LARGE_TILE and self.really_runs:
            room = 3 * prod(op.shape) * max(op.dtype.itemsize, 4)  # with two operands beside it
            need_memory(room, f"working on a tile of {units.dims(op.shape)}")
        if asked or self.has_buffers:
            sources = [self.ops[at] for at in op.operands]
            op.place = placement.place_of(self.machine, op, sources, asked)
            self.has_buffers = True
        self.ops.append(op)
        self.useful.append(useful)
        return len(self.ops) - 1

    # Every executor supplies these four. executors/step.py shows what they mean.

    def read(self, array: Handle, op: Op) -> Array | None:
        raise NotImplementedError

    def write(self, array: Handle, op: Op, tile: Any) -> None:
        raise NotImplementedError

    def compute(self, op: Op, arguments: list[Any]) -> Array | None:
        raise NotImplementedError

    def known(self, at: int, tile: Any) -> Array | Unknown:
        raise NotImplementedError

    # These matter only to a call that stands for several programs, and to a check's experiments.

    def diverge(self, values: Array) -> NoReturn:
        """Python needs one value, and the programs have these."""
        raise NotImplementedError

    def printing(self, what: str) -> None:
        """The kernel is turning a value into text."""

    def aim(self, call: str, line: Line, array: Handle | None, index: Any, shape: Shape) -> Any:
        """The index to use, for the one that the kernel gave to `tl.<call>` on this line."""
        return index
