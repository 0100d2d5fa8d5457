"""The rounding error of a small matmul as K grows.

The arithmetic is the language's own `dot`, on the tiles that `tl.matmul` would give it. Every K and
every slice is in one batch, since a launch for each would be too slow for a slider to follow.
"""

from functools import cache, lru_cache, reduce

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.language.product import DOT

SIDE = 8  # of the output
KS = tuple(2**power for power in range(4, 14))
DATA = ("normal", "positive")


@cache
def operands(data: str, dtype: str = "float64") -> tuple[Array, Array, float]:
    """A and B in a dtype, and what their product has to be multiplied by to undo any scaling."""
    rng, size = np.random.default_rng(0), (2, SIDE, KS[-1])
    values = rng.standard_normal(size) if data == "normal" else rng.random(size)
    scale = float(abs(values).max()) / 127 if dtype == "int8" else 1.0
    a, b = (np.rint(values / scale) if dtype == "int8" else values).astype(dtypes.resolve(dtype))
    return a, np.ascontiguousarray(b.T), scale**2


def products(a: Array, b: Array, acc: DType, tk: int, splits: int) -> Array:
    """`a[:, :k] @ b[:k]` for each k in `KS`. `tk` and `splits` are powers of two."""
    shape = max(KS[-1] // tk // splits, 1), splits, len(KS), tk, SIDE
    tiles = np.zeros((2, *shape), dtypes.accumulator(a.dtype))  # adding zeros changes nothing
    for at, k in enumerate(KS):
        shared_out = np.stack([a.T[:k], b[:k]]).reshape(
            2, min(splits, -(-k // tk)), -1, min(k, tk), SIDE
        )
        _, slices, steps, depth, _ = shared_out.shape
        tiles[:, :steps, :slices, at, :depth] = shared_out.swapaxes(1, 2)
    sums = np.zeros((splits, len(KS), SIDE, SIDE), acc)
    with np.errstate(all="ignore"):
        for left, right in zip(*tiles, strict=True):
            sums = DOT.function(left.mT, right, sums)
        return reduce(np.add, sums)


@lru_cache(maxsize=1024)
def errors(data: str, dtype: str, acc: str, tk: int, splits: int, inputs_too: bool) -> Array:
    """For each k, the error's norm over the result's. The inputs' rounding may be left out."""
    a, b, scale = operands(data, dtype)
    got = products(a, b, dtypes.resolve(acc), tk, splits).astype(float) * scale
    exact = _exact(data, "float64" if inputs_too else dtype)
    return np.linalg.norm(got - exact, axis=(1, 2)) / np.linalg.norm(exact, axis=(1, 2))  # type: ignore[no-any-return]


@cache
def _exact(data: str, dtype: str) -> Array:
    a, b, scale = operands(data, dtype)
    return np.array([a[:, :k].astype(float) @ b[:k].astype(float) * scale for k in KS])
