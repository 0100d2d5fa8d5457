"""The time of one launch: the things that overlap, and then those that do not."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tilelab import dtypes
from tilelab.hardware import Costs, Fit, Machine
from tilelab.model.work import Work, seconds_at_peak

OVERLAP = 3  # a real chip's overlap is imperfect: the cube root of a sum of cubes, and not the max
WARM_SECONDS = 1e-3  # a kernel this long feels half of the throttle
TURNOVER_TILE = 128 * 128
ALWAYS = ("compute", "L2", "DRAM", "launch")  # the other terms are left out where they are 0
OVERLAPPING = ("compute", "L2", "DRAM", "programs", "atomics")
IN_TURN = {
    "spills": "of spills",
    "turnover": "of turnover",
    "fix-up": "to fix up",
    "launch": "to launch",
}
PERFECT = Fit(compute=1, l2=1, dram=1, launch_us=0, whole_chip=True)
PLAIN = Costs()


class Demands(NamedTuple):
    """What a launch asks of a chip. Each is a float, or an array when fitting.

    All but the last five are seconds at the machine's stated rates.
    """

    matrix: Any  # of the busiest core
    vector: Any
    sectors: Any  # of L2, with every core busy
    rest_of_lines: Any
    spills: Any
    dram: Any
    fix_up: Any
    programs: Any
    atomics: Any
    busy: Any
    repeated: Any  # the share of L2's traffic that is repeated loads
    turnovers: Any  # tiles of 128×128 that the busiest core stores
    step_bytes: Any  # in one row of a K step's operands
    restarts: Any  # 1 if a fix-up has to wait for the rest, and then to start as a launch does


def demands(work: Work, machine: Machine) -> Demands:
    costs, l2 = machine.costs or PLAIN, machine.l2_bandwidth
    in_all = seconds_at_peak(work.issued, machine)
    vector = seconds_at_peak({None: work.issued.get(None, 0)}, machine)
    stretch = max(1 / work.busy, work.longest / in_all) if in_all else 0.0
    step_bytes = [dtypes.resolve(dot.dtype).itemsize * dot.sides[2] for dot in work.dots]
    return Demands(
        matrix=stretch * (in_all - vector),
        vector=stretch * vector,
        sectors=(work.sector_bytes - work.partial_bytes) / l2,
        rest_of_lines=(work.line_bytes - work.sector_bytes) / l2,
        spills=work.spill_bytes / l2,
        dram=work.dram_bytes / machine.dram_bandwidth,
        fix_up=work.partial_bytes / (l2 * work.fix_up_busy),
        programs=work.waves * costs.program_seconds,
        atomics=work.queue * costs.atomic_seconds,
        busy=work.loading(machine.cores),
        repeated=work.repeated_bytes / (work.l2_bytes or 1),
        turnovers=work.stored / (TURNOVER_TILE * machine.cores * work.busy),
        step_bytes=max(step_bytes, default=math.inf),
        restarts=bool(work.partial_bytes and machine.costs),
    )


def l2_in_use(busy: Any, fit: Fit) -> Any:
    """The share of L2's bandwidth that the busy cores can take."""
    return (busy * fit.one_core + 1 - abs(busy * fit.one_core - 1)) / 2  # the lesser of it and 1


def terms_of(asked: Demands, fit: Fit, launch: float) -> dict[str, Any]:
    """Seconds. This is the only place where fitted constants are used."""
    matrix, l2 = asked.matrix / fit.compute, fit.l2 * l2_in_use(asked.busy, fit)
    requests = asked.sectors + fit.part_lines * asked.rest_of_lines
    requests = requests * (1 + fit.step_bytes / asked.step_bytes)
    return {
        "compute": matrix * (1 + fit.throttle * matrix / (matrix + WARM_SECONDS)) + asked.vector,
        "L2": requests * (1 - fit.shared_loads * asked.repeated) / l2,
        "DRAM": asked.dram / fit.dram,
        "launch": launch,
        "programs": asked.programs,
        "atomics": asked.atomics,
        "spills": asked.spills / l2,
        "turnover": 1e-6 * fit.turnover_us * asked.turnovers,
        "fix-up": asked.fix_up / fit.l2 + asked.restarts * launch,
    }


def overlapped(terms: dict[str, Any]) -> Any:
    return sum(terms.get(name, 0.0) ** OVERLAP for name in OVERLAPPING) ** (1 / OVERLAP)


def in_turn(terms: dict[str, Any]) -> Any:
    return sum(terms.get(name, 0.0) for name in IN_TURN)


@dataclass(frozen=True)
class Timing:
    work: Work
    machine: Machine

    @cached_property
    def fit(self) -> Fit | None:
        """With none, the stated rates are reached and overlap perfectly."""
        return self.machine.fit(self.work.dtype)

    @cached_property
    def terms(self) -> dict[str, float]:
        fit = self.fit or PERFECT
        launch = self.machine.launch_seconds if fit.whole_chip else 1e-6 * fit.launch_us
        terms = terms_of(demands(self.work, self.machine), fit, launch)
        terms["pipes"] = self.work.waves * self.work.pipes
        return {name: time for name, time in terms.items() if time or name in ALWAYS}

    @cached_property
    def seconds(self) -> float:
        terms = self.terms
        slowest = max(time for name, time in terms.items() if name not in IN_TURN)
        return float(max(slowest, overlapped(terms) if self.fit else 0.0) + in_turn(terms))
