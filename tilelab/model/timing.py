"""The time of one launch: the slowest of the things that overlap, plus the cost of starting."""

from dataclasses import dataclass

from tilelab import units
from tilelab.hardware import Machine
from tilelab.model.work import Work, seconds_at_peak


@dataclass(frozen=True)
class Timing:
    work: Work
    machine: Machine

    @property
    def waves(self) -> int:
        """Each core runs one program at a time, so programs run in waves of one per core."""
        return -(-self.work.programs // self.machine.cores)

    @property
    def busy(self) -> float:
        """The share of all the waves' places that hold a program."""
        return self.work.programs / (self.waves * self.machine.cores) if self.waves else 1.0

    @property
    def terms(self) -> dict[str, float]:
        """Seconds. An idle core adds no arithmetic and uses none of its share of L2's bandwidth."""
        work, machine = self.work, self.machine
        return {
            "compute": max(seconds_at_peak(work.flops, machine) / self.busy, work.longest),
            "L2": work.l2_bytes / (machine.l2_bandwidth * self.busy),
            "DRAM": work.dram_bytes / machine.dram_bandwidth,
            "launch": machine.launch_seconds,
        } | ({"pipes": self.waves * work.pipes} if work.pipes else {})

    @property
    def seconds(self) -> float:
        terms = self.terms
        return terms.pop("launch") + max(terms.values())

    def steps(self) -> list[tuple[str, ...]]:
        """The arithmetic behind `seconds`, as rows of (name, working, result)."""
        work, machine, busy = self.work, self.machine, units.percent(self.busy)
        time = {name: units.duration(seconds) for name, seconds in self.terms.items()}
        at_peak = " + ".join(
            f"{count:,} FLOPs ÷ {units.decimal(machine.peak(unit), 'FLOP/s')}"
            for unit, count in work.flops.items()
        )
        compute = f"({at_peak or 0}) ÷ {busy} busy"
        if work.longest > 1.000001 * seconds_at_peak(work.flops, machine) / self.busy:
            compute = f"the longest program on one core, which exceeds {compute}"
        l2, dram = (units.decimal(x, "B/s") for x in (machine.l2_bandwidth, machine.dram_bandwidth))
        slowest = f"max({', '.join(text for name, text in time.items() if name != 'launch')})"
        each = f"{self.waves:,} × {units.duration(work.pipes)} for the slowest program"
        return [
            (
                "waves",
                f"ceil({work.programs:,} programs ÷ {machine.cores} cores)",
                f"{self.waves:,}",
            ),
            ("busy", f"{work.programs:,} ÷ ({self.waves:,} × {machine.cores})", busy),
            ("compute", compute, time["compute"]),
            ("L2", f"({work.l2_bytes:,} B ÷ {l2}) ÷ {busy} busy", time["L2"]),
            ("DRAM", f"{work.dram_bytes:,} B ÷ {dram}", time["DRAM"]),
            *([("pipes", each, time["pipes"])] if work.pipes else []),
            ("time", f"{slowest} + {time['launch']} to launch", units.duration(self.seconds)),
        ]
