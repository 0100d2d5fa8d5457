"""Making tiles, reshaping them and multiplying them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import BOOL, FLOAT32, DType
from tilelab.export import numbers
from tilelab.export.elementwise import as_dtype, broadcast_sides, converted, is_native
from tilelab.export.values import (
    Number,
    Refusal,
    Tile,
    Value,
    code_of,
    example_of,
    fill,
    is_number,
    key_of,
    kind_of,
    roots_of,
    tl,
)
from tilelab.export.writing import Function

MOST_ELEMENTS = 2**20  # in one of Triton's tiles
LEAST_DEPTH = {1: 32, 2: 16, 4: 8, 8: 4}  # of a dot on NVIDIA's chips, by the bytes in an element
EXPLICIT = (
    "Triton chooses the on-chip memories and their addresses itself. Leave out space=, address= "
    "and buffer=, and tl.move, tl.extract and tl.empty"
)


def refuse_placing(*where: Value) -> None:
    if any(one is not None for one in where):
        raise Refusal(EXPLICIT)


def sequence(value: Value) -> tuple[Value, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def a_tile(value: Value) -> Tile:
    if not isinstance(value, Tile):
        raise Refusal(f"a tile is needed here, and {code_of(value)} is not one")
    return value


def sides_of(out: Function, shape: Value) -> tuple[Value, ...]:
    """A shape that Triton accepts: constexprs, and powers of two."""
    for side in (sides := sequence(shape)):
        if not is_number(side) or kind_of(side) is not int:
            raise Refusal(f"a tile's side must be a whole number, and {code_of(side)} is not")
        out.make_constant(side, "a tile's side")
        if (length := example_of(side)) < 1 or length.bit_count() > 1:
            named = f"{side.code} = {length}" if isinstance(side, Number) else length
            raise Refusal(
                f"a tile's side must be a power of two in Triton, and {named} is not. Use "
                f"{1 << max(length - 1, 0).bit_length()}: a load fills the overhang, and a store "
                "drops it"
            )
        if roots_of(side):
            out.module.sides[side.key] = length
    if math.prod(lengths := example_of(sides)) > MOST_ELEMENTS:
        raise Refusal(
            f"a tile has at most 2**20 elements in Triton, and one of {lengths} has more. "
            "Loop over smaller tiles"
        )
    return sides


def spelled(out: Function, sides: tuple[Value, ...]) -> tuple[Value, ...]:
    return tuple(map(out.here, sides))


def zeros(out: Function, shape: Value, dtype: Any = "float32", **where: Value) -> Tile:
    refuse_placing(*where.values())
    sides = sides_of(out, shape)
    example = tl.zeros(example_of(sides), dtype)
    return Tile(fill("tl.zeros({}, {})", sides, example.dtype), example, sides)


def full(out: Function, shape: Value, value: Value, dtype: Any = "float32", **where: Value) -> Tile:
    refuse_placing(*where.values())
    sides = sides_of(out, shape)
    example = tl.full(example_of(sides), example_of(value), dtype)
    dtype = example.dtype
    exact = dtypes.is_float(dtype) or kind_of(value) is not float
    if not (out.is_constant(value) and is_native(dtype) and exact):
        value = as_dtype(out, value, dtype)
    return Tile(fill("tl.full({}, {}, {})", sides, value, dtype), example, sides)


def arange(out: Function, n: Value) -> Tile:
    sides = sides_of(out, (n,))
    return Tile(fill("tl.arange(0, {})", n), tl.arange(example_of(n)), sides, natural=True)


def astype(out: Function, tile: Tile, dtype: Any) -> Tile:
    example = tile.example.astype(dtype)
    if example.dtype == tile.dtype:
        return tile
    out.module.roundings.add(example.dtype)
    return Tile(converted(tile.code, tile.dtype, example.dtype), example, tile.sides)


def bitcast(out: Function, tile: Tile, dtype: Any) -> Tile:
    example = tile.example.bitcast(dtype)
    return Tile(fill("{}.to({}, bitcast=True)", tile, example.dtype), example, tile.sides)


def rand(out: Function, seed: Value, offsets: Value) -> Tile:
    example = tl.rand(example_of(seed), a_tile(offsets).example)
    sides = broadcast_sides(out, offsets.sides, getattr(seed, "sides", ()))
    return Tile(fill("tl.rand({}, {})", seed, offsets), example, sides)


def swap_last_axes(out: Function, tile: Tile) -> Tile:
    rank = len(tile.sides)
    return tile if rank < 2 else transpose(out, tile, *range(rank - 2), rank - 1, rank - 2)


def transpose(out: Function, tile: Tile, *axes: Value) -> Tile:
    asked = out.settle(sequence(axes[0]) if len(axes) == 1 else axes, "the order of the axes")
    example, rank = tile.example.transpose(*asked), len(tile.sides)
    order = tuple(axis % rank for axis in asked or reversed(range(rank)))
    if order == tuple(range(rank)):
        return tile
    code = fill("tl.trans({})", tile) if rank == 2 else fill("tl.permute({}, {})", tile, order)
    return replace(tile, code=code, example=example, sides=tuple(tile.sides[x] for x in order))


def reshape(out: Function, tile: Tile, *shape: Value) -> Tile:
    asked = sequence(shape[0]) if len(shape) == 1 else shape
    given = [side for side in asked if example_of(side) != -1]
    if len(given) < len(asked):
        old, new = list(spelled(out, tile.sides)), []
        for side in given:  # cancel what can be cancelled
            same = [at for at, one in enumerate(old) if key_of(one) == key_of(side)]
            old.pop(same[0]) if same else new.append(side)
        rest = numbers.calculate(
            out, "floor_divide", *(numbers.product(out, x) for x in (old, new))
        )
        asked = tuple(rest if example_of(side) == -1 else side for side in asked)
    sides = sides_of(out, asked)
    example = tile.example.reshape(example_of(sides))
    if list(map(key_of, sides)) == list(map(key_of, tile.sides)):
        return tile
    template = "tl.reshape({}, {})" if tile.sides else "tl.broadcast_to({}, {})"
    return replace(tile, code=fill(template, tile, sides), example=example, sides=sides)


def subscript(out: Function, tile: Tile, key: Value) -> Tile:
    """Triton can add an axis. An index can only remove one of length 1."""
    key = [
        slice(*out.settle((x.start, x.stop, x.step), "a slice")) if isinstance(x, slice) else x
        for x in (key if isinstance(key, tuple) else (key,))
    ]
    example = tile.example[tuple(0 if is_number(x) else x for x in key)]
    missing = len(tile.sides) - sum(x is not None and x is not ... for x in key)
    at = next((at for at, x in enumerate(key) if x is ...), len(key))
    key[at : at + 1] = [slice(None)] * missing
    old, sides, texts = iter(tile.sides), [], []
    for part in key:
        side = 1 if part is None else next(old)
        if part is None or (isinstance(part, slice) and part == slice(None)):
            sides.append(side)
            texts.append("None" if part is None else ":")
        elif is_number(part) and example_of(side) == 1:
            out.settle(side, "")
        else:
            raise Refusal(
                "Triton cannot take a slice or an element of a tile. Load that part by itself, "
                "with tl.view, or pick it with tl.where(tl.arange(n) == i, tile, 0) and .sum"
            )
    if len(texts) < len(key):
        return reshape(out, tile, spelled(out, tuple(sides)))
    code = fill(f"{{}}[{', '.join(texts)}]", tile) if "None" in texts else tile.code
    return replace(tile, code=code, example=example, sides=tuple(sides))


def broadcast_to(out: Function, code: str, old: tuple[Value, ...], new: tuple[Value, ...]) -> str:
    if list(map(key_of, old)) == list(map(key_of, new)):
        return code
    if 0 < len(old) < len(new):
        code = fill(f"{{}}[{'None, ' * (len(new) - len(old))}{':, ' * len(old)}]", code)
    if [key_of(x) for x in new] == ["1"] * (len(new) - len(old)) + [key_of(x) for x in old] and old:
        return code
    return fill("tl.broadcast_to({}, {})", code, spelled(out, new))


def dot(out: Function, a: Value, b: Value, acc: Value = None, **where: Value) -> Tile:
    refuse_placing(*where.values())
    a, b = a_tile(a), a_tile(b)
    example = tl.dot(a.example, b.example, example_of(acc))
    natural = dtypes.accumulator(a.dtype)
    wide = np.promote_types(natural, dtypes.accumulator(example.dtype))
    operand: DType = wide if dtypes.is_float(a.dtype) and wide != natural else a.dtype
    _check_dot(operand, a.sides[-1])
    batch = broadcast_sides(out, a.sides[:-2], b.sides[:-2])
    codes = [x.code if operand == a.dtype else as_dtype(out, x, operand) for x in (a, b)]
    codes = [
        broadcast_to(out, code, x.sides, (*batch, *x.sides[-2:]))
        for code, x in zip(codes, (a, b), strict=True)
    ]
    made = dtypes.accumulator(operand)
    options = ", input_precision='ieee'" * (operand == FLOAT32)  # and not tf32
    options += ", max_num_imprecise_acc=0" * (operand.name in dtypes.FLOAT8S)
    options += f", out_dtype={code_of(made)}" * (made.itemsize == 8)
    if acc is not None and acc.dtype == made:
        code = fill(f"tl.dot({{}}, {{}}, {{}}{options})", *codes, acc)
    else:
        code = fill(f"tl.dot({{}}, {{}}{options})", *codes)
        if acc is not None:  # add in the wider dtype, and round once
            code = fill("{} + {}", as_dtype(out, acc, wide), converted(code, made, wide))
            code = converted(code, wide, acc.dtype)
    out.module.roundings.add(example.dtype)
    out.module.dots.add(tuple(map(key_of, (a.sides[-2], b.sides[-1], a.sides[-1]))))
    return Tile(code, example, acc.sides if acc is not None else (*batch, a.sides[-2], b.sides[-1]))


def _check_dot(dtype: DType, depth: Value) -> None:
    if dtype != BOOL and not dtypes.is_float(dtype) and dtype.name != "int8":
        raise Refusal(
            f"Triton's dot takes floats or int8, and these tiles hold {dtype}. Convert them with "
            ".astype, or write (a[:, :, None] * b[None, :, :]).sum(axis=1)"
        )
    if example_of(depth) < (least := LEAST_DEPTH[dtype.itemsize]):
        raise Refusal(
            f"Triton's dot of {dtype} needs k of {least} or more, and here k is "
            f"{example_of(depth)}. Use a deeper tile, or write "
            "(a[:, :, None] * b[None, :, :]).sum(axis=1)"
        )
