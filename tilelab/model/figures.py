"""An `Estimate`: the counts and modelled times of some launches, and the tables that show them."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from tilelab import units
from tilelab.hardware import Machine, Space
from tilelab.model.accuracy import accuracy
from tilelab.model.losses import PARTS, USUAL, losses
from tilelab.model.timing import Timing
from tilelab.model.work import main_dtype
from tilelab.model.working import penalties, steps
from tilelab.schedulers.schedule import Schedule
from tilelab.tables import ShownAsTable, Table


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else (math.inf if top else 0.0)


@dataclass(frozen=True, repr=False)
class Estimate(ShownAsTable):
    """Counts, and what the model makes of them. Launches run one after another."""

    subject: str
    machine: Machine
    launches: tuple[Timing, ...]
    tile: tuple[int, int, int] | None = None
    schedule: Schedule | None = field(default=None, compare=False)
    assumptions: tuple[str, ...] = ()  # those of the trace

    def _total(self, name: str) -> int:
        return sum(getattr(launch.work, name) for launch in self.launches)

    @property
    def programs(self) -> int:
        return self._total("programs")

    @property
    def flops(self) -> int:
        """Counted, padding included."""
        return sum(sum(launch.work.flops.values()) for launch in self.launches)

    @property
    def useful_flops(self) -> int:
        return self._total("useful_flops")

    @property
    def padding_waste(self) -> float:
        """The share of `flops` that is spent on padding."""
        return _ratio(self.flops - self.useful_flops, self.flops)

    @property
    def l2_bytes(self) -> int:
        """Counted: every load and store passes between a core and L2."""
        return self._total("l2_bytes")

    @property
    def sector_bytes(self) -> int:
        """Counted: `l2_bytes` in whole sectors. It is the same on a machine that has none."""
        return self._total("sector_bytes")

    @property
    def dram_bytes(self) -> int:
        """Modelled: what L2 in turn has to fetch and write back."""
        return self._total("dram_bytes")

    @property
    def min_bytes(self) -> int:
        """Counted: the traffic if each launch read or wrote each byte only once."""
        return self._total("min_bytes")

    @property
    def intensity(self) -> float:
        """Useful FLOPs per byte loaded or stored."""
        return _ratio(self.useful_flops, self.l2_bytes)

    @property
    def dram_intensity(self) -> float:
        """Useful FLOPs per byte of DRAM traffic."""
        return _ratio(self.useful_flops, self.dram_bytes)

    @property
    def footprint(self) -> int:
        return max((launch.work.footprint for launch in self.launches), default=0)

    @property
    def on_chip(self) -> dict[str, int]:
        """One program's peak bytes in each of the machine's on-chip memories."""
        return {
            space.name: max((launch.work.on_chip[at] for launch in self.launches), default=0)
            for at, space in enumerate(self.machine.spaces)
        }

    @property
    def overflows(self) -> dict[str, int]:
        """The memories that are too small, and by how many bytes. "DRAM" may be one of them."""
        return {x.name: used - x.capacity for x, used in self._memories if used > x.capacity}

    @property
    def _memories(self) -> list[tuple[Space, int]]:
        """Each, with the most bytes that it has to hold."""
        memories = list(zip(self.machine.spaces, self.on_chip.values(), strict=True))
        if capacity := self.machine.dram_capacity:
            arrays = max((launch.work.array_bytes for launch in self.launches), default=0)
            memories.append((Space("DRAM", capacity, ()), arrays))
        return memories

    @property
    def fits(self) -> bool:
        return not self.overflows

    @property
    def waves(self) -> int:
        return self._total("waves")

    @cached_property
    def seconds(self) -> float:
        return sum(launch.seconds for launch in self.launches)

    @property
    def terms(self) -> dict[str, float]:
        """The seconds that "compute", "L2", "DRAM" and "launch" would each take alone.

        Where they arise there are also "programs", "atomics", "pipes", "spills", "turnover" and
        "fix-up". docs/model.md says what each is.
        """
        terms = dict.fromkeys(("compute", "L2", "DRAM", "launch"), 0.0)
        for launch in self.launches:
            terms |= {name: terms.get(name, 0.0) + time for name, time in launch.terms.items()}
        return terms

    @property
    def bound(self) -> str:
        """The largest of the `terms`."""
        terms = self.terms
        return max(terms, key=terms.__getitem__)

    @cached_property
    def losses(self) -> dict[str, float]:
        """`seconds` in parts that add up: "ideal", "reuse", "padding", "waves" and "reduction".

        Where they cost any time there are also "layout", "spills" and "queues".
        """
        each = [losses(launch) for launch in self.launches]
        parts = {part: sum(one[part] for one in each) for part in PARTS}
        return {part: time for part, time in parts.items() if time or part in USUAL}

    @cached_property
    def penalties(self) -> dict[str, str]:
        """What the tiles are charged extra for, each with a sentence that says why.

        The names are "instruction", "short tile k", "spills", "overflow", "sectors",
        "short rows", "atomics" and "programs".
        """
        return dict(penalty for launch in self.launches[::-1] for penalty in penalties(launch))

    @property
    def dtype(self) -> str | None:
        """That of most of the `dot` calls, if there are any."""
        return main_dtype(sum((Counter(launch.work.flops) for launch in self.launches), Counter()))

    @property
    def peak(self) -> float:
        """FLOP/s: the peak for `dtype`, or the vector peak without any `dot`."""
        return self.machine.peak(self.dtype)

    @property
    def l2_bandwidth(self) -> float:
        """As the model has it: on a fitted machine, the part of the stated rate that is used."""
        fit = self.machine.fit(self.dtype)
        return self.machine.l2_bandwidth * (fit.l2 if fit else 1)

    @property
    def flops_per_second(self) -> float:
        return _ratio(self.useful_flops, self.seconds)

    @property
    def mfu(self) -> float:
        """Model FLOPs utilisation: useful FLOP/s as a fraction of `peak`."""
        return self.flops_per_second / self.peak

    @cached_property
    def accuracy(self) -> str:
        """What is known about the error of `seconds`. One unvalidated launch makes it all so."""
        if not self.launches or (self.machine.evidence and "DRAM" in self.overflows):
            return "unvalidated: a chip would not run it"
        each = list(dict.fromkeys(map(accuracy, self.launches)))
        return next((text for text in each if "unvalidated" in text), "; ".join(each))

    @property
    def label(self) -> str:
        """What to call `seconds` where there is no room for `accuracy`."""
        return "modelled, unvalidated" if "unvalidated" in self.accuracy else "modelled"

    def misfit(self) -> str:
        """Which memories overflow and by how much, or "" if the tiles fit."""
        return "; ".join(x.overflow(used) for x, used in self._memories if used > x.capacity)

    @property
    def misfit_notes(self) -> list[str]:
        """Compilers spill registers. Any other memory that overflows stops the kernel."""
        if self.fits:
            return []
        spills = list(self.overflows) == ["registers"]
        result = "a compiler would have to spill" if spills else "no chip would run it"
        return [f"Does not fit, so {result}: {self.misfit()}."]

    def table(self) -> Table:
        def moved(nbytes: int) -> str:
            return (
                f"{units.size(nbytes)}, {units.number(_ratio(nbytes, self.min_bytes))}× the minimum"
            )

        used, rate = self.on_chip, units.decimal(self.flops_per_second, "FLOP/s")
        rows: list[tuple[str, ...]] = [
            ("useful FLOPs", f"{self.useful_flops:,}", "counted"),
            ("padding waste", f"{units.percent(self.padding_waste)} of {self.flops:,}", "counted"),
            ("bytes through L2", moved(self.l2_bytes), "counted"),
            *[("in whole sectors", moved(self.sector_bytes), "counted")] * bool(self.machine.costs),
            ("intensity", f"{units.number(self.intensity)} FLOPs per byte", "counted"),
            *(
                (s.name, f"{units.size(used[s.name])}, {s.verdict(used[s.name])}", "counted")
                for s in self.machine.spaces
            ),
            ("bytes through DRAM", moved(self.dram_bytes), "modelled"),
            ("waves", f"{self.waves:,}, of {units.plural(self.programs, 'program')}", "modelled"),
            ("time", f"{units.duration(self.seconds)}, bound by {self.bound}", "modelled"),
            ("MFU", f"{units.percent(self.mfu)}, or {rate}", "modelled"),
        ]
        return Table(f"{self.subject} on {self.machine.name}", rows, self.notes())

    def explain(self) -> Table:
        """The model's arithmetic, step by step. It prints, and shows in a notebook, as a table."""
        rows: list[tuple[str, ...]] = []
        for number, launch in enumerate(self.launches, 1):
            rows += [(f"launch {number}", "", "")] if len(self.launches) > 1 else []
            rows += steps(launch)
        time, peak = units.duration(self.seconds), units.decimal(self.peak, "FLOP/s")
        if len(self.launches) > 1:
            rows.append(("in all", "the sum of the launches' times", time))
        useful = f"{self.useful_flops:,} useful FLOPs"
        rows.append(("MFU", f"{useful} ÷ {time} ÷ {peak}", units.percent(self.mfu)))
        rows.append(("bound", "the largest of those terms", self.bound))
        return Table(f"{self.subject} on {self.machine.name}, modelled", rows, self.notes())

    @property
    def caveat(self) -> str:
        return f"Times for {self.machine.name} are modelled ({self.accuracy})."

    def notes(self) -> list[str]:
        assumed = [f"Assumed in {what}." for what in self.assumptions]
        return [*self.misfit_notes, *assumed, *self.penalties.values(), self.caveat]
