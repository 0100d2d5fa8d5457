"""A student's own scheduler: reading its lists, and checking that each step has one owner."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.language.arguments import whole_numbers
from tilelab.schedulers.schedule import MOST_PIECES, Pieces, Schedule, refuse_too_many


@dataclass(frozen=True, repr=False, eq=False)
class OwnSchedule(Schedule):
    """Each worker's whole list is one unit."""

    scheduler: Callable[..., Any]

    @cached_property
    def pieces(self) -> Pieces:
        refuse_too_many(self.tiles)
        rows = list(islice(self._rows(), MOST_PIECES + 1))
        refuse_too_many(len(rows))
        pieces = Pieces(*np.array(rows, np.int64).reshape(-1, 4).T)
        self._check_owners(pieces)
        return pieces

    def _rows(self) -> Iterator[tuple[int, int, int, int]]:
        lists = self.scheduler(self.gemm, self.tile, self.workers)
        if not isinstance(lists, Iterable) or isinstance(lists, dict | str):
            raise TileError(
                f"a scheduler returns a list for each worker, and {self.name} returned "
                f"{describe(lists)}"
            )
        for worker, pieces in enumerate(lists):
            if worker == self.workers:
                raise TileError(
                    f"{self.name} returned lists for more than {self.workers:,} workers. "
                    "Return one list for each worker."
                )
            for piece in pieces if isinstance(pieces, Iterable) else [pieces]:
                if not (isinstance(piece, tuple | list) and len(piece) == 2):
                    raise TileError(
                        f"each worker has a list of (tile, steps), and worker {worker} has "
                        f"{describe(piece)} in place of such a pair"
                    )
                if steps := self._steps(piece[1], worker):
                    yield worker, self._position(piece[0], worker), steps.start, len(steps)

    def _steps(self, steps: Any, worker: int) -> range:
        steps = range(*steps) if whole_numbers(steps, 2) else steps
        if not isinstance(steps, range) or steps.step != 1:
            raise TileError(
                f"a piece's steps must be a range(first, stop), but worker {worker} has "
                f"{steps if isinstance(steps, range) else describe(steps)}"
            )
        if steps and not 0 <= steps.start < steps.stop <= self.steps:
            raise TileError(
                f"worker {worker} has the steps {steps}, and a tile has only range(0, {self.steps})"
            )
        return steps

    def _position(self, tile: Any, worker: int) -> int:
        batch, rows, columns, _ = self.cut
        if isinstance(tile, int | np.integer):
            if not 0 <= tile < self.tiles:
                raise TileError(
                    f"worker {worker} has tile number {tile}, and the last is {self.tiles - 1}"
                )
            return int(self.positions[tile])
        if not whole_numbers(tile, 3, 2 if batch == 1 else 3):
            raise TileError(
                f"a tile is a number or {'(i, j)' if batch == 1 else '(batch, i, j)'}, "
                f"and worker {worker} has {describe(tile)}"
            )
        matrix, i, j = (0, *map(int, tile))[-3:]
        if not (0 <= matrix < batch and 0 <= i < rows and 0 <= j < columns):
            grid = units.dims(self.cut[3 - len(tile) : 3])
            raise TileError(f"worker {worker} has tile {tuple(tile)}, outside the {grid} grid")
        return int((matrix * rows + i) * columns + j)

    def _check_owners(self, pieces: Pieces) -> None:
        """With all steps laid end to end, each piece has to start where the one before stopped."""
        starts = pieces.tile * self.steps + pieces.first
        by_start = np.argsort(starts, kind="stable")
        stops = np.append(0, (starts + pieces.steps)[by_start])
        starts = np.append(starts[by_start], self.tiles * self.steps)
        for at in np.flatnonzero(starts != stops)[:1]:
            tile, step = divmod(int(min(starts[at], stops[at])), self.steps)
            where = f"step {step} of tile {self.index(tile)}"
            if starts[at] > stops[at]:
                raise TileError(f"nobody has {where}")
            one, other = sorted(pieces.unit[by_start[at - 1 : at + 1]])
            if one == other:
                raise TileError(f"worker {one} has {where} twice")
            raise TileError(f"workers {one} and {other} both have {where}")
