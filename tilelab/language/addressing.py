"""From a call's index and mask to the elements that it moves, or to the error that it deserves."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import BOOL, INT64, Array
from tilelab.errors import TileError, describe
from tilelab.language import padding
from tilelab.language.arguments import Sides, integer, number, sequence
from tilelab.language.arithmetic import broadcast
from tilelab.language.handles import Handle
from tilelab.language.program import Program, current, user_line
from tilelab.language.tile import Tile
from tilelab.language.values import owned
from tilelab.language.varying import Varying, bounds_of, values_of, varying
from tilelab.limits import need_memory
from tilelab.trace.accesses import Access, Box, Points, Unknown, how_many, widened
from tilelab.trace.kinds import Valid
from tilelab.trace.ops import Ints, Line, Shape, larger, smaller
from tilelab.trace.pieces import TOO_MANY

Mask: TypeAlias = Tile | bool | None
Indices: TypeAlias = Tile | int | Sequence[Tile | int]


class OutsideArray(TileError):
    """A tile that has no element inside its array, or an index that is outside it."""


class Target(NamedTuple):
    """The elements of an array that one call reads or writes."""

    program: Program
    call: str
    line: Line
    array: Handle
    shape: Shape  # of the tile
    access: Access
    valid: Valid
    elements: Sequence[Ints]  # their product is how many move
    operands: tuple[int, ...] = ()  # the ops that made its indices and its mask


def box(
    call: str, array: Handle, index: Sides, tile: Shape | Tile, mask: Mask, by_element: bool = False
) -> Target:
    """The place that a tile index, or element offsets, name. `tile` is a tile or just its shape."""
    program, line = _begin(call, array)
    writes = call not in ("load", "view", "scalar")
    shape: Any = owned(tile, program, f"what tl.{call} writes").shape if writes else tile  # type: ignore[type-var,union-attr]
    what, index = "element offset" if by_element else "tile index", sequence(index)
    if not len(index) == len(shape) == len(array.shape):
        raise TileError(
            f"{array.name} has shape {array.shape}, so tl.{call} needs a {array.ndim}-D {what} and "
            f"a {array.ndim}-D tile. Your {what} is {len(index)}-D, and your tile's shape "
            f"{shape} is {len(shape)}-D."
            + " Hint: tile[None] puts an axis of 1 in front."
            * (writes and len(shape) < array.ndim)
        )
    index = program.aim(call, line, array, index, shape)
    if set(map(type, index)) != {int}:
        index = tuple(_whole(at, what, array) for at in index)
    locate = _locate if program.lanes else _locate_ints
    access, valid, inside, misses = locate(index, shape, array.shape, by_element)
    target = Target(program, call, line, array, shape, access, valid, inside)
    if mask is not None:
        target, misses = _masked_box(target, mask, misses)
    if misses:
        raise _outside(array, index, shape, by_tile=not by_element and call != "scalar")
    return target


def _locate(
    index: tuple[Any, ...], shape: Shape, extents: Shape, by_element: bool
) -> tuple[Box, Valid, Sequence[Ints], Any]:
    """Where a tile lies, and then `_span`'s three answers for all its axes."""
    start, valid, inside, misses = [], [], [], False
    for at, side, extent in zip(index, shape, extents, strict=True):
        first = at if by_element else at * side
        varies = type(first) is Varying
        span = first.recall(_span, side, extent) if varies else _span(first, side, extent)
        start.append(values_of(first))
        valid.append(span[0])
        inside.append(span[1])
        misses = misses | span[2]
    return Box(tuple(start)), tuple(valid), tuple(inside), misses


_locate_ints = lru_cache(4096)(_locate)  # programs come back to the same tiles


def _span(first: Any, side: int, extent: int) -> tuple[Ints, Ints, Any]:
    """Along one axis: how far into the tile the array ends, how much is inside, and if none is."""
    low, high = bounds_of(first)
    if low >= 0 and high + side <= extent:
        return side, side, False
    stop = larger(0, smaller(side, extent - values_of(first)))
    inside = stop if low >= 0 else larger(0, stop + smaller(0, values_of(first)))
    return stop, inside, inside == 0 if type(inside) is int else varying(np.asarray(inside == 0))


def _masked_box(target: Target, mask: Mask, misses: Any) -> tuple[Target, Any]:
    """A tile may miss its array, as long as its mask asks for nothing."""
    shape, start = target.shape, target.access[0]
    values, operands = _mask(target.program, mask, shape)
    target = target._replace(operands=operands)
    if values is None:  # so take it to ask for all that there is
        hits = widened(np.logical_not(values_of(misses)), 0, len(shape))
        return target._replace(access=Box(start, None if misses is False else hits, True)), False  # type: ignore[arg-type]
    access = Box(start, values)  # type: ignore[arg-type]
    valid = padding.masked(target.valid, values, shape)
    target = target._replace(access=access, valid=valid, elements=_let_through(target, values))
    return target, misses is not False and misses & _anywhere(values, shape)


def _let_through(target: Target, mask: Array) -> list[Ints]:
    """The factors of how many elements are both inside the array and let through by a mask."""
    own, factors = mask.shape[mask.ndim - len(target.shape) :], []
    axes = zip(target.access[0], target.elements, target.array.shape, strict=True)
    for (first, inside, extent), along in zip(axes, np.indices(own, sparse=True), strict=True):
        if along.size == 1:  # the mask is the same all along this axis
            factors.append(inside)
        elif np.min(inside) < along.size:
            start = widened(np.asarray(first), 0, len(own))
            need_memory(4 * np.broadcast(mask, start).size, "counting masked elements", TOO_MANY)
            mask = mask & ((along >= -start) & (along < extent - start))
    return [how_many(mask, own), *factors]


def points(call: str, array: Handle, indices: Indices, mask: Mask, tile: Shape = ()) -> Target:
    """The places that an index for each axis names. `tile` is the shape of what is written."""
    (program, line), parts = _begin(call, array), sequence(indices)
    if len(parts) != array.ndim or not parts:
        raise TileError(
            f"tl.{call} needs one index for each axis of {array.name}, which has shape "
            f"{array.shape}, and got {len(parts)}. For whole rows of a matrix, write "
            "(rows[:, None], columns), with columns from tl.arange."
        )
    tiles = [owned(x, program, f"each index of tl.{call}") for x in parts if isinstance(x, Tile)]
    shapes = [x.shape for x in tiles] + [tile] * bool(tile)
    shape = broadcast(shapes or [()], f"tl.{call}")
    found = tuple(_index(program, x, array, len(shape)) for x in parts)
    values, operands = (None, ()) if mask is None else _mask(program, mask, shape)
    is_unknown = mask is not None and values is None
    for axis, index in enumerate(found):
        if not (is_unknown or isinstance(index, Unknown)):
            _check_inside(array, axis, index, values, shape)
    if is_unknown:  # an index that is outside the array must have been masked
        for index, extent in zip(found, array.shape, strict=True):
            if not isinstance(index, Unknown) and not (ok := (index >= 0) & (index < extent)).all():
                values = ok if values is None else values & ok
    valid = padding.combine([(x._form.valid, x.shape) for x in tiles], shape)[0]
    return Target(
        program,
        call,
        line,
        array,
        shape,
        Points(found, values, is_unknown or any(isinstance(x, Unknown) for x in found)),
        valid if values is None else padding.masked(valid, values, shape),
        [how_many(values, shape)],
        (*(x._op for x in tiles), *operands),
    )


def _begin(call: str, array: Any) -> tuple[Program, Line]:
    program = current(f"tl.{call}")
    if type(array) is Handle:
        return program, program.line or user_line()
    advice = "Pass a numpy array at the launch, and use that parameter here."
    if type(array) is Tile:
        advice = "Are the arguments in order? Has the array's name been reused for a tile?"
    raise TileError(
        f"tl.{call} needs one of the kernel's array arguments, got {describe(array)}. {advice}"
    )


def _whole(at: Any, what: str, array: Handle) -> Any:
    if type(at) is Tile:
        raise TileError(
            f"each {what} into {array.name} must be a whole number, got {describe(at)}. To read "
            "one from an array, use tl.scalar. For a tile of indices, use tl.gather or tl.scatter."
        )
    return integer(at, f"each {what} into {array.name}")


def _index(program: Program, index: Any, array: Handle, rank: int) -> Array | Unknown:
    what = f"each index into {array.name} that is not a tile"
    if not isinstance(index, Tile):
        return widened(number(integer(index, what), INT64, what), 0, rank)
    if index.dtype.name not in dtypes.INTEGERS:
        advice = "Give it as mask=" if index.dtype == BOOL else 'Convert it with .astype("int32")'
        raise TileError(
            f"an index into {array.name} must hold integers, not {index.dtype}. {advice}."
        )
    values = program.known(index._op, index._data)
    if isinstance(values, Unknown):
        lanes = values.shape[: len(values.shape) - index.ndim]
        return values._replace(shape=lanes + (1,) * (rank - index.ndim) + index.shape)
    return widened(values.astype(INT64), index.ndim, rank)


def _mask(program: Program, mask: Any, shape: Shape) -> tuple[Array | None, tuple[int, ...]]:
    """A mask's values, or None if they are unknown, and the op that made it."""
    if isinstance(mask, bool | np.bool_):
        return widened(np.asarray(values_of(mask)), 0, len(shape)), ()
    if not isinstance(mask, Tile) or mask.dtype != BOOL:
        got = f"a tile of {mask.dtype}" if isinstance(mask, Tile) else describe(mask)
        raise TileError(f"a mask is a bool tile, such as `rows < n`, or True or False; got {got}")
    owned(mask, program, "the mask")
    sides = zip(mask.shape[::-1], shape[::-1], strict=False)
    if mask.ndim > len(shape) or any(side not in (1, wanted) for side, wanted in sides):
        raise TileError(
            f"a mask of shape {mask.shape} does not broadcast to the tile's shape {shape}. "
            "For a mask of rows, write mask[:, None]."
        )
    values = program.known(mask._op, mask._data)
    if isinstance(values, Unknown):
        return None, (mask._op,)
    return widened(values.copy(), mask.ndim, len(shape)), (mask._op,)


def _anywhere(flags: Array, shape: Shape) -> Any:
    """For each program, whether any element of a bool tile is true."""
    return varying(np.asarray(flags.any(axis=tuple(range(-len(shape), 0)))))


def _check_inside(array: Handle, axis: int, index: Array, mask: Array | None, shape: Shape) -> None:
    extent = array.shape[axis]
    if index.view(np.uint64).max() < extent:  # seen as unsigned, a negative index is very large
        return
    bad = ((index < 0) | (index >= extent)) & (True if mask is None else mask)
    if _anywhere(bad, shape):
        first = np.broadcast_to(index, bad.shape).flat[bad.argmax()]
        backwards = "Indices do not count back from the end here. " * bool(first < 0)
        raise OutsideArray(
            f"index {first} is outside axis {axis} of {array.name}, which has shape {array.shape}. "
            f"{backwards}To leave such elements out, give a mask that is false for them."
        )


def _outside(array: Handle, index: Any, shape: Shape, by_tile: bool) -> OutsideArray:
    first = tuple(int(np.ravel(values_of(integer(at, "each index")))[0]) for at in index)
    named = f"tile {first} of shape {shape}" if by_tile else f"element {first}"
    text = f"{named} is outside {array.name}, which has shape {array.shape}"
    if min(first) < 0 and (by_tile or math.prod(shape) == 1):
        text += ". Indices do not count back from the end here, so none may be negative"
    elif by_tile and array.size:
        last = tuple((extent - 1) // side for extent, side in zip(array.shape, shape, strict=True))
        text += f". Its last tile of that shape is {last}"
    elif math.prod(shape) > 1:
        text += f", and so is the whole tile of shape {shape} that starts there"
    return OutsideArray(text)
