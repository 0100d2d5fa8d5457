"""A schedule that three numbers describe, so that its figures come at once at any size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tilelab.schedulers.orders import Bands
from tilelab.schedulers.schedule import Pieces, Schedule, refuse_too_many


@dataclass(frozen=True, repr=False, eq=False)
class RegularSchedule(Schedule):
    """The first `streamed` tiles' steps are laid end to end and cut into `streams` even units.

    Each other tile is cut into `splits` units. Units go to the workers in turn: the streams, then
    every tile's first slice, then every tile's second, and so on.
    """

    streamed: int = 0
    streams: int = 0
    splits: int = 1
    as_cutlass: bool = False  # a stream takes its tiles last first, and all of them get workspace

    @cached_property
    def edges(self) -> list[int]:
        """Where the streams start and end. The first few are one step longer than the rest."""
        each, extra = divmod(self.streamed * self.steps, self.streams or 1)
        return [unit * each + min(unit, extra) for unit in range(self.streams + 1)]

    @property
    def units(self) -> int:
        return self.streams + (self.tiles - self.streamed) * self.splits

    def on_first(self, cores: int) -> tuple[int, int]:
        """The units and the steps of the first of `cores` cores, when worker w is on w % cores.

        No core has more. Longer units always come first, and so does that core.
        """

        def among_first(count: int) -> int:
            rounds, rest = divmod(count, self.workers)
            return rounds * -(-self.workers // cores) + -(-rest // cores)

        each, extra = divmod(self.streamed * self.steps, self.streams or 1)
        steps = each * among_first(self.streams) + among_first(extra)
        others, (each, extra) = self.tiles - self.streamed, divmod(self.steps, self.splits)
        steps += each * among_first(others * self.splits) + among_first(others * extra)
        return among_first(self.units), steps

    @property
    def longest(self) -> int:
        return self.on_first(self.workers)[1]

    @cached_property
    def sharing(self) -> tuple[int, int]:
        if self.splits > 1:
            return self.tiles, self.tiles * self.splits
        steps = self.steps
        cuts = [edge // steps for edge in self.edges if edge and edge % steps]
        return len(set(cuts)), len(set(cuts)) + len(cuts)

    @property
    def reserved_tiles(self) -> int:
        return self.streamed if self.as_cutlass and self.streamed else self.split_tiles

    @property
    def in_grid_order(self) -> bool:
        by_rows = isinstance(self.order, Bands) and self.order.on(*self.cut[1:3]) == ("n", 1)
        return by_rows and not self.streamed and self.splits == 1

    def _streams(self) -> Iterator[tuple[int, int, int, int]]:
        """Their pieces, with tiles by their numbers in the order."""
        for unit, (start, stop) in enumerate(pairwise(self.edges)):
            numbers = range(start // self.steps, -(-stop // self.steps))
            for number in reversed(numbers) if self.as_cutlass else numbers:
                origin = number * self.steps
                first, last = max(start - origin, 0), min(stop - origin, self.steps)
                yield unit, number, first, last - first

    @cached_property
    def pieces(self) -> Pieces:
        refuse_too_many(self.tiles + self.fix_ups)
        others = self.tiles - self.streamed
        part, number = np.divmod(np.arange(others * self.splits), others or 1)
        each, extra = divmod(self.steps, self.splits)
        slices = (
            self.streams + np.arange(len(part)),
            self.streamed + number,
            part * each + np.minimum(part, extra),
            each + (part < extra),
        )
        streams = np.array(list(self._streams()), np.int64).reshape(-1, 4).T
        unit, number, first, steps = np.concatenate([streams, slices], axis=1)
        return Pieces(unit, self.positions[number], first, steps)
