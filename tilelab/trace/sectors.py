"""How many sectors a launch's loads and stores touch.

Memory moves in sectors: aligned blocks of 32 bytes on most GPUs. A tile that needs one byte of a
sector moves all of it. What a tile touches depends on its sides and on its *phase*, which is how
far into a sector it starts. So we count tiles by phase, and never list their addresses.

Every array is taken to start where a sector does.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, product, repeat
from weakref import WeakKeyDictionary

import numpy as np

from tilelab.dtypes import Array
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import ArrayInfo, Family, Ints, Op, Shape
from tilelab.trace.regions import Regions, byte_ranges, union_bytes, with_pieces
from tilelab.trace.sweeps import CHUNK, chunks

USUAL_SECTOR, USUAL_LINE = 32, 128  # bytes
_ALIKE: WeakKeyDictionary[Group, dict[int, list[list[int]]]] = WeakKeyDictionary()
MOST_ROWS_LISTED, BOXES_SAMPLED = 2**17, 32

Axis = tuple[int, int]
"""A tile's side along one axis, and the array's stride there."""


def _row_of(count: int, stride: int, sector: int, first: int = 0) -> Array:
    """How many of `count` evenly spaced addresses have each phase.

    >>> _row_of(5, 2, sector=4)
    array([3., 0., 2., 0.])
    """
    period = sector // math.gcd(stride, sector)
    turns = np.arange(min(count, period))
    each = (count // period + (turns < count % period)).astype(float)
    return np.bincount((first % sector + turns * (stride % sector)) % sector, each, sector)


def _sums(first: Array, second: Array) -> Array:
    """The phases of every sum of one address from each."""
    both = np.convolve(first, second)
    both[: len(first) - 1] += both[len(first) :]
    return both[: len(first)]


def _in_boxes(phases: Array, axes: Sequence[Axis]) -> int:
    """The sectors of boxes with these axes, given how many boxes start at each phase.

    Walk through a box in the order of its addresses. Each element needs a new sector, unless it
    lies in the same one as the element before.
    """
    sector = len(phases)
    phases = np.roll(phases, sum((n - 1) * stride for n, stride in axes if stride < 0) % sector)
    ordered = sorted(((abs(stride), n) for n, stride in axes if stride and n > 1), reverse=True)
    touched, at = phases.sum() * math.prod(n for _, n in ordered), np.arange(sector)
    for done, (stride, n) in enumerate(ordered, 1):
        inner = sum((side - 1) * step for step, side in ordered[done:])
        if 0 < (gap := stride - inner) < sector:
            before = _sums(phases, _row_of(n - 1, stride, sector, inner))
            touched -= before[at + gap < sector].sum()
        phases = _sums(phases, _row_of(n, stride, sector))
    return round(float(touched))


def _origin(array: ArrayInfo) -> int:
    return array.address - array.bounds[0]


def _in_box(array: ArrayInfo, start: Sequence[int], sides: Sequence[int], sector: int) -> int:
    first = _origin(array) + sum(map(math.prod, zip(start, array.strides, strict=False)))
    axes = list(zip(sides, array.strides, strict=False))
    return sector * _in_boxes(_row_of(1, 0, sector, first), axes)


def in_union(launch: Launch, found: Regions, sector: int) -> int:
    """The bytes of the distinct sectors that some boxes of one array, or of its aliases, touch.

    Where the boxes have too many rows to list, a sample of them says how much is wasted.
    """
    arrays, sides = [launch.arrays[site.array] for site in found.sites], found.stop - found.start
    contiguous = np.array([x.strides[-1:] == (x.dtype.itemsize,) for x in arrays])[found.site]
    if (sides.prod(axis=1) // np.where(contiguous, sides[:, -1], 1)).sum() > MOST_ROWS_LISTED:
        sample = range(0, len(sides), -(-len(sides) // BOXES_SAMPLED))
        each = [
            _in_box(arrays[found.site[at]], found.start[at].tolist(), sides[at].tolist(), sector)
            for at in sample
        ]
        itemsizes = np.array([x.dtype.itemsize for x in arrays])[found.site]
        waste = sum(each) / (sides.prod(axis=1) * itemsizes)[sample].sum()
        most = sum(in_array(x, sector) for x in set(arrays))
        return min(round(waste * union_bytes(launch, found)), most)
    _, first, stop = byte_ranges(launch, found)
    lowest = min(array.bounds[0] for array in arrays)
    return sector * _distinct((first[:, 0] - lowest) // sector, -((lowest - stop[:, 0]) // sector))


def _distinct(first: Array, stop: Array) -> int:
    """How many numbers are in at least one of some ranges."""
    order = np.argsort(first)
    reached = np.maximum.accumulate(stop[order])
    return int((reached - np.maximum(first[order], np.append(0, reached[:-1]))).sum())


def in_array(array: ArrayInfo, sector: int) -> int:
    """The bytes of the sectors that a whole array touches."""
    return _in_box(array, [0] * len(array.shape), array.shape, sector)


@lru_cache(maxsize=4096)
def in_tiles(shape: Shape, tile: Shape, itemsize: int, sector: int) -> int:
    """The bytes of the sectors that it takes to move each tile of a row-major array once.

    >>> in_tiles((8, 8), (1, 8), 4, sector=32), in_tiles((8, 8), (8, 1), 4, sector=32)
    (256, 2048)
    """
    nbytes = math.prod(shape) * itemsize
    row, piece = shape[-1] * itemsize, min(tile[-1], shape[-1]) * itemsize
    if not nbytes or row % sector == piece % sector == 0:
        return nbytes
    if row - piece >= sector or math.prod(tile[:-1]) == 1:
        # A tile's rows share no sector. So each cut between two pieces of the array adds one
        # sector, unless it falls where a sector ends anyway.
        rows, pieces = nbytes // row, -(-row // piece)
        lucky = _row_of(rows, row, sector) @ _row_of(pieces, -piece, sector)
        return sector * (-(-nbytes // sector) + rows * pieces - round(float(lucky)))
    strides = [itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    kinds: list[dict[Shape, Array]] = []
    for extent, side, stride in zip(shape, tile, strides, strict=True):
        whole, rest = divmod(extent, side)
        inside: dict[Shape, Array] = (
            {(side,): _row_of(whole, side * stride, sector)} if whole else {}
        )
        edge = {(rest,): _row_of(1, 0, sector, whole * side * stride)} if rest else {}
        kinds.append(inside | edge)
    return sector * _in_all(kinds, strides, _row_of(1, 0, sector))


def _in_all(kinds: Sequence[dict[Shape, Array]], strides: Sequence[int], origin: Array) -> int:
    """Each of `kinds` has phases by sides, for some axes. Every combination of them is a tile."""
    total = 0
    for choice in product(*(kind.items() for kind in kinds)):
        phases = origin
        for _, more in choice:
            phases = _sums(phases, more)
        sides = chain(*(sides for sides, _ in choice))
        total += _in_boxes(phases, list(zip(sides, strides, strict=True)))
    return total


def _linked(start: Sequence[Ints]) -> Iterator[tuple[list[int], set[int]]]:
    """The array's axes, in sets that move independently, each with the lanes that it varies on."""
    sets: list[tuple[list[int], set[int]]] = []
    for axis, first in enumerate(start):
        axes, lanes = [axis], {at for at, n in enumerate(np.shape(first)[::-1]) if n > 1}
        for other in [other for other in sets if other[1] & lanes]:
            sets.remove(other)
            axes, lanes = other[0] + axes, other[1] | lanes
        sets.append((axes, lanes))
    return iter(sets)


def _in_op(array: ArrayInfo, start: Sequence[Ints], shape: Shape, sector: int) -> float:
    """The sectors that a program touches in one op, on average."""
    *outer, inner = array.strides or (0,)
    rows_apart = all(x > 0 and x % sector == 0 for x in outer) and not array.repeats_elements
    is_simple = len(list(_linked(start))) == len(start) and all(np.size(x) <= CHUNK for x in start)
    if rows_apart and 0 < inner <= sector and is_simple:
        # Each row starts a sector, so the rows of a tile all take as many.
        stops = [
            np.minimum(x + side, n) for x, side, n in zip(start, shape, array.shape, strict=True)
        ]
        start = [np.maximum(x, 0) for x in start]
        in_row = (stops[-1] - 1) * inner // sector - start[-1] * inner // sector + 1
        lengths = [stop - first for stop, first in zip(stops[:-1], start, strict=False)]
        return math.prod(int(x.sum()) / x.size for x in (*lengths, in_row))
    kinds, strides, places = [], [], 1
    for axes, _ in _linked(start):
        kind: dict[Shape, Array] = {}
        for firsts in chunks([start[axis] for axis in axes]):
            pairs = list(zip(axes, firsts, strict=True))
            stops = [np.minimum(first + shape[axis], array.shape[axis]) for axis, first in pairs]
            firsts = [np.maximum(first, 0) for first in firsts]
            phase = np.dot([array.strides[axis] % sector for axis in axes], firsts) % sector
            sides = list(map(np.subtract, stops, firsts))
            mesh = [shape[axis] + 1 for axis in axes]
            code = np.ravel_multi_index(sides, mesh)
            for one in np.unique(code):
                key = tuple(map(int, np.unravel_index(one, mesh)))
                kind[key] = kind.get(key, 0.0) + np.bincount(phase[code == one], minlength=sector)
        kinds.append(kind)
        strides += [array.strides[axis] for axis in axes]
        places *= round(sum(phases.sum() for phases in kind.values()))
    return _in_all(kinds, strides, _row_of(1, 0, sector, _origin(array))) / places


def _wastes_nothing(array: ArrayInfo, start: Sequence[Ints], shape: Shape, sector: int) -> bool:
    """A quick test for the usual case, where each row of each tile is whole sectors."""
    if not shape or array.strides[-1] != array.dtype.itemsize or min(array.strides) <= 0:
        return False
    whole = sector // math.gcd(sector, array.dtype.itemsize)  # elements
    return not (
        math.gcd(sector, *array.strides[:-1]) < sector
        or math.gcd(shape[-1], array.shape[-1]) % whole
        or any((part % whole).any() for (part,) in chunks([start[-1]]))
    )


def _likeness(first: Ints, side: int, extent: int, stride: int, sector: int) -> object:
    """Equal for two ops only if they touch as many sectors, as far as this axis goes."""
    if not isinstance(first, np.ndarray):
        return min(first, 0), min(side, extent - first), first * stride % sector
    return (first.shape, first.tobytes()) if first.size <= 2**12 else id(first)


def _alike(launch: Launch, group: Group, sector: int) -> list[list[int]]:
    """A group's whole tiles, in sets that touch as many sectors. Most of a loop's are alike."""
    period = math.lcm(sector, USUAL_LINE)  # so that one sorting does for sectors and for lines
    if period not in (known := _ALIKE.setdefault(group, {})):
        alike: dict[object, list[int]] = {}
        for at, op in enumerate(group.written_ops):
            if op.array >= 0 and not op.is_irregular:
                array, shape = launch.arrays[op.array], op.shape
                axes = map(_likeness, op.start, shape, array.shape, array.strides, repeat(period))
                alike.setdefault((op.kind, op.array, shape, *axes), []).append(at)
        known[period] = list(alike.values())
    return known[period]


def spans(launch: Launch, group: Group, op: Op, sector: int) -> tuple[Array, Array, Array]:
    """An irregular access as runs of sectors: the program, the first, and one past the last."""
    found = with_pieces(launch, [(group, op)])
    if not found.sites:
        return found.program, found.program, found.program
    row, first, stop = byte_ranges(launch, found)
    lowest = launch.arrays[op.array].bounds[0]
    return found.program[row], (first[:, 0] - lowest) // sector, -((lowest - stop[:, 0]) // sector)


def _in_pieces(launch: Launch, group: Group, op: Op, sector: int) -> int:
    """The sectors of an irregular access. One that a program names twice in it moves once."""
    program, first, stop = spans(launch, group, op, sector)
    apart = program * (stop.max(initial=0) + 1)
    return _distinct(first + apart, stop + apart)


def sector_bytes(launch: Launch, families: Collection[Family], sector: int) -> list[int]:
    """For each array, the bytes of all the sectors that the ops of these families touched."""
    moved = [0] * len(launch.arrays)
    for group in launch.groups:
        for op in group.irregular_ops:
            if op.family in families:
                moved[op.array] += sector * _in_pieces(launch, group, op, sector)
        for ops in _alike(launch, group, sector):
            if (op := group.written_ops[ops[0]]).family not in families:
                continue
            array, start, shape = launch.arrays[op.array], op.start, op.shape
            if _wastes_nothing(array, start, shape, sector):
                moved[op.array] += len(ops) * group.useful[ops[0]] * array.dtype.itemsize
            else:
                each = _in_op(array, start, shape, sector)
                moved[op.array] += len(ops) * sector * round(each * group.programs)
    return moved
