"""`tl.compile_report`: what Triton's compiler makes of an export, beside tilelab's own figures."""

from dataclasses import dataclass, field
from typing import Any

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.export.jobs import Job, job_for, need_triton, run_jobs
from tilelab.export.script import launched, quick_arrays
from tilelab.export.translating import Translation, translate
from tilelab.export.values import tl
from tilelab.hardware import Machine, load_machine
from tilelab.model.kernel_shape import REGISTER, USUAL_WARP
from tilelab.tables import ShownAsTable, Table

CAPABILITIES = {"t4": 75, "rtx2080ti": 75, "a100": 80, "rtx4090": 89, "h100": 90, "b200": 100}
"""NVIDIA's compute capability for each machine that Triton compiles for."""


@dataclass(frozen=True, repr=False)
class CompileReport(ShownAsTable):
    """The figures are **compiled**: they come from Triton and NVIDIA's assembler, with no GPU."""

    kernel: str
    machine: Machine
    stages: int
    warps: int
    shared_bytes: int  # for one program
    registers: int  # for each thread
    spill_bytes: int  # of each thread's stack, for the values that the registers cannot hold
    instruction: str  # of the matrix units, or ""
    version: str  # Triton's
    ptx: str = field(compare=False)
    estimate: Any = field(compare=False)  # tilelab's, for one program; or else why there is none

    @property
    def uses_matrix_units(self) -> bool:
        return bool(self.instruction)

    @property
    def fits(self) -> bool:
        """Whether the chip has that much shared memory. If not, the launch would fail."""
        return self.shared_bytes <= self.machine.space("shared").capacity

    def _own_figures(self) -> list[str]:
        if isinstance(self.estimate, str):
            return ["not counted"] * 4
        shared, registers = (self.estimate.on_chip[x] for x in ("shared memory", "registers"))
        each = -(-registers // (REGISTER * USUAL_WARP * self.warps))
        spills = "spills" in self.estimate.penalties or "registers" in self.estimate.overflows
        dtype = self.estimate.dtype
        return [
            f"{units.size(shared)} for one step's operands (counted)",
            f"{each:,} for the tiles alone (counted)",
            f"{'some' if spills else 'none'}, with the best number of warps (modelled)",
            f"has a dot of {dtype} (counted)" if dtype else "has no dot (counted)",
        ]

    def table(self) -> Table:
        compiled = {
            "shared memory": units.size(self.shared_bytes),
            "registers, each thread": str(self.registers),
            "spills, each thread": units.size(self.spill_bytes) if self.spill_bytes else "none",
            "matrix units": self.instruction.split(".")[0] or "not used",
        }
        rows = zip(compiled, compiled.values(), self._own_figures(), strict=True)
        notes = []
        if not self.fits:
            overflow = self.machine.space("shared").overflow(self.shared_bytes)
            notes.append(f"It cannot run: {overflow}. Use fewer stages or a smaller tile.")
        if self.spill_bytes:
            notes.append(
                "Spilled values go out to memory and back. Use more warps or a smaller tile."
            )
        if isinstance(self.estimate, str):
            notes.append(f"tilelab could not count one program: {self.estimate}")
        elif self.estimate.dtype and CAPABILITIES[self.machine.name] < 80:
            notes.append("Triton does not use this chip's matrix units, though the model does.")
        options = f"{units.plural(self.stages, 'stage')} and {units.plural(self.warps, 'warp')}"
        title = f"{self.kernel} for {self.machine.name}, with {options} (compiled, not run)"
        return Table(title, [("", f"Triton {self.version} (compiled)", "tilelab"), *rows], notes)


class Request:
    """One compilation that waits for the child process."""

    def __init__(self, translation: Translation, machine: Any, stages: int, warps: int) -> None:
        self.translation, self.machine = translation, load_machine(machine)
        self.stages, self.warps = stages, warps
        if self.machine.name not in CAPABILITIES:
            raise TileError(
                f"tl.compile_report compiles for {', '.join(CAPABILITIES)}, and not for "
                f"{self.machine.name}"
            )
        if type(stages) is not int or stages < 1:
            raise TileError(f"stages must be a whole number of 1 or more, got {describe(stages)}")
        if type(warps) is not int or warps not in (1, 2, 4, 8, 16, 32):
            raise TileError(f"warps must be 1, 2, 4, 8, 16 or 32, got {describe(warps)}")
        self.grid = (1,) * max(translation.module.plan.axes, 1)
        self.job: Job = job_for(translation, self.grid, num_stages=stages, num_warps=warps)
        self.job["capability"] = CAPABILITIES[self.machine.name]
        self.job["views"] = [
            (0, x.dtype.name, x.shape, [abs(stride) // x.itemsize for stride in x.strides], 0)
            for x in (one.example for one in translation.arrays)
        ]

    def _estimate(self) -> Any:
        """What a program holds depends on its tiles, so small arrays will do."""
        try:
            arrays = quick_arrays(self.translation)
            return tl.estimate(launched(self.translation, self.grid, arrays, "count"), self.machine)
        except TileError as error:
            return str(error).splitlines()[0]

    def report(self, result: Any) -> CompileReport:
        name = self.translation.function.__name__
        if isinstance(result, str):
            raise TileError(f"Triton cannot compile {name} for {self.machine.name}: {result}")
        return CompileReport(
            name, self.machine, self.stages, self.warps, **result, estimate=self._estimate()
        )


def compile_report(
    kernel: Any,
    /,
    *args: Any,
    machine: Any = "h100",
    stages: int = 3,
    warps: int = 4,
    **kwargs: Any,
) -> CompileReport:
    """Compile a kernel's export for a chip, with no GPU. This needs the `triton` extra.

    The result has `shared_bytes`, `registers`, `spill_bytes` and `uses_matrix_units`. `stages` and
    `warps` are Triton's `num_stages` and `num_warps`.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def square(a, c):
    ...     tile = tl.load(a, (0, 0), (64, 64))
    ...     tl.store(c, (0, 0), tl.dot(tile, tile))
    >>> a = tl.placeholder((64, 64), "float16")
    >>> report = tl.compile_report(square, a, a, machine="a100")
    >>> report.uses_matrix_units, report.spill_bytes
    (True, 0)
    """
    need_triton("tl.compile_report")
    request = Request(translate(kernel, args, kwargs), machine, stages, warps)
    return request.report(*run_jobs([request.job], interpret=False))
