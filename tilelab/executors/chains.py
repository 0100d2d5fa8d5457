"""Joining a K loop's `dot`s into one long product, which BLAS does far faster than the short ones.

A load, and a `dot` of two loads, are put off until their values are wanted. If by then the next
`dot` has added the next tiles along K, the two become one on longer panels. This follows the
dataflow, however the kernel is spelled. It changes only the order of additions in an accumulator
that is as wide as the product; a narrower one rounds after each `dot`, and is left alone.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.executors import windows
from tilelab.executors.windows import Window
from tilelab.language.product import multiply
from tilelab.trace.ops import Family, Ints, Op, Shape
from tilelab.trace.regions import same

COPY_BYTES = 2**25  # of panels that have to be gathered, at a time
ALONE_BYTES = 2**15  # a program with panels this large is worth a BLAS call of its own


class Deferred:
    """A tile's data that is worked out only when it is wanted."""

    computed: Array | None = None

    @property
    def is_computed(self) -> bool:
        return self.computed is not None

    def compute(self) -> Array:
        raise NotImplementedError


def data_of(held: Array | Deferred) -> Array:
    if not isinstance(held, Deferred):
        return held
    if held.computed is None:
        held.computed = held.compute()
    return held.computed


@dataclass(eq=False)
class Zeros(Deferred):
    shape: Shape  # with the lanes' axes
    dtype: DType

    def compute(self) -> Array:
        return np.zeros(self.shape, self.dtype)


@dataclass(eq=False)
class Panel(Deferred):
    """A matrix from the last two axes of an array that nobody writes, padded with zeros."""

    source: tuple[int, bool]  # which array, and whether those axes are swapped
    array: Array
    window: Window
    lanes: int
    shape: Shape  # of the tile, whose other sides are all 1
    dtype: DType

    def compute(self) -> Array:
        matrices = self.matrices(self.array).astype(self.dtype, copy=False)
        return matrices.reshape(matrices.shape[:-2] + self.shape)

    def matrices(self, array: Array) -> Array:
        tiles = windows.gather(array, self.window, np.zeros((), array.dtype), self.lanes)
        return tiles.reshape(tiles.shape[: self.lanes] + self.window.shape[-2:])

    def after(self, op: Op) -> "Panel | None":
        """The result of an op that only relabels or widens the tile."""
        if op.name == "transpose":
            window = Window._make((*x[:-2], x[-1], x[-2]) for x in self.window)
            source, array = (self.source[0], not self.source[1]), self.array.swapaxes(-1, -2)
            return Panel(source, array, window, self.lanes, op.shape, op.dtype)
        widens = op.name == "astype" and op.dtype == dtypes.accumulator(self.array.dtype)
        if widens or (op.name == "reshape" and op.shape[-2:] == self.shape[-2:]):
            return replace(self, shape=op.shape, dtype=op.dtype)
        return None

    def joined(self, other: "Panel", axis: int) -> "Panel | None":
        """One panel for both, if `other` starts along `axis` where this one stops."""
        (start, skip, valid, shape), theirs = self.window, other.window
        end = _with(start, axis, start[axis] + shape[axis])
        if self.source != other.source or not all(map(same, end, theirs.start)):
            return None
        valid = _with(valid, axis, shape[axis] + theirs.valid[axis])
        shape = _with(shape, axis, shape[axis] + theirs.shape[axis])
        return replace(self, window=Window(start, skip, valid, shape))

    def part(self, axis: int, first: int, length: int) -> "Panel":
        start, skip, valid, shape = self.window
        inside: Ints = np.clip(valid[axis] - first, 0, length)
        inside = inside if np.ndim(inside) else int(inside)
        window = _with(start, axis, start[axis] + first), skip, _with(valid, axis, inside)
        return replace(self, window=Window(*window, _with(shape, axis, length)))

    def is_one_matrix(self, axis: int) -> bool:
        """Whether the programs' panels lie side by side along `axis`, with no overhang there."""
        start, _, valid, shape = self.window
        if not same(valid[axis], shape[axis]) or any(map(np.ndim, _with(start, axis, 0))):
            return False
        return bool((np.diff(np.ravel(start[axis])) == shape[axis]).all())

    @property
    def spread(self) -> Shape:
        """The lanes along which the programs have different panels."""
        return windows.lanes_of(self.window.start, self.lanes)


def _with(values: tuple[Any, ...], axis: int, value: Any) -> tuple[Any, ...]:
    return (*values[:axis], value, *values[axis:][1:])


@dataclass(eq=False)
class Chain(Deferred):
    """`before + a @ b`, where `a` and `b` may be many K steps long."""

    before: Array | Deferred | None
    a: Panel
    b: Panel
    step: int  # the length along K of the last `dot`, the only one that may overhang
    op: Op
    operand: Callable[[Panel], Array]  # a panel's array, perhaps widened already

    def compute(self) -> Array:
        total = self._product()
        total = total.reshape(total.shape[:-2] + self.op.shape)
        if self.before is None or isinstance(self.before, Zeros):
            return total
        return np.add(total, data_of(self.before))

    def _product(self) -> Array:
        a, b = self.a, self.b
        arrays, (tm, length), tn = (
            (self.operand(a), self.operand(b)),
            a.window.shape[-2:],
            self.op.shape[-1],
        )
        left, right = math.prod(a.spread), math.prod(b.spread)
        unshared = a.spread == b.spread and left > 1
        as_they_are = arrays[0].dtype == arrays[1].dtype == self.op.dtype
        inside = same(a.window.valid[-1], b.window.valid[-2])  # so that padding meets only padding
        large = (tm + tn) * length * self.op.dtype.itemsize >= ALONE_BYTES
        if unshared and as_they_are and inside and large:
            return self._one_by_one(*arrays)
        most = max(COPY_BYTES // (8 * (left * tm + right * tn)), self.step)
        if inside and type(a.window.valid[-1]) is int:
            length = a.window.valid[-1]
            if most < length and as_they_are and a.is_one_matrix(-2) and b.is_one_matrix(-1):
                most = a.window.shape[-1]  # nothing has to be copied
        cuts = [*range(0, max(1, a.window.shape[-1] - self.step), most), length]
        total: Any = None
        for first, stop in pairwise(cuts):
            x = a.part(-1, first, stop - first).matrices(arrays[0])
            y = b.part(-2, first, stop - first).matrices(arrays[1])
            part = multiply(stacked_matmul, x, y, self.op.dtype)
            total = part if total is None else np.add(total, part, out=total)
        return total  # type: ignore[no-any-return]

    def _one_by_one(self, left: Array, right: Array) -> Array:
        """Programs that share no panels each multiply two views, so that nothing is copied."""
        lanes = np.broadcast_shapes(self.a.spread, self.b.spread)
        total = np.zeros((*lanes, *self.op.shape[-2:]), self.op.dtype)
        pairs = zip(_views(left, self.a, lanes), _views(right, self.b, lanes), strict=True)
        for out, (x, y) in zip(total.reshape(-1, *total.shape[-2:]), pairs, strict=True):
            np.matmul(x, y, out=out[: x.shape[0], : y.shape[1]])
            if out.shape != (x.shape[0], y.shape[1]):  # padding times an infinity is not 0
                out[x.shape[0] :, : y.shape[1]] = np.zeros(len(y), y.dtype) @ y
                out[: x.shape[0], y.shape[1] :] = (x @ np.zeros(len(y), y.dtype))[:, None]
        return total


def _views(array: Array, panel: Panel, lanes: Shape) -> list[Array]:
    start, _, valid, _ = panel.window
    columns = (np.broadcast_to(x, lanes).ravel().tolist() for x in (*start, *valid[-2:]))
    return [
        array[(*batch, slice(top, top + height), slice(left, left + width))]
        for *batch, top, left, height, width in zip(*columns, strict=True)
    ]


def extended(chain: Chain, before: Any) -> Chain:
    """`before + chain`, as one longer product if `chain` carries on where `before` stops."""
    if isinstance(before, Chain) and not before.is_computed:
        a, b = before.a.joined(chain.a, -1), before.b.joined(chain.b, -2)
        if a and b:
            return replace(chain, before=before.before, a=a, b=b)
        before = data_of(before)  # now, so that chains never nest deeply
    return replace(chain, before=before)


def stacked_matmul(a: Array, b: Array) -> Array:
    """Stack what only `a` varies along into rows, and `b` into columns: one large product."""
    a_axes, a_shape, b_axes, b_shape, shape, axes = _stacking(a.shape, b.shape)
    left, right = a.transpose(a_axes).reshape(a_shape), b.transpose(b_axes).reshape(b_shape)
    product: Array = (left @ right).reshape(shape)
    return product.transpose(axes)


@lru_cache(256)
def _stacking(a: Shape, b: Shape) -> tuple[Shape, ...]:
    """How to transpose and reshape each operand, and how to undo that in their product."""
    m, n = len(a) - 2, len(a) - 1
    rows = [axis for axis in range(m) if b[axis] == 1]
    columns = [axis for axis in range(m) if a[axis] == 1 and axis not in rows]
    both = [axis for axis in range(m) if axis not in rows + columns]
    batch = [a[axis] for axis in both]
    return (
        (*both, *columns, *rows, m, n),
        (*batch, -1, a[n]),
        (*both, *rows, m, *columns, n),
        (*batch, b[m], -1),
        (*batch, *(a[x] for x in (*rows, m)), *(b[x] for x in (*columns, n))),
        tuple(np.argsort([*both, *rows, m, *columns, n]).tolist()),
    )


def put_off(
    op: Op, held: Sequence[Any], lanes: int, operand: Callable[[Panel], Array]
) -> Deferred | None:
    """An op's result as something to work out later, if chains can be made of it."""
    if op.name == "zeros":
        return Zeros((1,) * lanes + op.shape, op.dtype)
    if op.family is Family.PRODUCT:
        a, b, *acc = held
        if (
            isinstance(a, Panel)
            and isinstance(b, Panel)
            and op.dtype == dtypes.accumulator(a.dtype)
        ):
            return extended(Chain(None, a, b, a.shape[-1], op, operand), acc[0] if acc else None)
    elif op.name == "add" and len(held) == 2:
        for before, product in (held, held[::-1]):
            if isinstance(product, Chain) and product.before is None and not product.is_computed:
                return extended(product, before)
    elif len(held) == 1 and isinstance(held[0], Panel):
        return held[0].after(op)
    return None
