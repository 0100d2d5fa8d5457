"""`tl.tune`: every choice of a function's values, counted and modelled, the fastest first."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilelab import units
from tilelab.deadline import Deadline, TimedOut
from tilelab.errors import TileError
from tilelab.executors.progress import Progress
from tilelab.hardware import Machine, MachineLike
from tilelab.hardware.files import machine_for
from tilelab.model import choices
from tilelab.model.choices import MOST_CHOICES, Launcher, text_of
from tilelab.model.estimate import estimate, preference
from tilelab.model.figures import Estimate
from tilelab.tables import ShownAsTable, Table

MOST_SECONDS = 10.0  # for one choice
SHOWN = 10
Choice = dict[str, Any]


class Ranked(NamedTuple):
    choice: Choice  # every value, so that `launch(**choice)` makes its launches again
    estimate: Estimate
    warnings: list[str]  # of hazards


class Rejected(NamedTuple):
    choice: Choice
    reason: str
    estimate: Estimate | None = None  # of a choice that was counted, and does not fit


@dataclass(frozen=True, repr=False)
class Tuning(ShownAsTable):
    """A sequence of the choices that fit. `lists` has the values that were tried, by name."""

    subject: str
    machine: Machine
    lists: dict[str, list[Any]]
    ranked: list[Ranked]
    rejected: list[Rejected]

    def __len__(self) -> int:
        return len(self.ranked)

    def __iter__(self) -> Iterator[Ranked]:
        return iter(self.ranked)

    def __getitem__(self, place: Any) -> Any:
        if not self.ranked and not isinstance(place, slice):
            raise IndexError(f"every choice was rejected. {self._rejection(self.rejected[0])}")
        return self.ranked[place]

    @property
    def best(self) -> Ranked:
        return self[0]  # type: ignore[no-any-return]

    def _named(self, choice: Choice) -> str:
        return ", ".join(f"{name}={text_of(choice[name])}" for name in self.lists) or "as given"

    def _rejection(self, one: Rejected) -> str:
        return f"{self._named(one.choice)}: {'. '.join(one.reason.splitlines())}"

    def table(self) -> Table:
        shown = self.ranked[:SHOWN]
        rows: list[tuple[str, ...]] = [
            (
                self._named(choice),
                units.duration(result.seconds),
                f"MFU {units.percent(result.mfu)}",
                f"bound by {result.bound}",
                f"{units.size(result.l2_bytes)} through L2 (counted)",
            )
            for choice, result, _ in shown
        ]
        notes = [f"{self._named(one.choice)}: {x}" for one in shown for x in one.warnings]
        notes += [f"The fastest: {note}" for one in shown[:1] for note in one.estimate.notes()]
        if not self.lists:
            notes.append("Nothing was varied. Put the values to try in a list, such as [16, 32].")
        if self.rejected:
            more = f", of which these are the first {SHOWN}" * (len(self.rejected) > SHOWN)
            notes.append(f"Rejected: {units.plural(len(self.rejected), 'choice')}{more}.")
            notes += [f"  {self._rejection(one)}" for one in self.rejected[:SHOWN]]
        found = (
            f"the fastest {len(rows)} of {len(self)} (modelled)" if rows else "no choice is left"
        )
        return Table(f"{self.subject} on {self.machine.name}: {found}", rows, notes)


def tune(launch: Launcher, /, machine: MachineLike | None = None, **values: Any) -> Tuning:
    """Rank the choices for `launch`, a plain function that makes any launches, by modelled time.

    It is called with each combination of the `values` that are lists; the others stay as they
    are. Choices that raise an error, or do not fit `machine`, are in the result's `rejected`.

    >>> import tilelab as tl
    >>> def launch(n, side):
    ...     a, b = tl.placeholder((n, n), "float32"), tl.placeholder((n, n), "float32")
    ...     tl.matmul(a, b, (side, side, 16))
    >>> ranking = tl.tune(launch, "toy", n=256, side=[8, 64, 256])
    >>> ranking[0].choice, [one.choice["side"] for one in ranking.rejected]
    ({'n': 256, 'side': 64}, [256])
    """
    lists, chip = choices.lists_in(launch, values), machine_for("tune", machine)
    if (count := math.prod(map(len, lists.values()))) > MOST_CHOICES:
        raise TileError(
            f"tune tries up to {MOST_CHOICES:,} choices, and these lists make {count:,}"
        )
    every = [values | dict(zip(lists, x, strict=True)) for x in itertools.product(*lists.values())]
    name = choices.name_of(launch)
    tried = []
    with Progress(f"tuning {name}", len(every), "choice") as progress:
        for choice in every:
            tried.append(_try(launch, choice, chip))
            progress.tick(done=1)
    ranked = sorted((x for x in tried if isinstance(x, Ranked)), key=lambda x: preference(x[1]))
    fixed = ", ".join(f"{x}={text_of(value)}" for x, value in values.items() if x not in lists)
    rejected = [one for one in tried if isinstance(one, Rejected)]
    return Tuning(f"{name}({fixed})" if fixed else name, chip, lists, ranked, rejected)


def _try(launch: Launcher, choice: Choice, machine: Machine) -> Ranked | Rejected:
    try:
        with Deadline(MOST_SECONDS):
            trace = choices.counted(launch, choice, machine)
            result = estimate(trace, machine)
            if not result.programs:
                return Rejected(choice, "its grid is empty, so it does no work")
            if not result.fits:
                return Rejected(choice, f"does not fit: {result.misfit()}", result)
            return Ranked(choice, result, choices.hazards(trace))
    except TimedOut as stop:
        return Rejected(choice, choices.too_slow(MOST_SECONDS, stop))
    except Exception as error:
        return Rejected(choice, choices.reason(error))
