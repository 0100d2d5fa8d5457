"""How a GPU kernel lays one tile out over its threads, and whether a chip can run that."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.hardware import Machine, MachineLike, Space, load_machine
from tilelab.language.arguments import at_least_one, sizes, switch
from tilelab.schedulers.problem import Gemm
from tilelab.tables import ShownAsTable, Table

WIDEST_LOAD = 16  # bytes
REGISTER = 4
ADDRESS = 8
WARP_ROWS = 16  # of the tile, for each warp of a group
USUAL_WARP = 32  # threads, for a machine that does not say


@dataclass(frozen=True)
class KernelShape:
    """An (m, n, k) `tile`, shared by `warps` along each axis, in steps of one `instruction`.

    `warps` are counts and not sizes. Shared memory holds `stages` K steps of the operands, or one
    fewer with `stage_in_registers`. A load takes `alignment` elements: by default, 16 bytes.

    >>> KernelShape((128, 128, 32), warps=(2, 2, 1)).warp_tile
    (64, 64, 32)
    """

    tile: Any
    _: KW_ONLY
    warps: Any = (2, 2, 1)
    instruction: Any = (16, 16, 16)
    stages: int = 2
    stage_in_registers: bool = False
    alignment: int | None = None

    def __post_init__(self) -> None:
        for name in ("tile", "warps", "instruction"):
            sides = sizes(getattr(self, name), f"the {name}")
            if len(sides) != 3:
                raise TileError(f"the {name} must be three numbers, for m, n and k, got {sides}")
            object.__setattr__(self, name, sides)
        at_least_one(self.stages, "stages")
        switch(self.stage_in_registers, "stage_in_registers")
        if self.alignment is not None:
            at_least_one(self.alignment, "the alignment")

    @property
    def warp_tile(self) -> tuple[int, ...]:
        return tuple(-(-side // count) for side, count in zip(self.tile, self.warps, strict=True))


class Broken(NamedTuple):
    rule: str
    message: str


@dataclass(frozen=True, repr=False)
class Feasibility(ShownAsTable):
    """What a shape takes of one core. It is true if no rule is `broken`."""

    gemm: Gemm
    shape: KernelShape
    machine: Machine

    def __bool__(self) -> bool:
        return not self.broken

    @property
    def threads(self) -> int:
        warp = self.machine.threads.warp if self.machine.threads else USUAL_WARP
        return int(warp * math.prod(self.shape.warps))

    @property
    def _stage_bytes(self) -> tuple[int, int]:
        (tm, tn, tk), size = self.shape.tile, self.gemm.itemsizes[0]
        return tm * tk * size, tk * tn * size

    @property
    def _copies(self) -> int:
        return max(1, self.shape.stages - self.shape.stage_in_registers)

    @property
    def shared_bytes(self) -> int:
        return self._copies * sum(self._stage_bytes)

    @property
    def _skips_registers(self) -> bool:
        """Whether groups of warps can take their 8-bit or 16-bit operands from shared memory."""
        group = self.machine.threads.warp_group if self.machine.threads else 0
        if not group or self.gemm.itemsizes[0] > 2:
            return False
        return not (math.prod(self.shape.warps) % group or self.shape.tile[0] % (group * WARP_ROWS))

    @property
    def registers(self) -> int:
        """For each thread: its sums, and two instructions' operands. Addresses take some more."""
        shape, (size, acc_size, _) = self.shape, self.gemm.itemsizes
        wm, wn, _ = shape.warp_tile
        operands = 0 if self._skips_registers else 2 * (wm + wn) * shape.instruction[2] * size
        nbytes = (wm * wn * acc_size + operands) * math.prod(shape.warps)
        nbytes += sum(self._stage_bytes) if shape.stage_in_registers else 0
        return int(-(-nbytes // (REGISTER * self.threads)))

    @property
    def likely_registers(self) -> int:
        """With an address for each of a thread's loads in one K step, as Triton keeps them."""
        loaded = (self.shape.alignment or 0) * self.gemm.itemsizes[0] or WIDEST_LOAD
        loads = -(-sum(self._stage_bytes) // (loaded * self.threads))
        return int(self.registers + loads * ADDRESS // REGISTER)

    @property
    def spills(self) -> bool:
        """Whether a compiler is likely to need more registers than a thread can have."""
        if not (limits := self.machine.threads):
            return False
        files = (x.capacity for x in self.machine.spaces if "accumulator" in x.holds)
        shares = (capacity // (REGISTER * self.threads) for capacity in files)
        return self.likely_registers > min([limits.registers, *shares])

    def _used(self, space: Space) -> int:
        left, right = (self._copies * nbytes for nbytes in self._stage_bytes)
        sums = self.shape.tile[0] * self.shape.tile[1] * self.gemm.itemsizes[1]
        if self.machine.threads:
            sums = REGISTER * self.registers * self.threads
        roles = {"left": left, "right": right, "accumulator": sums}
        return sum(roles.get(role, 0) for role in space.holds)

    @property
    def _room(self) -> dict[str, int]:
        """How many blocks each resource has room for."""
        room = {
            space.name: (space.capacity + space.reserved) // (used + space.reserved)
            for space in self.machine.spaces
            if (used := self._used(space))
        }
        if limits := self.machine.threads:
            room |= {"threads": limits.per_core // self.threads, "blocks": limits.blocks}
        return room

    @property
    def blocks_per_core(self) -> int:
        return min(self._room.values())

    @property
    def limited_by(self) -> str:
        return min(self._room, key=self._room.__getitem__)

    @cached_property
    def broken(self) -> list[Broken]:
        return [*self._division(), *self._alignment(), *self._resources()]

    def _division(self) -> Iterator[Broken]:
        shape = self.shape
        for axis, side, warps, step in zip(
            "mnk", shape.tile, shape.warps, shape.instruction, strict=True
        ):
            tile = f"tile {axis} = {side}"
            if side % step:
                yield Broken("instruction", f"{tile} is not a multiple of the instruction's {step}")
            elif side % (warps * step):
                share = f"{units.plural(side // step, 'instruction')}, which {warps} warps"
                yield Broken("warps", f"{tile} is {share} cannot share evenly")
        if shape.stage_in_registers and shape.stages < 2:
            yield Broken("stages", "a stage in registers needs another in shared memory")

    def _alignment(self) -> Iterator[Broken]:
        gemm, (size, _, out_size), asked = self.gemm, self.gemm.itemsizes, self.shape.alignment
        if asked and (asked * size > WIDEST_LOAD or asked.bit_count() > 1):
            choices = [str(2**power) for power in range((WIDEST_LOAD // size).bit_length())]
            text = (
                f"a load takes {', '.join(choices[:-1])} or {choices[-1]} elements of {gemm.dtype}"
            )
            yield Broken("load-width", f"{text}, and not {asked}")
        sides = dict(zip("mnk", self.shape.tile, strict=True))
        arrays = ("A", "mk", size), ("B", "kn", size), ("C", "mn", out_size)
        for (name, axes, itemsize), layout in zip(arrays, gemm.layouts, strict=True):
            axis = axes[1] if layout == "row" else axes[0]
            elements = min(asked or WIDEST_LOAD, WIDEST_LOAD // itemsize)
            for what, extent in ((axis, getattr(gemm, axis)), (f"tile {axis}", sides[axis])):
                if extent % elements:
                    yield Broken(
                        "alignment",
                        f"{name} is {layout}-major, and {what} = {extent:,} is not a multiple of "
                        f"the alignment, {elements}",
                    )

    def _resources(self) -> Iterator[Broken]:
        machine, limits = self.machine, self.machine.threads
        if self.gemm.dtype not in machine.matrix_peaks:
            yield Broken("dtype", f"{machine.name} has no dot of {self.gemm.dtype}")
        for space in machine.spaces:
            if (used := self._used(space)) > space.capacity:
                yield Broken("overflow", space.overflow(used))
        if limits and self.threads > (most := min(limits.per_block, limits.per_core)):
            yield Broken("threads", f"a block has {self.threads:,} threads, and may have {most:,}")
        if limits and self.registers > limits.registers:
            text = f"a thread needs {self.registers:,} registers or more"
            yield Broken("registers", f"{text}, and may have {limits.registers}")

    def table(self) -> Table:
        shape = self.shape
        warps = f"{units.dims(shape.warps)} warps of {units.dims(shape.warp_tile)}"
        rows: list[tuple[str, ...]] = [
            ("threads", f"{self.threads:,}, in {warps}"),
            (
                "shared memory",
                f"{units.size(self.shared_bytes)}, for {self._copies} of the K steps",
            ),
            ("registers", f"{self.registers:,} a thread, or more"),
            ("blocks per core", f"{self.blocks_per_core}, limited by {self.limited_by}"),
        ]
        verdict = f"breaks {units.plural(len(self.broken), 'rule')}" if self.broken else "can run"
        title = f"A {units.dims(shape.tile)} kernel on {self.machine.name} (modelled): it {verdict}"
        notes = [f"Broken ({rule}): {text}." for rule, text in self.broken]
        if self.spills and not notes:
            notes = [
                f"It may spill: with addresses, a thread needs {self.likely_registers} registers."
            ]
        return Table(title, rows, notes)


def can_implement(gemm: Gemm, shape: KernelShape, machine: MachineLike) -> Feasibility:
    """Every rule that a kernel's shape breaks on a problem and a machine, and what it would use.

    >>> result = can_implement(Gemm(512, 512, 100), KernelShape((128, 128, 32)), "a100")
    >>> bool(result), result.shared_bytes, result.broken[0].message
    (False, 32768, 'A is row-major, and k = 100 is not a multiple of the alignment, 8')
    """
    if not isinstance(gemm, Gemm) or not isinstance(shape, KernelShape):
        raise TileError(
            "can_implement needs a tl.Gemm and a tl.KernelShape, "
            f"got {describe(gemm)} and {describe(shape)}"
        )
    return Feasibility(gemm, shape, load_machine(machine))
