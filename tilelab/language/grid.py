"""The grid: which program this is, how many there are, and how many tiles cover an axis."""

from typing import Any, cast

from tilelab.errors import TileError
from tilelab.language.arguments import axis_of, integer
from tilelab.language.program import current
from tilelab.language.varying import varying
from tilelab.trace.ops import Shape


def program_id(axis: int) -> int:
    """This program's position along one axis of the grid, from 0. It behaves as a Python int.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.program_id(0), tl.program_id(1))
    >>> show[2, 2]()
    0 0
    0 1
    1 0
    1 1
    """
    program = current("tl.program_id")
    axis = axis_of(axis, len(program.grid), f"the grid {program.grid}")
    ids = program.ids[axis]
    if isinstance(ids, int):
        return ids
    if axis not in program.id_values:
        program.id_values[axis] = varying(ids)
    return cast(int, program.id_values[axis])


def num_programs(axis: int) -> int:
    """The length of one axis of the grid.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.program_id(0), "of", tl.num_programs(0))
    >>> show[2]()
    0 of 2
    1 of 2
    """
    grid = current("tl.num_programs").grid
    return grid[axis_of(axis, len(grid), f"the grid {grid}")]


def cdiv(a: int, b: int) -> int:
    """`a / b` rounded up: how many tiles of size `b` cover `a` elements.

    >>> cdiv(10, 4)
    3
    """
    if isinstance(a, float) or isinstance(b, float):
        raise TileError(
            f"cdiv takes whole numbers, got {a} and {b}. For floats, write math.ceil(a / b)."
        )
    a, b = integer(a, "cdiv's first argument"), integer(b, "the tile size in cdiv")
    if b < 1:
        raise TileError(f"the tile size in cdiv must be 1 or more, got {int(b)}")
    return cast(int, -(-a // b))


def unravel(position: Any, shape: Shape) -> list[Any]:
    """The index in `shape` of a position that is counted with the last axis fastest.

    >>> unravel(7, (3, 5))
    [1, 2]
    """
    index: list[Any] = []
    for side in reversed(shape):
        index.insert(0, position % side if side > 1 else 0)
        position = position // side
    return index
