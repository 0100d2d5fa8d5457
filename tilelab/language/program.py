"""The running program: the one object through which the language reaches an executor."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from tilelab import units
from tilelab.dtypes import Array, DType
from tilelab.errors import TileError
from tilelab.hardware import GM, Machine
from tilelab.language import placement
from tilelab.limits import need_memory
from tilelab.trace.ops import RELABELS, WRITES, Ints, Line, Op, Place, Shape

if TYPE_CHECKING:
    from tilelab.language.arrays import Handle

LANGUAGE = {entry.path for entry in os.scandir(os.path.dirname(__file__))}
LARGE_TILE = 2**22  # elements; before a larger tile is made, we ask whether memory will hold it
MOST_OPS = 2**21  # in one program; each takes about 400 bytes to record
FEWER_STEPS = "use larger tiles, so that its loops take fewer steps"

quickly = tuple.__new__  # makes a named tuple in half the time of its own constructor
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


def user_line(depth: int = 2) -> Line:
    """The line, outside this package, that called into the language, `depth` or more calls ago."""
    frame = sys._getframe(depth)
    while (code := frame.f_code).co_filename in LANGUAGE and frame.f_back:
        frame = frame.f_back
    return quickly(Line, (code.co_filename, frame.f_lineno, code.co_qualname))


class Window(NamedTuple):
    """Where a tile lies in an array."""

    start: tuple[Ints, ...]
    valid: tuple[Ints, ...]  # how much of each side is inside the array
    shape: Shape


class Deferred:
    """A tile's data that `fast` works out only when it is wanted."""

    computed: Array | None = None

    @property
    def is_computed(self) -> bool:
        return self.computed is not None

    def compute(self) -> Array:
        raise NotImplementedError


def data_of(held: Array | Deferred | None) -> Any:
    if not isinstance(held, Deferred):
        return held
    if held.computed is None:
        held.computed = held.compute()
    return held.computed


class Program:
    """One call of a kernel's body.

    Under `step` that is one program, and `lanes` is (). Under `fast` and `count` one call stands
    for a whole array of programs of shape `lanes`, and a tile's data has those axes in front.
    """

    has_data = True  # whether tiles hold values
    really_runs = True  # whether this launch will hold tiles in memory and write its arrays
    machine: Machine  # whose rules apply to placed tiles; the launch sets it
    line: Line | None = None  # the line that ops are put down to, if it is not their caller's

    def __init__(self, grid: Shape, ids: Sequence[Ints], lanes: Shape = ()) -> None:
        self.grid, self.ids, self.lanes = grid, tuple(ids), lanes
        self.id_values: dict[int, object] = {}  # what `program_id` has handed out, by axis
        self.ops: list[Op] = []
        self.starts: list[tuple[Ints, ...]] = []
        self.useful: list[int] = []
        self.has_buffers = False

    def record(
        self,
        name: str,
        shape: Shape,
        dtype: DType,
        operands: tuple[int, ...] = (),
        flops: int = 0,
        useful: Sequence[Any] = (0,),
        array: int = -1,
        start: tuple[Ints, ...] = (),
        place: Place | None = None,
    ) -> int:
        """Add an op, and return its position. The product of `useful` is its unpadded work."""
        position = len(self.ops)
        if prod(shape) > LARGE_TILE and self.really_runs:
            room = 3 * prod(shape) * max(dtype.itemsize, 4)  # with two operands beside it
            need_memory(room, f"working on a tile of {units.dims(shape)}")
        if position == MOST_OPS:
            raise TileError(f"a program may run {MOST_OPS:,} operations; {FEWER_STEPS}")
        if self.has_buffers:
            place = self._follow_rules(name, shape, dtype, operands, place)
        elif place is not None or name == "empty":
            self.has_buffers = True
        line = self.line or user_line(4 if name == "load" else 3)  # a load comes through `_read`
        self.ops.append(quickly(Op, (name, line, shape, dtype, operands, flops, array, place)))
        self.starts.append(start)
        self.useful.append(self.total(useful) if self.lanes else prod(useful))
        return position

    def _follow_rules(
        self, name: str, shape: Shape, dtype: DType, operands: tuple[int, ...], place: Place | None
    ) -> Place | None:
        """Check what an op reads. Its result is placed if an operand is, asked or not."""
        sources = [self.ops[at] for at in operands]
        for source in sources:
            placement.check_filled(source)
        first = next((source.place for source in sources if source.place), None)
        if place or first is None:
            return place
        if name in WRITES:
            placement.check_move(self.machine, first.space, GM)
            return None
        if name in RELABELS:
            return placement.relabelled(first, name, shape)
        return placement.of_result(self.machine, name, sources, shape, dtype)

    def total(self, factors: Sequence[Ints]) -> int:
        """The product of `factors`, summed over the programs, when there are several."""
        raise NotImplementedError

    def index_for(self, array: Handle, index: Any, shape: Shape, call: str) -> Any:
        """The index to use for the one that the kernel gave. A check's experiments alter it."""
        return index

    def offsets_for(self, offsets: Shape, shape: Shape) -> Shape:
        """The same for where `tl.extract`'s window starts."""
        return offsets

    def compute(self, function: Callable[..., Any], data: list[Array], tiles: list[int]) -> Any:
        """An elementwise function. `tiles` has each operand's op, or -1 for a number."""
        return function(*data)

    def read(self, array: Handle, window: Window, fill: Array) -> Array | Deferred | None:
        """The tile's values, with `fill` in the overhang."""
        raise NotImplementedError

    def read_scalar(self, array: Handle, window: Window) -> Ints:
        raise NotImplementedError

    def write(self, array: Handle, window: Window, data: Any, *, add: bool) -> None:
        """Store the part of a tile that is inside the array, or add it to what is there."""
        raise NotImplementedError

    def defer(self, op: int, held: Sequence[Array | Deferred | None]) -> Deferred | None:
        """A stand-in for the result of an op on tiles that hold these, if it is to be put off."""
        return None

    def matmul(self, a: Array, b: Array) -> Array:
        """A new array that holds `a @ b`."""
        product: Array = a @ b
        return product

    def diverge(self, values: Array) -> NoReturn:
        """Python needs one value, and the programs have these."""
        raise NotImplementedError

    def printing(self, what: str) -> None:
        """The kernel is turning a value into text."""
