"""A matmul in explicit buffers: panels in L1 (Mat), tiles in L0A and L0B, and the sum in L0C."""

import math
from typing import Any, NamedTuple

import numpy as np

from tilelab import dtypes, units
from tilelab.errors import PlacementError, TileError
from tilelab.executors.kernel import kernel
from tilelab.kernels.launching import fast_by_default, output
from tilelab.kernels.matmul import matmul_operands
from tilelab.language.arguments import sizes
from tilelab.language.buffers import extract
from tilelab.language.grid import cdiv, program_id, unravel
from tilelab.language.memory import assemble, view
from tilelab.language.product import dot
from tilelab.schedulers.problem import matmul_tile
from tilelab.trace.ops import Shape


class CubeRecipe(NamedTuple):
    """What is the same for every program."""

    tile: Shape  # (m, n, k) in L0
    depths: tuple[int, int]  # how much of K one panel of A, and one of B, has in L1
    piece: int  # how much of K one program sums; if less than all, c has an axis of pieces in front
    a_trans: bool = False
    b_trans: bool = False
    buffers: int | None = None  # for each operand in each space; None places them automatically
    reload: bool = False  # the two panels do not fit together, so each step fetches both again


def granule(itemsize: int) -> int:
    """What an edge tile's sides are padded to: whole fractals, whichever way round it lies."""
    return max(16, 32 // itemsize)


def padded(side: int, itemsize: int) -> int:
    step = granule(itemsize)
    return int(cdiv(side, step) * step)


class Operand:
    """A or B, as one program streams it along K."""

    def __init__(self, array: Any, batch: list[Any], how: CubeRecipe, *, left: bool) -> None:
        self.array, self.how, self.left = array, how, left
        self.batch = [at if n > 1 else 0 for at, n in zip(batch, array.shape, strict=False)]
        self.turned = how.a_trans if left else how.b_trans
        self.k_last = left != self.turned  # as it is stored
        self.side, self.depth = how.tile[not left], how.depths[not left]
        self.start = program_id(0 if left else 1) * self.side
        self.size = int(min(self.side, array.shape[-2 if self.k_last else -1] - self.start))
        self.panel: Any = None

    def _shape(self, along_k: int, *, k_last: bool) -> tuple[Shape, Shape]:
        """A valid region and its buffer."""
        face = (self.size, along_k) if k_last else (along_k, self.size)
        ones = (1,) * len(self.batch)
        return (*ones, *face), (*ones, *(padded(side, self.array.itemsize) for side in face))

    def _address(self, base: int, depth: int, turn: int) -> int | None:
        return (
            None
            if self.how.buffers is None
            else base + turn % self.how.buffers * self.nbytes(depth)
        )

    def nbytes(self, depth: int) -> int:
        itemsize: int = self.array.itemsize
        return padded(self.side, itemsize) * padded(depth, itemsize) * itemsize

    def fetch(self, first: Any, k: int, extent: int, base: int) -> None:
        """Load the panel that has step `k` of this program's `extent`, which starts at `first`."""
        begin = k - k % self.depth
        shape, buffer = self._shape(min(self.depth, extent - begin), k_last=self.k_last)
        corner = (self.start, first + begin) if self.k_last else (first + begin, self.start)
        address = self._address(base, self.depth, k // self.depth)
        panel = view(
            self.array, shape, (*self.batch, *corner), space="Mat", address=address, buffer=buffer
        )
        self.panel = panel.T if self.turned else panel

    def tile(self, k: int, extent: int) -> Any:
        tk = self.how.tile[2]
        shape, buffer = self._shape(min(tk, extent - k), k_last=self.left)
        corner = (0, k % self.depth) if self.left else (k % self.depth, 0)
        space, address = "Left" if self.left else "Right", self._address(0, tk, k // tk)
        return extract(
            self.panel, shape, (0,) * len(self.batch) + corner, space, address, buffer=buffer
        )


@kernel
def cube_tiles(a: Any, b: Any, c: Any, how: CubeRecipe) -> None:
    batch = unravel(program_id(2), c.shape[-a.ndim : -2])
    operands = left, right = Operand(a, batch, how, left=True), Operand(b, batch, how, left=False)
    first = program_id(3) * how.piece
    extent = int(min(how.piece, a.shape[-1 if left.k_last else -2] - first))
    bases, acc = (0, (how.buffers or 0) * left.nbytes(left.depth)), None
    for k in range(0, extent, how.tile[2]):
        for one, base in zip(operands, bases, strict=True):
            if k % one.depth == 0 and not how.reload:
                one.fetch(first, k, extent, base)
        tiles = []
        for one in operands:
            if how.reload:
                one.fetch(first, k, extent, 0)
            tiles.append(one.tile(k, extent))
        acc = dot(tiles[0], tiles[1], acc, address=0 if how.buffers else None)
    assert acc is not None
    if c.ndim > a.ndim:
        acc, batch = acc[None], [program_id(3), *batch]
    assemble(acc, (*batch, left.start, right.start), c)


def launch_cube(a: Any, b: Any, c: Any, how: CubeRecipe) -> None:
    *batch, m, n = c.shape[-a.ndim :]
    pieces = c.shape[0] if c.ndim > a.ndim else 1
    grid = cdiv(m, how.tile[0]), cdiv(n, how.tile[1]), math.prod(batch), pieces
    with fast_by_default():
        if how.piece:
            cube_tiles[grid](a, b, c, how)
        elif isinstance(c, np.ndarray):
            c[...] = 0  # a sum of no terms


def cube_matmul(
    a: Any,
    b: Any,
    tile: Any,
    *,
    panel: int | None = None,
    buffers: int = 2,
    a_trans: bool = False,
    b_trans: bool = False,
) -> Any:
    """`a @ b` through L1 and L0, with `buffers` buffers for each operand in each.

    `tile` is (m, n, k) in L0. One load brings `panel` elements of K into L1, by default one
    tile's. The result has the accumulator's dtype.

    >>> import numpy as np, tilelab as tl
    >>> a = np.ones((32, 64), "float16")
    >>> with tl.record("fast") as trace:
    ...     c = tl.cube_matmul(a, a.T, (32, 32, 16), panel=32)
    >>> float(c[0, 0]), trace.links["L1", "L0A"]
    (64.0, 4096)
    """
    a, b, shape, k = matmul_operands(a, b, a_trans, b_trans)
    if a.ndim != b.ndim:
        raise TileError(
            f"cube_matmul needs arrays with the same number of axes, got {a.shape} and {b.shape}"
        )
    tile = matmul_tile(tile)
    panel, buffers = sizes((tile[2] if panel is None else panel, buffers), "(panel, buffers)")
    step = granule(a.itemsize)
    if any(side % step for side in tile):
        raise PlacementError(
            "fractal", f"a tile of {a.dtype} needs sides that are multiples of {step}, got {tile}"
        )
    if panel % tile[2]:
        raise PlacementError(
            "window",
            f"panel={panel} is not a whole number of tiles. Use a multiple of {tile[2]}",
        )
    c = output(shape, dtypes.accumulator(a.dtype))
    try:
        launch_cube(
            a, b, c, CubeRecipe(tile, (panel, panel), k, bool(a_trans), bool(b_trans), buffers)
        )
    except PlacementError as error:
        if error.rule != "out-of-range":
            raise
        # The caller chose sizes, and not the addresses or the line that the error is about.
        raise PlacementError(
            error.rule,
            f"tiles of {units.dims(tile)} with panels {panel} deep do not fit in "
            f"{units.plural(buffers, 'buffer')}: {str(error).splitlines()[0]}",
        ) from None
    return c
