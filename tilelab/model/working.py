"""A launch's time in words: the arithmetic behind it, and what it is charged extra for."""

from collections.abc import Iterator

from tilelab import units
from tilelab.hardware import Machine
from tilelab.model.timing import IN_TURN, OVERLAPPING, PERFECT, PLAIN, Timing, demands, l2_in_use
from tilelab.model.work import Dot, Work, in_waves, seconds_at_peak

NOTABLE = 1.1  # a cost gets a sentence from 10% on
DECIDING = 0.8  # and a term that overlaps with others does when it is this near to the largest

Row = tuple[str, str, str]
"""A name, the working, and the result."""


def steps(timing: Timing) -> list[Row]:
    time = {name: units.duration(seconds) for name, seconds in timing.terms.items()}
    slowest = f"max({', '.join(text for name, text in time.items() if name not in IN_TURN)})"
    if timing.fit:
        slowest = f"∛({' + '.join(f'({time[x]})³' for x in OVERLAPPING if x in time)})"
        slowest = f"max({slowest}, {time['pipes']})" if "pipes" in time else slowest
    total = " + ".join([slowest, *(f"{time[x]} {to}" for x, to in IN_TURN.items() if x in time)])
    rows = [*_sharing(timing.work, timing.machine.cores), *_compute(timing), *_l2(timing)]
    rows += [(name, text, time[name]) for name, text in _others(timing).items() if name in time]
    return [*rows, ("time", total, units.duration(timing.seconds))]


def _rate(value: float, unit: str, share: float) -> str:
    stated = units.decimal(value, unit)
    return stated if share == 1 else f"({units.number(share)} × {stated})"


def _bytes(count: float) -> str:
    return f"{round(count):,} B"


def _sharing(work: Work, cores: int) -> list[Row]:
    waves = f"ceil({work.programs:,} programs ÷ {cores} cores)"
    busy = f"{work.programs:,} ÷ ({work.waves:,} × {cores})"
    if (work.waves, work.busy) != in_waves(work.programs, cores, cores):
        waves = f"the busiest core's share of {work.programs:,} programs"
        busy = "the K steps of the average core ÷ those of the busiest"
    return [("waves", waves, f"{work.waves:,}"), ("busy", busy, units.percent(work.busy))]


def _padded(work: Work, machine: Machine) -> Iterator[tuple[Dot, tuple[int, int, int]]]:
    """The `dot`s that are no whole number of instructions, and what they run as."""
    for dot in work.dots:
        if (sides := (machine.costs or PLAIN).padded(*dot)) != dot.sides:
            yield dot, sides


def _compute(timing: Timing) -> Iterator[Row]:
    work, machine, fit = timing.work, timing.machine, timing.fit or PERFECT
    if work.issued != work.flops:
        each = (f"{units.dims(x.sides)} runs as {units.dims(y)}" for x, y in _padded(work, machine))
        yield "instructions", f"a dot of {', '.join(each)}", f"{sum(work.issued.values()):,} FLOPs"
    asked, parts, vector_share = demands(work, machine), [], (machine.costs or PLAIN).vector_share
    for unit, count in work.issued.items():
        rate = _rate(machine.peak(unit), "FLOP/s", fit.compute if unit else vector_share)
        parts.append(f"{count:,} FLOPs ÷ {rate}")
        if unit and fit.throttle:
            slowed = (timing.terms["compute"] - asked.vector) * fit.compute / asked.matrix
            parts[-1] += f" × {slowed:.3g} for throttling"
    text = f"({' + '.join(parts) or 0}) ÷ {units.percent(work.busy)} busy"
    if work.longest > 1.000001 * seconds_at_peak(work.issued, machine) / work.busy:
        text = f"the longest program on one core, which exceeds {text}"
    yield "compute", text, units.duration(timing.terms["compute"])


def _l2_rate(timing: Timing) -> tuple[str, str]:
    """L2's bandwidth, and the share of it that the busy cores can take."""
    fit, busy = timing.fit or PERFECT, timing.work.loading(timing.machine.cores)
    in_use = f"{units.percent(l2_in_use(busy, fit))} {'busy' if fit.one_core == 1 else 'in use'}"
    return _rate(timing.machine.l2_bandwidth, "B/s", fit.l2), in_use


def _l2(timing: Timing) -> Iterator[Row]:
    """Each row starts from the bytes of the one before."""
    work, machine, fit = timing.work, timing.machine, timing.fit or PERFECT
    costs, asked = machine.costs or PLAIN, demands(work, machine)
    nbytes: float = work.sector_bytes - work.partial_bytes
    if work.sector_bytes != work.l2_bytes:
        loaded = _bytes(work.l2_bytes - work.partial_bytes)
        yield "sectors", f"{loaded} in whole sectors of {costs.sector_bytes} B", _bytes(nbytes)
    if fit.part_lines and (rest := work.line_bytes - work.sector_bytes):
        text = f"{_bytes(nbytes)} + {units.number(fit.part_lines)} × {_bytes(rest)} unused"
        nbytes += fit.part_lines * rest
        yield "part lines", f"{text} in lines of {costs.line_bytes} B", _bytes(nbytes)
    if fit.shared_loads and asked.repeated:
        share = f"{units.number(fit.shared_loads)} × {units.percent(asked.repeated)} repeated"
        text = f"{_bytes(nbytes)} × (1 − {share}), as cores share some loads"
        nbytes *= 1 - fit.shared_loads * asked.repeated
        yield "shared loads", text, _bytes(nbytes)
    if (busy := asked.busy) < work.busy:
        share = f"{units.percent(work.heaviest)} of the bytes in one program"
        yield "busy loading", f"1 ÷ ({machine.cores} cores × {share})", units.percent(busy)
    if fit.one_core != 1 and l2_in_use(busy, fit) < 1:
        text = f"{units.percent(busy)} busy, each at {units.number(fit.one_core)} × its share"
        yield "L2 in use", text, units.percent(l2_in_use(busy, fit))
    rate, in_use = _l2_rate(timing)
    text = f"({_bytes(nbytes)} ÷ {rate}) ÷ {in_use}"
    if fit.step_bytes:
        text += f" × (1 + {fit.step_bytes:.3g} B ÷ {asked.step_bytes} B in a step's row)"
    yield "L2", text, units.duration(timing.terms["L2"])


def _others(timing: Timing) -> dict[str, str]:
    work, machine, fit = timing.work, timing.machine, timing.fit or PERFECT
    costs, (l2, in_use) = machine.costs or PLAIN, _l2_rate(timing)
    stores = f"{units.number(demands(work, machine).turnovers)} stores of 128×128 on a core"
    restart = f" + {units.duration(timing.terms['launch'])} to start" if machine.costs else ""
    return {
        "DRAM": f"{_bytes(work.dram_bytes)} ÷ {_rate(machine.dram_bandwidth, 'B/s', fit.dram)}",
        "programs": f"{work.waves:,} on a core × {units.duration(costs.program_seconds)} to start",
        "atomics": f"{work.queue:,} turns on one line × {units.duration(costs.atomic_seconds)}",
        "pipes": f"{work.waves:,} × {units.duration(work.pipes)} for the slowest program",
        "spills": f"({_bytes(work.spill_bytes)} to L2 and back ÷ {l2}) ÷ {in_use}",
        "turnover": f"{stores} × {units.duration(1e-6 * fit.turnover_us)}",
        "fix-up": f"({_bytes(work.partial_bytes)} of partial sums ÷ {l2}) ÷ "
        f"{units.percent(work.fix_up_busy)} busy{restart}",
    }


def penalties(timing: Timing) -> Iterator[tuple[str, str]]:
    """A name and a sentence for each thing that makes this launch slower than it has to be."""
    work, machine = timing.work, timing.machine
    costs, overlapping = machine.costs or PLAIN, [timing.terms.get(x, 0) for x in OVERLAPPING]
    if seconds_at_peak(work.issued, machine) > 1.001 * seconds_at_peak(work.flops, machine):
        for (dtype, sides), padded in _padded(work, machine):
            step = costs.instructions[dtype]
            text = f"the matrix unit works in steps of {units.dims(step)}, so a dot of "
            text += f"{units.dims(sides)} takes as long as one of {units.dims(padded)}."
            if sides[2] < step[2]:
                yield "short tile k", f"Tile k is short: {text}"
            if sides[:2] != padded[:2] or step[2] < sides[2] < padded[2]:
                yield "instruction", f"A side is no multiple of the instruction's: {text}"
    for space, used in zip(machine.spaces, work.on_chip, strict=True):
        if work.spill_bytes and used > (room := machine.room(space)):
            name, verb = ("spills", "spill") if room < space.capacity else ("overflow", "overflow")
            text = f"{units.size(used)} are in use, and tiles may have {units.size(room)}"
            yield name, f"The tiles {verb} out of {space.name}, to L2 and back: {text}."
    waste = max(
        work.sector_bytes / (work.l2_bytes or 1),
        work.dram_bytes / (work.dram_bytes - work.dram_waste or 1),
    )
    if waste > NOTABLE:
        text = f"Memory moves in sectors of {costs.sector_bytes} B, and only "
        text += f"{units.percent(1 / waste)} of what moves is used"
        yield "sectors", f"{text}: a tile's rows are short, strided or unaligned."
    elif timing.fit and timing.fit.part_lines and work.line_bytes > 1.9 * work.sector_bytes:
        share = units.percent(work.sector_bytes / work.line_bytes)
        what = "Tile k or another side is short" if work.dots else "The tiles' rows are short"
        yield "short rows", f"{what}: {share} of each {costs.line_bytes} B cache line is used."
    if timing.terms.get("atomics", 0) > DECIDING * max(overlapping):
        yield "atomics", f"Atomic adds queue: they take {work.queue:,} turns on one cache line."
    if timing.terms.get("programs", 0) > DECIDING * max(overlapping) and work.waves > 1:
        each = units.duration(costs.program_seconds)
        text = f"a core starts {work.waves:,} programs, and each start takes {each}"
        yield "programs", f"The tiles are tiny: {text}."
