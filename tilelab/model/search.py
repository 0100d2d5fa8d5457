"""`tl.search`: every legal tile and scheduler for a problem, the fastest first."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.hardware import Machine, MachineLike, load_machine
from tilelab.model import candidates
from tilelab.model.estimate import fitting_tiles, of_schedule, preference
from tilelab.model.figures import Estimate
from tilelab.schedulers.problem import Gemm
from tilelab.schedulers.regular import RegularSchedule
from tilelab.tables import ShownAsTable, Table

SCHEDULERS: list[dict[str, Any]] = [
    *({"splits": splits} for splits in (2, 4, 8, 16)),
    *({"scheduler": name} for name in ("stream_k", "two_tile", "one_tile")),
]
SHOWN = 10


@dataclass(frozen=True, repr=False)
class Ranking(ShownAsTable):
    """A sequence of estimates. `sides` are the lengths that were tried for tile m and tile n."""

    gemm: Gemm
    machine: Machine
    sides: list[int]
    estimates: list[Estimate]

    def __len__(self) -> int:
        return len(self.estimates)

    def __iter__(self) -> Iterator[Estimate]:
        return iter(self.estimates)

    def __getitem__(self, place: Any) -> Any:
        return self.estimates[place]

    @property
    def best(self) -> Estimate:
        return self.estimates[0]

    @property
    def by_tile(self) -> dict[tuple[int, ...], Estimate]:
        """The best for each (tile m, tile n). One that is missing does not fit."""
        return {one.tile[:2]: one for one in reversed(self.estimates) if one.tile}

    def table(self) -> Table:
        rows = [
            (
                units.dims(one.schedule.tile),
                one.schedule.name,
                units.duration(one.seconds),
                f"MFU {units.percent(one.mfu)}",
                f"bound by {one.bound}",
            )
            for one in self.estimates[:SHOWN]
            if one.schedule is not None
        ]
        title = f"{self.gemm} on {self.machine.name}: the fastest {len(rows)} of {len(self)}"
        return Table(title, [*rows], self.best.notes())


def search(gemm: Gemm, machine: MachineLike) -> Ranking:
    """Rank the tiles that fit, each under data-parallel, split-K and the three kinds of Stream-K.

    >>> best = search(Gemm(1040, 4096, 4096), "h100").best
    >>> best.schedule.fix_ups > 0, round(best.schedule.efficiency, 2)
    (True, 1.0)
    """
    if not isinstance(gemm, Gemm):
        raise TileError(f"search needs a tl.Gemm, got {describe(gemm)}")
    chip = load_machine(machine)
    sides = candidates.sides(gemm, chip)
    sides.append(2 * sides[-1])  # so that a map shows where the tiles stop fitting
    whole: dict[tuple[int, ...], Estimate] = {}
    for tile in fitting_tiles(gemm, chip, sides):
        one = of_schedule(candidates.scheduled(gemm, tile, chip), chip)
        whole[tile[:2]] = min(whole.get(tile[:2], one), one, key=preference)
    found = list(whole.values())
    for one in whole.values():
        seen = {(1, 0)}  # schedulers often agree
        for settings in SCHEDULERS:
            schedule = candidates.scheduled(gemm, one.tile, chip, **settings)
            if (
                isinstance(schedule, RegularSchedule)
                and schedule.fix_ups
                and (schedule.splits, schedule.streamed) not in seen
            ):
                seen.add((schedule.splits, schedule.streamed))
                found.append(of_schedule(schedule, chip))
    return Ranking(gemm, chip, sides, sorted(found, key=preference))
