"""A matrix product, and closed formulas for what `tl.matmul` would count on it."""

import math
from dataclasses import dataclass
from typing import Any

from tilelab import dtypes, units
from tilelab.errors import TileError
from tilelab.hardware import Machine
from tilelab.language.arguments import integer
from tilelab.model.work import Work, dram_reads, seconds_at_peak


@dataclass(frozen=True)
class Gemm:
    """C[m, n] = A[m, k] @ B[k, n], `batch` times over, with operands of `dtype`.

    >>> Gemm(1024, 1024, 512).flops
    1073741824
    """

    m: int
    n: int
    k: int
    dtype: Any = "float16"
    batch: int = 1

    def __post_init__(self) -> None:
        for name in ("m", "n", "k", "batch"):
            value = integer(getattr(self, name), f"a Gemm's {name}")
            if value < 0:
                raise TileError(f"a Gemm's {name} must be 0 or more, got {value}")
            object.__setattr__(self, name, value)
        object.__setattr__(self, "dtype", dtypes.resolve(self.dtype).name)

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    def __str__(self) -> str:
        batch = f"{self.batch} of " if self.batch != 1 else ""
        return f"{batch}{units.dims((self.m, self.n, self.k))} {self.dtype} matmul"


def _offset_sum(count: int, step: int, first: int, cores: int) -> int:
    """The sum of the waves of `count` programs, `step` apart: of (first + i*step) // cores."""
    total = 0
    while count:  # Euclid's algorithm: count the lattice points under a line, then swap its axes
        total += (step // cores) * count * (count - 1) // 2 + (first // cores) * count
        step, first = step % cores, first % cores
        count, first, step, cores = *divmod(step * count + first, cores), cores, step
    return total


def _panel_fetches(count: int, step: int, first: int, reach: int, cores: int) -> int:
    """Waves spanned by each of `count` runs of programs from `first + i*step` to `reach` later."""
    last_waves = _offset_sum(count, step, first + reach, cores)
    return last_waves - _offset_sum(count, step, first, cores) + count


def _elements_by_wave(gemm: Gemm, tm: int, tn: int, cores: int) -> tuple[int, int]:
    """The rows of A and the columns of B that each wave needs, summed over the waves."""
    gm, gn = -(-gemm.m // tm), -(-gemm.n // tn)
    spare_rows, spare_columns = gm * tm - gemm.m, gn * tn - gemm.n
    # A panel of A is read by gn programs in a row.
    rows = tm * _panel_fetches(gemm.batch * gm, gn, 0, gn - 1, cores)
    rows -= spare_rows * _panel_fetches(gemm.batch, gm * gn, (gm - 1) * gn, gn - 1, cores)
    # A panel of B is read by gm programs, gn apart.
    if gn >= cores:
        return rows, gemm.batch * gm * gemm.n
    columns = sum(
        (tn - spare_columns * (j == gn - 1))
        * _panel_fetches(gemm.batch, gm * gn, j, (gm - 1) * gn, cores)
        for j in range(gn)
    )
    return rows, columns


def gemm_work(gemm: Gemm, tile: tuple[int, int, int], machine: Machine) -> Work:
    """The same `Work` as the trace of `tl.matmul` gives, without running anything."""
    m, n, k, batch = gemm.m, gemm.n, gemm.k, gemm.batch
    tm, tn, tk = tile
    gm, gn, steps = -(-m // tm), -(-n // tn), -(-k // tk)
    programs = batch * gm * gn
    if not programs:
        return Work(0, {}, 0, 0.0, 0, 0, 0, 0, (0,) * len(machine.spaces))
    dtype = dtypes.resolve(gemm.dtype)
    size, accumulator = dtype.itemsize, tm * tn * dtypes.accumulator(dtype).itemsize
    tiles = {"left": tm * tk * size, "right": tk * tn * size, "accumulator": accumulator}
    tiles = tiles if k else {"vector": accumulator}
    a, b, c = batch * m * k * size, batch * k * n * size, batch * m * n
    c *= dtypes.product(dtype).itemsize
    each: dict[str | None, int] = {gemm.dtype: 2 * math.prod(tile) * steps} if k else {}

    def by_wave(operand: int) -> int:
        return _elements_by_wave(gemm, tm, tn, machine.cores)[operand] * k * size

    reads = [(a, lambda: by_wave(0)), (b, lambda: by_wave(1))]
    return Work(
        programs=programs,
        flops={unit: count * programs for unit, count in each.items()},
        useful_flops=gemm.flops,
        longest=machine.cores * seconds_at_peak(each, machine),
        l2_bytes=a * gn + b * gm + c,
        dram_bytes=dram_reads(reads, machine.l2_capacity) + c,
        min_bytes=a + b + c,
        footprint=sum(tiles.values()),
        on_chip=tuple(sum(tiles.get(role, 0) for role in s.holds) for s in machine.spaces),
    )
