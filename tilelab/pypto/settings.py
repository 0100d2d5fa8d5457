"""The tile shapes that are in force. As in PyPTO, a setter stores any values, and an operation
checks them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from tilelab.pypto.refusals import Refused, integers
from tilelab.trace.ops import Shape


class Cube(NamedTuple):
    m: Shape = (0, 0)  # in L0, and in L1
    k: Shape = (0, 0, 0)  # in L0, in L1 for A, and in L1 for B
    n: Shape = (0, 0)
    split_k: bool = False


@dataclass
class Settings:
    cube: Cube
    vector: Shape


current = Settings(Cube(), ())


def set_cube_tile_shapes(m: Any, k: Any, n: Any, enable_split_k: bool = False) -> None:
    """For later matmuls: `[mL0, mL1], [kL0, kL1], [nL0, nL1]`. k may be `[kL0, kAL1, kBL1]`."""
    m, k, n = integers(m, "m"), integers(k, "k"), integers(n, "n")
    if len(m) != 2 or len(n) != 2 or len(k) not in (2, 3):
        raise Refused(
            "expected [mL0, mL1], [kL0, kL1] or [kL0, kAL1, kBL1], and [nL0, nL1]; "
            f"got {list(m)}, {list(k)} and {list(n)}"
        )
    current.cube = Cube(m, (*k, k[1])[:3], n, bool(enable_split_k))


def get_cube_tile_shapes() -> tuple[list[int], list[int], list[int], bool]:
    """`(m, k, n, enable_split_k)`, with three values in k. All are 0 until they are set."""
    m, k, n, split_k = current.cube
    return list(m), list(k), list(n), split_k


def set_vec_tile_shapes(*dims: int) -> None:
    """For later vector operations: one side for each axis."""
    current.vector = integers(dims, "the sides", "whole numbers, each its own argument")


def get_vec_tile_shapes() -> list[int]:
    return list(current.vector)
