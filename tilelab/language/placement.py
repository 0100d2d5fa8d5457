"""The rules for a tile that is given a `space`. They all come from the machine's file."""

import operator
from dataclasses import replace
from typing import Any, NamedTuple

from tilelab import dtypes, units
from tilelab.dtypes import DType
from tilelab.errors import PlacementError, TileError
from tilelab.hardware import GM, Machine
from tilelab.trace.ops import WRITES, Family, Op, Place, Shape


class Asked(NamedTuple):
    """Where a kernel asks for a tile to be."""

    space: str | None = None
    address: int | None = None
    buffer: Shape | None = None


def place_of(machine: Machine, op: Op, sources: list[Op], asked: Asked | None) -> Place | None:
    """Where an op's result goes. It is placed if that is asked for, or if an operand is."""
    first = next((source.place for source in sources if source.place), None)
    place = None
    if op.family is Family.PRODUCT and (first or asked):
        place = of_product(machine, sources, op.shape, *(asked or Asked())[:2])
    elif asked:
        if op.family is Family.COPY and first:
            check_move(machine, first.space, machine.space(asked.space).name)
        if op.family is Family.LOAD and asked.space is not None:
            check_move(machine, GM, machine.space(asked.space).name)
        place = placed(machine, op.shape, op.dtype, *asked)
    for source in sources:
        check_filled(source)
    if place or first is None or op.family is Family.LOAD:
        return place
    if op.family in WRITES:
        check_move(machine, first.space, GM)
        return None
    if op.family is Family.RELABEL:
        return relabelled(first, op.name, op.shape)
    return of_result(machine, op.name, sources, op.shape, op.dtype)


def placed(
    machine: Machine,
    shape: Shape,
    dtype: DType,
    space: Any,
    address: int | None,
    buffer: Shape | None,
) -> Place:
    """The place that a kernel asked for, if a tile of this shape may have it."""
    if space is None:
        raise TileError(
            "address= and buffer= need space= too, to say which on-chip memory you mean"
        )
    space = machine.space(space)
    room = shape if buffer is None else buffer
    if len(room) != len(shape) or any(map(operator.gt, shape, room)):
        raise PlacementError(
            "valid-region",
            f"a tile of {units.dims(shape)} does not fit in a buffer of {units.dims(room)}. "
            "buffer= needs as many sides as the tile, and none may be shorter than the tile's.",
        )
    if not space.takes(room, dtype.itemsize):
        block = units.dims(space.block(dtype.itemsize))
        raise PlacementError(
            "fractal",
            f"{space.title} holds {dtype} in whole blocks of {block}, and "
            f"this tile is {units.dims(room)}. Change its shape, or keep it as the valid region "
            f"of buffer={space.padded(room, dtype.itemsize)}.",
        )
    place = Place(space.name, None, room)
    if address is None:
        return place
    if address % space.align:
        raise PlacementError(
            "misaligned",
            f"addresses in {space.title} are multiples of {space.align}, and {address:,} is not; "
            f"the next is {address - address % space.align + space.align:,}",
        )
    nbytes = place.nbytes(dtype)
    if not 0 <= address <= space.capacity - nbytes:
        raise PlacementError(
            "out-of-range",
            f"a tile of {nbytes:,} bytes at address {address:,} would end at {address + nbytes:,}, "
            f"and the addresses of {space.title} run from 0 to {space.capacity:,}",
        )
    return place._replace(address=address)


def check_move(machine: Machine, source: str, target: str) -> None:
    if (source, target) not in machine.links:
        onward = [machine.title_of(to) for start, to in machine.links if start == source]
        route = " → ".join(map(machine.title_of, machine.route(source, target)))
        raise PlacementError(
            "illegal-move",
            f"{machine.name} cannot move a tile from {machine.title_of(source)} to "
            f"{machine.title_of(target)}, only to {', '.join(onward) or 'nowhere'}."
            + (f" The shortest way is {route}." if route else ""),
        )


def check_filled(op: Op) -> None:
    if op.family is Family.RESERVE:
        where = f" in {op.place.space}" if op.place else ""
        raise PlacementError(
            "never-filled",
            f"this reads a buffer{where} that was never filled: the {units.dims(op.shape)} "
            f"{op.dtype} tile from {op.line}\nLoad or move something there first. To start a sum, "
            "call tl.dot(a, b) with no accumulator.",
        )


def _need(machine: Machine, what: str, op: Op, spaces: tuple[str, ...], advice: str = "") -> None:
    if op.place is None or op.place.space not in spaces:
        here = f"is in {machine.title_of(op.place.space)}" if op.place else "has no space"
        allowed = " or ".join(map(machine.title_of, spaces))
        raise PlacementError("wrong-space", f"{what} must be in {allowed}, and it {here}.{advice}")


def of_product(
    machine: Machine, operands: list[Op], shape: Shape, space: Any, address: int | None
) -> Place:
    """Without an accumulator a product overwrites its place; with one it adds, where that is."""
    a, b, *acc = operands
    left, right, sums = (machine.works_from(role) for role in ("left", "right", "accumulator"))
    _need(machine, "dot's first operand", a, left)
    _need(machine, "dot's second operand", b, right)
    assert a.place is not None
    assert b.place is not None
    dtype = dtypes.accumulator(a.dtype)
    if not acc:
        space = machine.space(sums[0] if space is None else space)
        room = space.padded((*shape[:-2], a.place.shape[-2], b.place.shape[-1]), dtype.itemsize)
        place = placed(machine, shape, dtype, space.name, address, room)
        _need(machine, "dot's result", replace(a, place=place), sums)
        return place
    _need(machine, "dot's accumulator", acc[0], sums, " On the first step, leave it out.")
    assert acc[0].place is not None
    if acc[0].dtype != dtype:
        raise PlacementError(
            "accumulator-dtype",
            f"the matrix unit adds products of {a.dtype} in {dtype}, and this accumulator is "
            f"{acc[0].dtype}. Narrow the result when you store it.",
        )
    asked = (space and machine.space(space).name, address)
    if any(new not in (None, old) for new, old in zip(asked, acc[0].place, strict=False)):
        raise TileError(
            "dot adds to its accumulator in place, so space= and address= cannot name another "
            "place. Leave them out, or give the ones that the accumulator has."
        )
    return acc[0].place


def of_result(machine: Machine, name: str, operands: list[Op], shape: Shape, dtype: DType) -> Place:
    """Any other arithmetic is the vector unit's, and its result is placed automatically."""
    advice = " To take a window of it, use tl.extract." if name == "slice" else ""
    if name == "add" and any(op.family is Family.PRODUCT for op in operands):
        advice = " To add to a product, write tl.dot(a, b, acc)."
    for op in operands:
        if op.place:
            _need(machine, f"an operand of {name}", op, machine.works_from("vector"), advice)
    space = machine.space(next(op.place.space for op in operands if op.place))
    return Place(space.name, None, space.padded(shape, dtype.itemsize))


def relabelled(place: Place, name: str, shape: Shape) -> Place:
    """The same bytes, seen transposed or in another shape."""
    *batch, rows, columns = (1, 1, *place.shape)
    room = (*batch[2:], columns, rows) if name == "transpose" else shape
    return place._replace(shape=room)
