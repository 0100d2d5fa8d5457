"""How each array is cut into tiles, worked out from a `Gemm` or read off a trace."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tilelab.dtypes import Array
from tilelab.plots import boxes
from tilelab.plots.layout import face
from tilelab.schedulers.problem import Gemm
from tilelab.trace.accesses import Box
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import READS, WRITES, ArrayInfo, Family, Ints, Op, Shape
from tilelab.trace.pieces import pieces

MOST_ARRAYS = 8  # that are drawn


@dataclass(frozen=True)
class Tiling:
    """One array's last two axes. Boxes are rows of (top, left, bottom, right), in elements."""

    name: str
    shape: Shape
    tile: Shape
    cuts: tuple[Array, Array]  # the rows, and the columns, at which a tile starts
    reach: tuple[int, int]  # how far the tiles go, overhang included
    touched: Array
    read: Array  # by the one program that is picked out
    written: Array


@dataclass(frozen=True)
class Decomposition:
    tilings: list[Tiling]
    program: Shape  # the one that is picked out
    product: bool  # whether the arrays are A, B and C of a matmul
    left_out: int = 0  # arrays that there is no room for

    @property
    def covers_all(self) -> bool:
        """Whether the boxes that were touched add up to just the arrays."""
        return all(
            (x.touched[:, 2:] - x.touched[:, :2]).prod(axis=1).sum() == np.prod(face(x.shape))
            for x in self.tilings
        )


def second(grid: Sequence[int]) -> Shape:
    """A program that is away from the corner, and so shows that rows and columns differ."""
    return tuple(max(0, min(extent - 1, max(1, extent // 3))) for extent in grid)


def of_gemm(gemm: Gemm, tile: tuple[int, int, int], program: Shape | None = None) -> Decomposition:
    (m, n, k), (tm, tn, tk) = (gemm.m, gemm.n, gemm.k), tile
    i, j = program or second((-(-m // tm), -(-n // tn)))
    top, bottom, left, right = i * tm, min(m, (i + 1) * tm), j * tn, min(n, (j + 1) * tn)

    def tiling(name: str, shape: Shape, sides: Shape, mine: tuple[int, ...]) -> Tiling:
        rows, columns = (np.arange(0, size, side) for size, side in zip(shape, sides, strict=True))
        reach = len(rows) * sides[0], len(columns) * sides[1]
        share = [np.array([mine]), boxes.NOTHING][:: -1 if name == "C" else 1]
        return Tiling(
            name, shape, sides, (rows, columns), reach, np.array([(0, 0, *shape)]), *share
        )

    tilings = [
        tiling("A", (m, k), (tm, tk), (top, 0, bottom, k)),
        tiling("B", (k, n), (tk, tn), (0, left, k, right)),
        tiling("C", (m, n), (tm, tn), (top, left, bottom, right)),
    ]
    return Decomposition(tilings, (i, j), product=True)


def is_product(launch: Launch) -> bool:
    """Whether the launch multiplies its first two arrays into its third."""
    if len(launch.arrays) != 3 or any(len(array.shape) < 2 for array in launch.arrays):
        return False
    (m, k), (b_k, n), c = (array.shape[-2:] for array in launch.arrays)
    dots = any(op.family is Family.PRODUCT for group in launch.groups for op in group.ops)
    return dots and k == b_k and c == (m, n)


def face_boxes(start: Array, stop: Array, rank: int) -> Array:
    """Regions of an array with `rank` axes, as boxes on its last two."""
    zero = np.zeros(len(start), np.int64)
    return np.stack([*face(start.T[:rank], zero), *face(stop.T[:rank], zero + 1)], axis=1)


def of_launch(launch: Launch, program: Shape | None = None) -> Decomposition:
    """It takes time for each op and each row or column of the grid, and not for each program."""
    program = second(launch.grid) if program is None else program
    sweeps = [sweep for group in launch.groups for sweep in _sweeps(group, program)]
    listed = [one for group in launch.groups for one in _listed(launch, group, program)]
    tilings = [
        _tiling(
            array,
            [x for x in sweeps if x.op.array == index],
            [x for x in listed if x.op.array == index],
        )
        for index, array in enumerate(launch.arrays[:MOST_ARRAYS])
    ]
    return Decomposition(tilings, program, is_product(launch), len(launch.arrays) - len(tilings))


class _Sweep(NamedTuple):
    """Ops that move one shape of tile along one path, such as a K loop's loads of A."""

    op: Op  # the first
    starts: list[Array]  # the rows, and the columns. They broadcast to the lanes and the steps
    picked: list[Array]  # the same for the program that is picked out, if it is in the group


def _sweeps(group: Group, program: Shape) -> Iterator[_Sweep]:
    alike: dict[tuple[Any, ...], tuple[Op, list[tuple[Ints, Ints]]]] = {}
    for op in group.written_ops:
        if isinstance(op.access, Box):
            row, column = (0, 0, *op.start)[-2:]
            # A start that differs between programs is the same object at each step of a loop.
            path = type(row) is int or id(row), type(column) is int or id(column)
            key = op.array, op.kind, op.shape, op.is_irregular, path
            alike.setdefault(key, (op, []))[1].append((row, column))
    lane = _lane(group, program)
    for op, steps in alike.values():
        starts = [_along(one) for one in zip(*steps, strict=True)]
        picked = [np.broadcast_to(x, (*group.lanes, x.shape[-1]))[lane] for x in starts if lane]
        yield _Sweep(op, starts, picked)


class _Listed(NamedTuple):
    """What an op with indices or a mask moves, as boxes."""

    op: Op
    every: Array
    picked: Array


def _listed(launch: Launch, group: Group, program: Shape) -> Iterator[_Listed]:
    """Indices that `count` had to make up are not drawn."""
    mine = _lane(group, program) if group.irregular_ops else ()
    for op in group.irregular_ops:
        if op.access and not op.access.assumed:
            lane, start, stop = pieces(op, group.lanes, launch.arrays[op.array].shape)
            found = face_boxes(start, stop, start.shape[1])
            picked = np.ravel_multi_index(mine, group.lanes) if mine else -1
            yield _Listed(op, found, found[lane == picked])


def _along(starts: Sequence[Ints]) -> Array:
    first = starts[0]
    same = type(first) is not int or len(set(starts)) == 1
    return np.asarray(first)[..., None] if same else np.array(starts)


def _lane(group: Group, program: Shape) -> Shape:
    """Where a program is among a group's lanes, or () if it is in another group."""
    lane = [0] * len(group.lanes)
    matches: dict[Shape, Any] = {}  # ids of one shape vary together, and those of two apart
    for ids, wanted in zip(group.ids, program, strict=True):
        matches[np.shape(ids)] = matches.get(np.shape(ids), True) & np.equal(ids, wanted)
    for shape, match in matches.items():
        if not match.any():
            return ()
        for axis, at in enumerate(np.unravel_index(match.argmax(), shape)):
            lane[axis] += int(at)
    return tuple(lane)


def _tiling(array: ArrayInfo, sweeps: list[_Sweep], listed: list[_Listed]) -> Tiling:
    def covered(families: Collection[Family], by_all: bool = False) -> Array:
        starts = [(x.op, x.starts if by_all else x.picked) for x in sweeps]
        found = [
            boxes.of_tiles(at[0], at[1], face(op.shape))
            for op, at in starts
            if at and op.family in families and not op.is_irregular
        ]
        found += [x.every if by_all else x.picked for x in listed if x.op.family in families]
        return boxes.union(found, face(array.shape))

    def along(axis: int) -> tuple[Array, int]:
        """Where tiles start, and how far they reach. A masked one may miss the array."""
        firsts = [x.starts[axis][x.starts[axis] < face(array.shape)[axis]] for x in sweeps]
        ends = (at + face(x.op.shape)[axis] for at, x in zip(firsts, sweeps, strict=True))
        reach = max((int(end.max(initial=0)) for end in ends), default=0)
        return np.unique(np.concatenate([[0], *firsts]).clip(0)), reach

    (rows, down), (columns, across) = along(0), along(1)
    return Tiling(
        array.name,
        array.shape,
        sweeps[0].op.shape if sweeps else (),
        (rows, columns),
        (down, across),
        touched=covered(READS | WRITES, by_all=True),
        read=covered(READS),
        written=covered(WRITES),
    )
