"""Loads and stores, as Triton's tutorials write them: offsets, then pointers and a mask."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import BOOL, INT64
from tilelab.export import numbers, tiles
from tilelab.export.elementwise import as_dtype, broadcast_sides, is_native
from tilelab.export.values import (
    Array,
    Number,
    Refusal,
    Tile,
    Value,
    code_of,
    example_of,
    fill,
    is_natural,
    is_number,
    key_of,
    kind_of,
    leaves,
    tl,
)
from tilelab.export.writing import Access, Function, Tiling

ATOMIC_DTYPES = ("int32", "uint32", "int64", "uint64", "float32", "float64")
PLAIN = ("load", "store")
ADDED_DTYPES = (*ATOMIC_DTYPES, "float16", "bfloat16")


class Place(NamedTuple):
    pointers: str
    mask: str  # "" if every element is inside
    tile: str  # see `Access`


def an_array(value: Value) -> Array:
    if not isinstance(value, Array):
        raise Refusal("only the kernel's array arguments can be loaded and stored")
    return value


def _whole_numbers(array: Array, index: Value) -> tuple[Value, ...]:
    index = tiles.sequence(index)
    if len(index) != len(array.sizes) or not all(
        is_number(x) and kind_of(x) is not float for x in index
    ):
        raise Refusal(
            f"{array.code} needs one whole number for each of its {len(array.sizes)} axes"
        )
    return tuple(index)


def _note_tiling(out: Function, kind: str, start: Value, size: Number) -> None:
    if isinstance(start, Number) and start.along:
        axis, step = start.along
        out.module.tilings.append(Tiling(axis, kind == "load", str(size.key), step))


def _joined(operator: str, codes: list[str]) -> str:
    return fill(f" {operator} ".join(["{}"] * len(codes)), *codes)


def _box(
    out: Function, kind: str, array: Array, index: Value, sides: Any, mask: Value, by_tile: bool
) -> Place:
    index, sides = _whole_numbers(array, index), tiles.spelled(out, sides)
    terms, tests = [array.code], []
    for axis, (at, side, size) in enumerate(zip(index, sides, array.sizes, strict=True)):
        start = numbers.calculate(out, "multiply", at, side) if by_tile else at
        _note_tiling(out, kind, start, size)
        if type(start) is int and start == 0:
            code = fill("tl.arange(0, {}).to(tl.int64)", side)
        else:
            code = fill("{} + tl.arange(0, {})", numbers.cast(out, start, INT64), side)
        label = next((x.code for x in (at, side) if code_of(x).isidentifier()), "")
        offsets = out.keep(f"offs_{label}" if label else f"{array.code}_offs{axis}", code)
        if len(sides) > 1:
            offsets += f"[{', '.join(':' if x == axis else 'None' for x in range(len(sides)))}]"
        terms.append(fill("{} * {}", offsets, array.strides[axis]))
        if not by_tile and is_natural(start):
            out.rely_on_sign(start)
        elif not by_tile:
            tests.append(fill("{} >= 0", offsets))
        tests.append(fill("{} < {}", offsets, size))
    place = _place(out, array, terms, tests, mask)
    return place._replace(tile=code_of((index, sides)) if by_tile else "")


def _place(out: Function, array: Array, terms: list[str], tests: list[str], mask: Value) -> Place:
    if mask is not None and mask is not True:
        tests = [*tests, code_of(mask) if tests else as_dtype(out, mask, BOOL)]
    pointers = out.keep(f"{array.code}_ptrs", _joined("+", terms))
    return Place(pointers, out.keep(f"{array.code}_mask", _joined("&", tests)) if tests else "", "")


def _points(out: Function, array: Array, indices: Value, mask: Value, sides: Any) -> Place:
    """tilelab lets no index be outside the array unless it is masked, so none is tested."""
    terms, shapes = [array.code], []
    for index, stride in zip(tiles.sequence(indices), array.strides, strict=True):
        if isinstance(index, Tile):
            terms.append(fill("{} * {}", as_dtype(out, index, INT64), stride))
            shapes.append(index.sides)
        elif key_of(index) != "0":
            terms.append(code_of(numbers.calculate(out, "multiply", index, stride)))
    pointers = tiles.broadcast_to(out, _joined("+", terms), broadcast_sides(out, *shapes), sides)
    return _place(out, array, [pointers], [], mask)


def _origins(indices: Value) -> tuple[Any, ...]:
    """Indices of the same shapes and dtypes that are all 0, as the example array needs."""
    examples = example_of(tiles.sequence(indices))
    return tuple(x * 0 if is_number(x) else tl.zeros(x.shape, x.dtype) for x in examples)


def _shapes(*values: Value) -> list[tuple[Value, ...]]:
    return [x.sides for x in leaves(values) if isinstance(x, Tile)]


def _order(out: Function, array: Array, kind: str, tile: str) -> None:
    """One program is many threads, and they must wait for each other to reuse an array's memory.

    Triton's own kernels do not wait before they store to the very tile that they loaded.
    """
    if any(
        before.array == array.name
        and (before.kind != kind or kind == "store")
        and not (tile and before.tile == tile and kind == "store" and before.kind in PLAIN)
        for before in out.module.accesses
    ):
        out.emit("tl.debug_barrier()", comment=f"# this program has used {array.code} before")
    out.module.accesses.append(Access(array.name, kind, tile))
    if kind != "load":
        out.module.plan.written.add(array.name)


def _fill(out: Function, value: Value, array: Array) -> str:
    """Triton takes a float constant for a float32, which may not hold it."""
    if isinstance(value, Number):
        exact = array.dtype == dtypes.FLOAT32 and out.is_constant(value)
        return value.code if exact else as_dtype(out, value, array.dtype)
    if not dtypes.is_float(array.dtype):
        return code_of(int(value))
    if value != value or float(np.float32(value)) == value or array.dtype == dtypes.FLOAT32:
        return code_of(float(value))
    return as_dtype(out, value, array.dtype)


def _read(
    out: Function, array: Array, place: Place, value: Value, example: Any, sides: Any
) -> Tile:
    _order(out, array, "load", place.tile)
    code = f"tl.load({place.pointers})"
    if place.mask:
        code = f"tl.load({place.pointers}, mask={place.mask}, other={_fill(out, value, array)})"
    return Tile(out.now([f"{array.code}_tile"], code)[0], example, sides)


def _write(out: Function, kind: str, array: Array, place: Place, tile: Value) -> None:
    if kind != "store" and array.dtype.name not in (
        ADDED_DTYPES if kind == "atomic_add" else ATOMIC_DTYPES
    ):
        raise Refusal(f"Triton has no {kind} for {array.dtype}. Use an array of 32-bit elements")
    if isinstance(tile, Tile):
        out.note_shape(tile)
        by_itself = kind == "store" and is_native(tile.dtype)
    else:
        by_itself = type(tile) is int and abs(tile) < 2**31
    exact = by_itself and is_native(array.dtype)
    value = code_of(tile) if exact else as_dtype(out, tile, array.dtype)
    _order(out, array, kind, place.tile)
    out.module.roundings.add(array.dtype)
    options = f", mask={place.mask}" * bool(place.mask) + ", sem='relaxed'" * (kind != "store")
    out.emit(f"tl.{kind}({place.pointers}, {value}{options})")


def _load(
    out: Function, by_tile: bool, array: Value, index: Value, shape: Value, fill: Value, more: Any
) -> Tile:
    mask = more.pop("mask", None)
    tiles.refuse_placing(*more.values())
    array, sides = an_array(array), tiles.sides_of(out, shape)
    corner = (0,) * len(tiles.sequence(index))
    example = tl.load(array.example, corner, *example_of((sides, fill)), mask=example_of(mask))
    place = _box(out, "load", array, index, sides, mask, by_tile)
    return _read(out, array, place, fill, example, sides)


def load(
    out: Function, array: Value, index: Value, shape: Value, fill: Value = 0, **more: Any
) -> Tile:
    return _load(out, True, array, index, shape, fill, more)


def view(
    out: Function, array: Value, shape: Value, offsets: Value, fill: Value = 0, **more: Any
) -> Tile:
    return _load(out, False, array, offsets, shape, fill, more)


def write(
    kind: str, out: Function, array: Value, index: Value, tile: Value, mask: Value = None
) -> None:
    """`store`, `assemble`, or an atomic."""
    array, tile, by_tile = an_array(array), tiles.a_tile(tile), kind != "assemble"
    kind = kind if by_tile else "store"
    corner = (0,) * len(tiles.sequence(index))
    getattr(tl, kind)(array.example, corner, tile.example, mask=example_of(mask))
    _write(out, kind, array, _box(out, kind, array, index, tile.sides, mask, by_tile), tile)


def assemble(out: Function, tile: Value, offsets: Value, array: Value, mask: Value = None) -> None:
    write("assemble", out, array, offsets, tile, mask)


def gather(
    out: Function, array: Value, indices: Value, mask: Value = None, fill: Value = 0
) -> Tile:
    array = an_array(array)
    example = tl.gather(array.example, _origins(indices), *example_of((mask, fill)))
    sides = broadcast_sides(out, *_shapes(indices))
    return _read(out, array, _points(out, array, indices, mask, sides), fill, example, sides)


def scatter(
    kind: str, out: Function, array: Value, indices: Value, tile: Value, mask: Value = None
) -> None:
    """`kind` is Triton's call: `store` or `atomic_add`."""
    array = an_array(array)
    ours = tl.scatter if kind == "store" else tl.scatter_add
    ours(array.example, _origins(indices), *example_of((tile, mask)))
    sides = broadcast_sides(out, *_shapes(indices, tile))
    _write(out, kind, array, _points(out, array, indices, mask, sides), tile)


def scalar(out: Function, array: Value, index: Value) -> Number:
    array = an_array(array)
    index = _whole_numbers(array, index)
    example = type(tl.scalar(array.example, (0,) * len(index)))(1)
    terms = [array.code]
    for at, size, stride in zip(index, array.sizes, array.strides, strict=True):
        _note_tiling(out, "load", at, size)
        if key_of(at) != "0":
            terms.append(code_of(numbers.calculate(out, "multiply", at, stride)))
    _order(out, array, "load", "")
    code = f"tl.load({_joined('+', terms)})" + ".to(tl.int64)" * (type(example) is int)
    if array.name in out.module.plan.written:
        (code,) = out.now([f"{array.code}_value"], code)
    return replace(Number(code, example), wide=type(example) is int)
