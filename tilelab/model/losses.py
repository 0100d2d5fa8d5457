"""Where a launch's time goes: start from an ideal kernel, and add back what is real."""

from dataclasses import replace

from tilelab.model.timing import Timing
from tilelab.model.work import partials_in_dram

PARTS = {
    "ideal": "useful FLOPs on every core, each byte moved once, and the launch",
    "reuse": "loading the same bytes again",
    "padding": "arithmetic on the overhang of edge tiles, and on the rest of an instruction",
    "waves": "cores that stand idle",
    "reduction": "writing, reading and adding partial sums",
    "layout": "sectors and cache lines that are only partly used",
    "spills": "tiles that go out to L2 and back",
    "queues": "atomic adds that take turns, and programs that wait to start",
}
USUAL = ("ideal", "reuse", "padding", "waves", "reduction")  # the others show only if they arise
NEGLIGIBLE = 1e-3  # a smaller share of the time is not worth a part of its own


def losses(timing: Timing) -> dict[str, float]:
    """Seconds that add up to the launch's. The terms overlap, so the order of the parts matters."""
    real, machine = timing.work, timing.machine
    unqueued = machine.costs and replace(machine.costs, program_seconds=0, atomic_seconds=0)
    kept = replace(real, spill_bytes=0)
    packed = replace(
        kept,
        sector_bytes=min(real.sector_bytes, real.l2_bytes),
        line_bytes=min(real.sector_bytes, real.l2_bytes),
        dram_bytes=real.dram_bytes - real.dram_waste,
    )
    whole_tiles = replace(
        packed,
        sector_bytes=packed.sector_bytes - 2 * real.partial_bytes,
        line_bytes=packed.sector_bytes - 2 * real.partial_bytes,
        l2_bytes=real.l2_bytes - 2 * real.partial_bytes,
        dram_bytes=packed.dram_bytes - partials_in_dram(real.partial_bytes, machine),
        stored=real.stored - real.stored_again,
        partial_bytes=0,
    )
    even = replace(whole_tiles, busy=1.0, longest=0.0, heaviest=0.0, pipes=real.pipes * real.busy)
    useful = real.useful_flops / (sum(real.flops.values()) or 1)
    flops = {unit: round(count * useful) for unit, count in real.flops.items()}
    unpadded = replace(even, issued=flops, stored=real.stored_useful)
    least = dict.fromkeys(("l2_bytes", "sector_bytes", "line_bytes", "dram_bytes"), real.min_bytes)
    ideal = replace(unpadded, **least, repeated_bytes=0, dots=(), pipes=0.0)  # type: ignore[arg-type]
    stages = ideal, unpadded, even, whole_tiles, packed, kept, real
    calm = replace(machine, costs=unqueued)
    times = [*(Timing(work, calm).seconds for work in stages), timing.seconds]
    parts = {x: now - before for x, now, before in zip(PARTS, times, [0, *times], strict=False)}
    for part, nearest in (("layout", "reuse"), ("queues", "waves")):
        if parts[part] < NEGLIGIBLE * timing.seconds:
            parts[nearest], parts[part] = parts[nearest] + parts[part], 0.0
    return parts
