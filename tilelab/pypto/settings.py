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
    """For later matmuls: `[mL0, mL1], [kL0, kL1], [nL0, nL1]`. k may be `[kL0, kAL1, kBL1]`.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> a = np.ones((32, 32), "float16")
    >>> pypto.set_cube_tile_shapes([16, 16], [16, 24], [16, 16])  # stored, and not yet checked
    >>> pypto.matmul(a, a, pypto.DT_FP32)
    Traceback (most recent call last):
    tilelab.pypto.refusals.Refused: rule l1_multiple_of_l0: kL1 must be a multiple of kL0, ...
    >>> pypto.set_cube_tile_shapes([16, 16], [16, 32], [16, 16])
    >>> pypto.matmul(a, a, pypto.DT_FP32).shape
    [32, 32]
    """
    m, k, n = integers(m, "m"), integers(k, "k"), integers(n, "n")
    if len(m) != 2 or len(n) != 2 or len(k) not in (2, 3):
        raise Refused(
            "expected [mL0, mL1], [kL0, kL1] or [kL0, kAL1, kBL1], and [nL0, nL1]; "
            f"got {list(m)}, {list(k)} and {list(n)}"
        )
    current.cube = Cube(m, (*k, k[1])[:3], n, bool(enable_split_k))


def get_cube_tile_shapes() -> tuple[list[int], list[int], list[int], bool]:
    """`(m, k, n, enable_split_k)`, with three values in k. All are 0 until they are set.

    >>> from tilelab import pypto
    >>> pypto.set_cube_tile_shapes([32, 32], [16, 64], [32, 128])
    >>> pypto.get_cube_tile_shapes()
    ([32, 32], [16, 64, 64], [32, 128], False)
    """
    m, k, n, split_k = current.cube
    return list(m), list(k), list(n), split_k


def set_vec_tile_shapes(*dims: int) -> None:
    """For later vector operations: one side for each axis.

    >>> import numpy as np
    >>> import tilelab as tl
    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(2, 8)
    >>> with tl.record("fast") as trace:
    ...     y = pypto.exp(np.ones((6, 16), "float32"))
    >>> trace.programs  # 3 tiles down, and 2 across
    6
    """
    current.vector = integers(dims, "the sides", "whole numbers, each its own argument")


def get_vec_tile_shapes() -> list[int]:
    """The sides that were set last, or none.

    >>> from tilelab import pypto
    >>> pypto.set_vec_tile_shapes(4, 32)
    >>> pypto.get_vec_tile_shapes()
    [4, 32]
    """
    return list(current.vector)
