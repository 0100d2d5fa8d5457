"""PyPTO's control flow. There it builds a graph; here it runs as it goes, in plain Python."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tilelab.errors import describe
from tilelab.pypto.refusals import Refused, integers
from tilelab.pypto.tensors import Tensor, as_tensor


def loop(*bounds: int, name: str = "", idx_name: str = "", **hints: Any) -> range:
    """`range(*bounds)`. The names, and hints such as `unroll_list`, are for PyPTO's compiler.

    >>> from tilelab import pypto
    >>> list(pypto.loop(0, 24, 8, name="rows", idx_name="top"))
    [0, 8, 16]
    """
    numbers = integers(bounds, "a loop's bounds")
    if not 1 <= len(numbers) <= 3 or numbers[2:] == (0,):
        raise Refused(
            f"loop takes stop, or start, stop and a step that is not 0; got {list(numbers)}"
        )
    return range(*numbers)


def cond(condition: Any) -> bool:
    """For `if cond(i == 0):`.

    >>> from tilelab import pypto
    >>> ["first" if pypto.cond(i == 0) else "later" for i in pypto.loop(3)]
    ['first', 'later', 'later']
    """
    if isinstance(condition, Tensor):
        raise Refused("cond takes a comparison of numbers, such as loop indices, and not a tensor")
    return bool(condition)


@contextmanager
def function(name: str, *tensors: Any) -> Iterator[None]:
    """The body of the `with` block runs at once, on the tensors as they are.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> x, out = pypto.from_torch(np.float32([1, 2, 3])), pypto.tensor([3], pypto.DT_FP32)
    >>> with pypto.function("square", x, out):
    ...     pypto.set_vec_tile_shapes(8)
    ...     out[:] = x * x
    >>> print(out.numpy())
    [1. 4. 9.]
    """
    if not isinstance(name, str):
        raise Refused(f"function takes its name first, got {describe(name)}")
    for at, one in enumerate(tensors, 1):
        as_tensor(one, f"tensor {at} of {name}")
    yield
