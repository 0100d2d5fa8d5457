"""Elementwise operations and reductions in the vector unit's buffer, Vec (UB).

An edge tile is shorter than the others, so there is no padding to leave out of a sum.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from tilelab.executors.kernel import kernel
from tilelab.executors.recording import chosen_machine
from tilelab.kernels.launching import fast_by_default
from tilelab.language.grid import cdiv, program_id, unravel
from tilelab.language.handles import Handle
from tilelab.language.memory import assemble, view
from tilelab.trace.ops import Shape


def _region(extent: Shape, tile: Shape) -> tuple[list[Any], list[int]]:
    """The first element of this program's tile, and its shape."""
    counts = tuple(map(cdiv, extent, tile))
    index = [*unravel(program_id(0), counts[:-3]), *map(program_id, range(1, 4))][-len(extent) :]
    starts = [at * side for at, side in zip(index, tile, strict=True)]
    return starts, [
        int(min(side, n - at)) for at, side, n in zip(starts, tile, extent, strict=True)
    ]


def _loaded(x: Any, starts: Sequence[Any], shape: Sequence[int]) -> Any:
    """A side of 1 broadcasts."""
    spans = zip(x.shape, starts[-x.ndim :], shape[-x.ndim :], strict=True)
    corner, sides = zip(*((at, side) if n > 1 else (0, 1) for n, at, side in spans), strict=True)
    buffer = chosen_machine().space("Vec").padded(sides, x.itemsize)
    return view(x, sides, corner, space="Vec", buffer=buffer)


@kernel
def vector_tiles(
    function: Callable[..., Any], extent: Shape, tile: Shape, out: Any, a: Any, b: Any = None
) -> None:
    starts, shape = _region(extent, tile)
    operands = (
        _loaded(x, starts, shape) if isinstance(x, Handle) else x for x in (a, b) if x is not None
    )
    assemble(function(*operands).astype(out.dtype), starts, out)


@kernel
def reduce_tiles(
    within: Callable[..., Any] | None,
    between: Callable[..., Any],
    axis: int,
    extent: Shape,
    tile: Shape,
    out: Any,
    a: Any,
) -> None:
    """Reduce each tile along `axis` by `within`, and join those results by `between`."""
    starts, shape = _region((*extent[:axis], 1, *extent[axis + 1 :]), tile)
    total: Any = None
    for at in range(0, extent[axis], tile[axis]):
        starts[axis], shape[axis] = at, min(tile[axis], extent[axis] - at)
        part = _loaded(a, starts, shape)
        part = within(part, axis, keepdims=True) if within else part
        total = part if total is None else between(total, part)
    starts[axis] = 0
    if out.ndim < a.ndim:
        total = total[(slice(None),) * axis + (0,)]
        del starts[axis]
    assemble(total.astype(out.dtype), starts, out)


def _grid(extent: Shape, tile: Shape) -> Shape:
    counts = (1, 1, 1, *map(cdiv, extent, tile))
    return math.prod(counts[:-3]), *counts[-3:]


def launch_vector(
    function: Callable[..., Any], extent: Shape, tile: Shape, out: Any, *operands: Any
) -> None:
    """Write `function(*operands)` to the top left `extent` of `out`."""
    with fast_by_default():
        vector_tiles[_grid(extent, tile)](function, extent, tile, out, *operands)


def launch_reduction(
    functions: tuple[Callable[..., Any] | None, Callable[..., Any]],
    axis: int,
    extent: Shape,
    tile: Shape,
    out: Any,
    a: Any,
) -> None:
    grid = _grid((*extent[:axis], min(1, extent[axis]), *extent[axis + 1 :]), tile)
    with fast_by_default():
        reduce_tiles[grid](*functions, axis, extent, tile, out, a)
