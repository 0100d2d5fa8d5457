"""Where a program's placed tiles lie: their addresses, and whether they clash or overflow.

Both depend on how long each tile lives, so they are worked out when the program has ended.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tilelab import units
from tilelab.errors import PlacementError
from tilelab.hardware import Machine
from tilelab.trace.dataflow import Dataflow
from tilelab.trace.ops import Family, Op


class Slot(NamedTuple):
    """The bytes `start` to `stop` of a space, which a tile holds from op `first` to op `last`."""

    space: str
    start: int
    stop: int
    first: int
    last: int

    def meets(self, other: "Slot") -> bool:
        return self.start < other.stop and other.start < self.stop


def _named(op: Op) -> str:
    assert op.place is not None
    return f"the {units.dims(op.place.shape)} {op.dtype} tile from {op.line}"


class Layout:
    """`slots` has each placed tile, by its op. `fault` is the first rule that is broken, if any."""

    def __init__(self, flow: Dataflow, machine: Machine) -> None:
        self.ops, self.machine = flow.ops, machine
        self.slots: dict[int, Slot] = {}
        self.fault: PlacementError | None = None
        tiles = {at: op.place for at, op in enumerate(self.ops) if op.place and flow.home[at] == at}
        # Automatic tiles keep clear of every address that the kernel ever chooses for itself.
        chosen: dict[str, set[tuple[int, int]]] = defaultdict(set)
        for at, place in tiles.items():
            if place.address is not None:
                chosen[place.space].add((place.address, place.address + self.ops[at].nbytes))
        live: dict[str, list[Slot]] = defaultdict(list)
        for at, place in tiles.items():
            given_up = flow.reused(at)
            others = [x for x in live[place.space] if x.last >= at and x.first not in given_up]
            start, op = place.address, self.ops[at]
            if op.family is Family.PRODUCT and len(op.operands) == 3:
                start = self.slots[flow.home[op.operands[2]]].start
            if start is None:
                taken = [*chosen[place.space], *((x.start, x.stop) for x in others)]
                start = self._first_gap(op, place.space, taken)
            slot = Slot(place.space, start, start + op.nbytes, at, flow.last_use[at])
            for other in filter(slot.meets, others if op.family is not Family.RESERVE else ()):
                self.fault = self.fault or self._overlap(slot, other)
            live[place.space] = [*others, slot]
            self.slots[at] = slot

    def _first_gap(self, op: Op, name: str, taken: Iterable[tuple[int, int]]) -> int:
        space, start, used, reached = self.machine.space(name), 0, 0, 0
        for low, high in sorted(taken):
            if start + op.nbytes > low:
                start = max(start, -(-high // space.align) * space.align)
            used, reached = used + max(0, high - max(low, reached)), max(reached, high)
        if start + op.nbytes > space.capacity and not self.fault:
            excess = used + op.nbytes - space.capacity
            why = f"That is {excess:,} too many" if excess > 0 else "No gap is large enough"
            self.fault = PlacementError(
                "overflow",
                f"{space.title} overflows. It holds {space.capacity:,} bytes, {used:,} are in use, "
                f"and another {op.nbytes:,} are needed. {why} for {_named(op)}",
                op.line,
            )
        return start

    def _overlap(self, new: Slot, old: Slot) -> PlacementError:
        low, high = max(new.start, old.start), min(new.stop, old.stop)
        return PlacementError(
            "overlap",
            f"Two live tiles overlap in {self.machine.space(new.space).title}, on the "
            f"{high - low:,} bytes from address {low:,}.\n"
            f"[{old.start:,}, {old.stop:,}) holds {_named(self.ops[old.first])}\n"
            f"[{new.start:,}, {new.stop:,}) is written by {_named(self.ops[new.first])}\n"
            f"The first is still needed at {self.ops[old.last].line}",
            self.ops[new.first].line,
        )
