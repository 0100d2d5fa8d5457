"""Operations along an axis of a tile: reductions, scans, sorting and joining."""

from dataclasses import replace
from itertools import accumulate

from tilelab import dtypes
from tilelab.export import numbers, tiles
from tilelab.export.elementwise import as_dtype, converted
from tilelab.export.tiles import sequence
from tilelab.export.values import Refusal, Tile, Value, example_of, fill, tl
from tilelab.export.writing import Function


def reduction(
    name: str, out: Function, tile: Tile, axis: Value = None, keepdims: Value = False
) -> Tile:
    axis, keepdims = out.settle((axis, keepdims), "the axis")
    example, rank = getattr(tile.example, name)(axis=axis, keepdims=keepdims), len(tile.sides)
    gone = sorted({x % rank for x in (range(rank) if axis is None else sequence(axis))})
    working = dtypes.accumulator(example.dtype)
    out.note_shape(tile)
    code, keep = converted(tile.code, tile.dtype, working), ", keep_dims=True" * bool(keepdims)
    for one in reversed(gone):
        if name != "sum" and dtypes.is_float(working):
            code = fill(f"tl.reduce({{}}, {one}, {name}_or_nan{keep})", code)
        else:
            code = fill(f"tl.{name}({{}}, axis={one}{keep})", code)
    sides = [
        1 if at in gone else x for at, x in enumerate(tile.sides) if keepdims or at not in gone
    ]
    out.module.roundings.add(example.dtype)
    return Tile(converted(code, working, example.dtype), example, tuple(sides))


def position(
    name: str, out: Function, tile: Tile, axis: Value = None, keepdims: Value = False
) -> Tile:
    """`argmax` or `argmin`."""
    axis, keepdims = out.settle((axis, keepdims), "the axis")
    example, rank = getattr(tile.example, name)(axis, keepdims), len(tile.sides)
    out.note_shape(tile)
    if axis is None:
        found = position(name, out, tiles.reshape(out, tile, -1), 0)
        return tiles.reshape(out, found, (1,) * rank) if keepdims else found
    axis %= rank
    code = as_dtype(out, tile, dtypes.accumulator(tile.dtype))
    if dtypes.is_float(tile.dtype):
        name, code = "argmax_or_nan", fill("-{}", code) if name == "argmin" else code
    else:
        name = f"tl.{name}"
    code = fill(f"{name}({{}}, axis={axis}{', keep_dims=True' * bool(keepdims)})", code)
    sides = (*tile.sides[:axis], *[1] * bool(keepdims), *tile.sides[axis + 1 :])
    return Tile(code, example, sides, natural=True)


def cumsum(out: Function, tile: Tile, axis: Value = None) -> Tile:
    if (axis := out.settle(axis, "the axis")) is None:
        return cumsum(out, tiles.reshape(out, tile, -1), 0)
    example = tile.example.cumsum(axis)
    out.note_shape(tile)
    out.module.roundings.add(example.dtype)
    code = as_dtype(out, tile, example.dtype)
    return Tile(fill("tl.cumsum({}, axis={})", code, axis % len(tile.sides)), example, tile.sides)


def sort(out: Function, tile: Value, axis: Value = -1, *, descending: Value = False) -> Tile:
    """Triton sorts only along the last axis, so any other is swapped with that."""
    axis, descending = out.settle((axis, descending), "the axis and the direction")
    example = tl.sort(tiles.a_tile(tile).example, axis, descending=descending)
    out.note_shape(tile)
    order = list(range(len(tile.sides)))
    order[axis], order[-1] = order[-1], order[axis]
    turned = tiles.transpose(out, tile, order)
    working = dtypes.accumulator(tile.dtype)
    name = "sort_with_nan" if dtypes.is_float(working) else "tl.sort"
    template = f"{name}({{}}{', descending=True' * bool(descending)})"
    code = converted(fill(template, as_dtype(out, turned, working)), working, tile.dtype)
    return replace(tiles.transpose(out, replace(turned, code=code), order), example=example)


def concatenate(out: Function, parts: Value, axis: Value = 0) -> Tile:
    axis = out.settle(axis, "the axis")
    dtype = tl.concatenate(example_of(parts), axis).dtype
    alike = [tiles.astype(out, x, dtype) for x in parts]
    return _halves(out, alike, axis % len(alike[0].sides))


def _halves(out: Function, parts: list[Tile], axis: int) -> Tile:
    if len(parts) == 1:
        return parts[0]
    lengths = [x.example.shape[axis] for x in parts]
    if sum(lengths) / 2 not in (ends := list(accumulate(lengths))):
        raise Refusal(
            f"Triton joins only two halves of one shape, and these tiles are {lengths} long. "
            "Store each of them by itself, with tl.assemble"
        )
    middle = ends.index(ends[-1] // 2) + 1
    a, b = _halves(out, parts[:middle], axis), _halves(out, parts[middle:], axis)
    sides = list(tiles.spelled(out, a.sides))
    sides[axis] = numbers.calculate(out, "multiply", 2, sides[axis])
    example = tl.concatenate([a.example, b.example], axis)
    return Tile(fill("tl.cat({}, {}, dim={})", a, b, axis), example, tiles.sides_of(out, sides))
