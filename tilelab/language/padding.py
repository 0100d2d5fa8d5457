"""Following padding through a kernel, so that useful FLOPs can be told from wasted ones.

Each tile knows, per axis, how many of its leading elements hold data from an array. `None` marks
an axis that came from no array, such as either axis of `tl.zeros`, and takes no side.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tilelab.dtypes import Array
from tilelab.trace.kinds import Form, Valid
from tilelab.trace.ops import Ints, Shape, larger, smaller


def extents(valid: Valid, shape: Shape) -> tuple[Ints, ...]:
    return tuple(side if held is None else held for held, side in zip(valid, shape, strict=True))


def combine(operands: Iterable[tuple[Valid, Shape]], shape: Shape) -> tuple[Valid, Valid]:
    """Where all of the operands hold data, and where any does, once broadcast to `shape`.

    Arithmetic is useful in the first; the result holds data in the second, as a running total
    still does after the padded last tile is added to it.
    """
    every: list[Ints | None] = [None] * len(shape)
    some = every.copy()
    for valid, sides in operands:
        for axis in range(-len(sides), 0):
            extent, low, high = valid[axis], every[axis], some[axis]
            if extent is not None and sides[axis] == shape[axis]:
                every[axis] = extent if low is None else smaller(low, extent)
                some[axis] = extent if high is None else larger(high, extent)
    return tuple(every), tuple(some)


def of_product(a: Form, b: Form, acc: Form | None, shape: Shape) -> tuple[tuple[Ints, ...], Valid]:
    """The factors of the useful FLOPs of `acc + a @ b`, and where it holds data."""
    batches = [(a.valid[:-2], a.shape[:-2]), (b.valid[:-2], b.shape[:-2])]
    every, some = combine(batches, shape[:-2])
    k, face = a.shape[-1:], (a.valid[-2], b.valid[-1])
    depth = combine([(a.valid[-1:], k), (b.valid[-2:-1], k)], k)[0]
    useful, valid = (2, *extents((*every, *face, *depth), shape + k)), some + face
    return useful, valid if acc is None else combine([(valid, shape), (acc.valid, shape)], shape)[1]


def masked(valid: Valid, mask: Array, shape: Shape) -> Valid:
    """Along each axis, whatever follows the last element that a mask lets through is padding."""
    result: list[Ints] = []
    for axis, held in zip(range(-len(shape), 0), extents(valid, shape), strict=True):
        along: Any = mask.any(axis=tuple(other for other in range(-len(shape), 0) if other != axis))
        reach = (shape[axis] - along[..., ::-1].argmax(axis=-1)) * along.any(axis=-1)
        result.append(smaller(held, int(reach.max()) if np.ptp(reach) == 0 else reach))
    return tuple(result)


def sliced(extent: Ints | None, taken: range) -> Ints | None:
    """How many of the positions in `taken` are below `extent`."""
    if extent is None:
        return None
    taken = taken if taken.step > 0 else taken[::-1]
    return larger(0, smaller(len(taken), -((taken.start - extent) // taken.step)))


def reshaped(valid: Valid, old: Shape, new: Shape) -> Valid:
    """Exact where axes are kept or merged. An axis that is split rounds its data up to a box."""
    result: list[Ints | None] = [None] * len(new)
    i = j = 0
    while i < len(old) and j < len(new):
        if old[i] == 1 or new[j] == 1:
            i, j = i + (old[i] == 1), j + (new[j] == 1)
            continue
        end_i, end_j = i + 1, j + 1
        while (have := math.prod(old[i:end_i])) != (want := math.prod(new[j:end_j])):
            end_i, end_j = end_i + (have < want), end_j + (have > want)
        if any(extent is not None for extent in valid[i:end_i]):
            result[j:end_j] = _spread(extents(valid[i:end_i], old[i:end_i]), new[j:end_j])
        i, j = end_i, end_j
    return tuple(result)


def _spread(held: Sequence[Ints], sides: Shape) -> list[Ints]:
    count: Ints = math.prod(held)
    spread: list[Ints] = []
    for side in reversed(sides):
        spread.insert(0, smaller(count, side))
        count = -(-count // side)
    return spread
