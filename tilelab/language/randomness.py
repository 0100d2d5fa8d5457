"""Random numbers that need no state, so that programs can draw them in any order.

The generator is Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as
easy as 1, 2, 3" (2011). It scrambles a counter under a key. As in Triton, the counter is an
element's offset, and the key is the seed.
"""

from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import INT64, Array
from tilelab.errors import TileError, describe
from tilelab.language.arguments import integer, number
from tilelab.language.arithmetic import elementwise
from tilelab.language.program import current
from tilelab.language.tile import Tile
from tilelab.language.values import owned

ROUNDS = 10
MULTIPLIERS = np.uint64(0xD2511F53), np.uint64(0xCD9E8D57)
KEY_STEPS = 0x9E3779B9, 0xBB67AE85
LOW = np.uint64(2**32 - 1)
SCALE = np.float32(4.6566127342e-10)  # just under 2**-31, so that no result rounds up to 1


def philox(key: tuple[Any, Any], counter: tuple[Any, Any, Any, Any]) -> tuple[Array, ...]:
    """Four random words. Every word has 32 bits, and is held in a uint64."""
    a, b, c, d = counter
    for turn in range(ROUNDS):
        first, second = ((k + turn * step) & LOW for k, step in zip(key, KEY_STEPS, strict=True))
        left, right = a * MULTIPLIERS[0], c * MULTIPLIERS[1]
        a, b, c, d = (right >> 32) ^ b ^ first, right & LOW, (left >> 32) ^ d ^ second, left & LOW
    return a, b, c, d


def _uniform(seed: Array, offsets: Array) -> Array:
    key, count, zero = seed.astype(np.uint64), offsets.astype(np.uint64), np.uint64(0)
    high = count >> 32 if offsets.itemsize > 4 else zero
    word = philox((key & LOW, key >> 32), (count & LOW, high, zero, zero))[0].astype(np.int32)
    return (word ^ (word >> 31)).astype(np.float32) * SCALE  # a negative word has its bits flipped


RAND = elementwise("rand", _uniform)


def rand(seed: Tile | int, offsets: Tile) -> Tile:
    """A float32 in [0, 1) for each element of the integer tile `offsets`.

    The same seed and offset always give the same number, which is that of Triton's `tl.rand`. So
    the result does not depend on the tiles, and a backward pass can draw the same numbers again.

    >>> import tilelab as tl
    >>> @tl.kernel
    ... def show():
    ...     print(tl.rand(7, tl.arange(4))[2:] == tl.rand(7, 2 + tl.arange(2)))
    >>> show[1]()
    Tile(shape=(2,), dtype=bool)
    [ True  True]
    """
    owned(offsets, current("tl.rand"), "the offsets of tl.rand")
    for tile in (seed, offsets):
        if isinstance(tile, Tile) and tile.dtype.name not in dtypes.INTEGERS:
            raise TileError(f"tl.rand needs integers, got {describe(tile)} of {tile.dtype}")
    if isinstance(seed, Tile):
        return Tile._made_by(RAND, seed, offsets)
    key = integer(seed, "the seed")
    key = key - 2**64 if type(key) is int and 2**63 <= key < 2**64 else key  # the same bits
    return Tile._made_by(RAND, number(key, INT64, "the seed"), offsets)
