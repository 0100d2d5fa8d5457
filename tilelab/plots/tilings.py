"""How each array is cut into tiles, worked out from a `Gemm` or read off a trace."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilelab.dtypes import Array
from tilelab.plots.layout import face
from tilelab.schedulers.problem import Gemm
from tilelab.trace.launch import Launch
from tilelab.trace.ops import READS, WRITES, Shape
from tilelab.trace.regions import regions

MOST_BOXES = 1024  # beyond this, the part of an array that was touched is drawn as one box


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

    @property
    def covers_all(self) -> bool:
        """Whether the boxes that were touched add up to just the arrays."""
        return all(
            (x.touched[:, 2:] - x.touched[:, :2]).prod(axis=1).sum() == np.prod(face(x.shape))
            for x in self.tilings
        )


def _second(grid: Sequence[int]) -> Shape:
    """A program that is away from the corner, and so shows that rows and columns differ."""
    return tuple(max(0, min(extent - 1, max(1, extent // 3))) for extent in grid)


def of_gemm(gemm: Gemm, tile: tuple[int, int, int]) -> Decomposition:
    (m, n, k), (tm, tn, tk) = (gemm.m, gemm.n, gemm.k), tile
    i, j = _second((-(-m // tm), -(-n // tn)))
    top, bottom, left, right = i * tm, min(m, (i + 1) * tm), j * tn, min(n, (j + 1) * tn)

    def tiling(name: str, shape: Shape, sides: Shape, mine: tuple[int, ...]) -> Tiling:
        rows, columns = (np.arange(0, size, side) for size, side in zip(shape, sides, strict=True))
        reach = len(rows) * sides[0], len(columns) * sides[1]
        boxes = [np.array([mine]), np.empty((0, 4))][:: -1 if name == "C" else 1]
        return Tiling(
            name, shape, sides, (rows, columns), reach, np.array([(0, 0, *shape)]), *boxes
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
    dots = any(op.name == "dot" for group in launch.groups for op in group.ops)
    return dots and k == b_k and c == (m, n)


def face_boxes(start: Array, stop: Array, rank: int) -> Array:
    """Regions of an array with `rank` axes, as boxes on its last two."""
    zero = np.zeros(len(start), np.int64)
    return np.stack([*face(start.T[:rank], zero), *face(stop.T[:rank], zero + 1)], axis=1)


def of_launch(launch: Launch, program: Shape | None = None) -> Decomposition:
    program = _second(launch.grid) if program is None else program
    number = int(np.ravel_multi_index(program, launch.grid)) if launch.programs else -1
    tilings = [_tiling(launch, index, number) for index in range(len(launch.arrays))]
    return Decomposition(tilings, program, is_product(launch))


def _tiling(launch: Launch, index: int, picked: int) -> Tiling:
    array = launch.arrays[index]
    accesses = [
        (op.shape, face(start, 0))
        for group in launch.groups
        for op, start in zip(group.written_ops, group.starts, strict=True)
        if op.array == index
    ]
    cuts, reach = [], []
    for axis in (0, 1):
        # A K loop passes the same array of starts again and again.
        distinct = {(id(s[axis]), face(tile)[axis]): s[axis] for tile, s in accesses}
        starts = [(np.ravel(start), side) for (_, side), start in distinct.items()]
        cuts.append(np.unique(np.concatenate([[0], *(start for start, _ in starts)])))
        reach.append(max((int(start.max()) + side for start, side in starts), default=0))
    found = regions(launch, [index], READS | WRITES)
    boxes = face_boxes(found.start, found.stop, len(array.shape))
    touched = boxes[np.unique(boxes @ _box_key(array.shape), return_index=True)[1]]
    if len(touched) > MOST_BOXES:
        touched = np.array([(*touched[:, :2].min(axis=0), *touched[:, 2:].max(axis=0))])
    mine = found.program == picked
    return Tiling(
        array.name,
        array.shape,
        accesses[0][0] if accesses else (),
        (cuts[0], cuts[1]),
        (reach[0], reach[1]),
        touched,
        read=boxes[mine & found.made_by(READS)],
        written=boxes[mine & found.made_by(WRITES)],
    )


def _box_key(shape: Shape) -> Array:
    """Weights that turn a box into one number, which is much quicker to sort."""
    base = max(face(shape)) + 1
    return np.array([base**power % 2**63 for power in range(4)], np.int64)
