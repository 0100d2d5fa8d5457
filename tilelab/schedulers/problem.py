"""A matrix product as sizes and dtypes, and the tiles and K steps that it is cut into."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tilelab import dtypes, units
from tilelab.dtypes import DType
from tilelab.errors import TileError, describe, unknown
from tilelab.language.arguments import integer, sequence, sizes

LAYOUTS = ("row", "column")


def matmul_tile(tile: Any) -> tuple[int, int, int]:
    """A checked (m, n, k) tile."""
    sides = sizes(tile, "the tile")
    if len(sides) != 3:
        raise TileError(f"a matmul's tile has three sides, (m, n, k), got {sides}")
    return sides


def matmul_dtypes(dtype: DType, acc_dtype: Any, out_dtype: Any) -> tuple[DType, DType]:
    """The checked dtypes of the sums and of the result. None stands for the usual one."""
    acc = dtypes.accumulator(dtype) if acc_dtype is None else dtypes.resolve(acc_dtype)
    usual = dtype if dtype.name in dtypes.FLOATS else acc
    out = usual if out_dtype is None else dtypes.resolve(out_dtype)
    for source, name, target in ((dtype, "acc_dtype", acc), (acc, "out_dtype", out)):
        if target == dtypes.BOOL or (dtypes.is_float(source) and not dtypes.is_float(target)):
            raise TileError(
                f"a product of {source} would lose its values in {name} {target}; "
                f"the choices include {', '.join(dtypes.FLOATS)}"
            )
    return acc, out


def factor(value: Any, name: str) -> float:
    """A checked alpha or beta."""
    if not isinstance(value, numbers.Real):
        raise TileError(f"{name} must be a number, got {describe(value)}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def layout(name: Any) -> str:
    if not isinstance(name, str) or name not in LAYOUTS:
        raise unknown("layout", name, LAYOUTS)
    return name


class Cut(NamedTuple):
    """How many output tiles there are along each axis, and how many K steps each takes."""

    batch: int
    rows: int
    columns: int
    steps: int

    @property
    def tiles(self) -> int:
        return self.batch * self.rows * self.columns


@dataclass(frozen=True)
class Gemm:
    """C[m, n] = A[m, k] @ B[k, n], `batch` times over, with operands of `dtype`.

    The other fields are as in `tl.matmul`. A `beta` other than 0 reads an old C, and `layouts`
    says whether A, B and C are each "row"- or "column"-major.

    >>> Gemm(1024, 1024, 512).flops
    1073741824
    """

    m: int
    n: int
    k: int
    dtype: Any = "float16"
    batch: int = 1
    acc_dtype: Any = None
    out_dtype: Any = None
    beta: float = 0
    layouts: tuple[str, ...] = ("row", "row", "row")

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {}
        for name in ("m", "n", "k", "batch"):
            checked[name] = integer(getattr(self, name), f"a Gemm's {name}")
            if checked[name] < 0:
                raise TileError(f"a Gemm's {name} must be 0 or more, got {checked[name]}")
        checked["dtype"] = dtypes.resolve(self.dtype).name
        for name in ("acc_dtype", "out_dtype"):  # None stays, so that it follows a new `dtype`
            if getattr(self, name) is not None:
                checked[name] = dtypes.resolve(getattr(self, name)).name
        checked["beta"] = factor(self.beta, "beta")
        checked["layouts"] = tuple(map(layout, sequence(self.layouts)))
        if len(checked["layouts"]) != 3:
            raise TileError(f"a Gemm has three layouts, for A, B and C, got {self.layouts!r}")
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        matmul_dtypes(dtypes.resolve(self.dtype), self.acc_dtype, self.out_dtype)

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    @cached_property
    def itemsizes(self) -> tuple[int, int, int]:
        """The bytes in an element of an operand, of a sum and of the result."""
        dtype = dtypes.resolve(self.dtype)
        acc, out = matmul_dtypes(dtype, self.acc_dtype, self.out_dtype)
        return dtype.itemsize, acc.itemsize, out.itemsize

    def cut(self, tile: tuple[int, int, int]) -> Cut:
        """The counts of (m, n, k) tiles.

        >>> Gemm(100, 64, 40).cut((32, 32, 8))
        Cut(batch=1, rows=4, columns=2, steps=5)
        """
        tm, tn, tk = matmul_tile(tile)
        return Cut(self.batch, -(-self.m // tm), -(-self.n // tn), -(-self.k // tk))

    def __str__(self) -> str:
        batch = f"{self.batch} of " if self.batch != 1 else ""
        return f"{batch}{units.dims((self.m, self.n, self.k))} {self.dtype} matmul"
