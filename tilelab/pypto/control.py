"""PyPTO's control flow. It runs as it goes, in plain Python, and `graph` notes what it did."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tilelab.errors import describe
from tilelab.pypto import graph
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

    `pypto.runtime` can then run it again, on other tensors.

    >>> import numpy as np
    >>> from tilelab import pypto
    >>> x, out = pypto.from_torch(np.float32([1, 2, 3])), pypto.tensor([3], pypto.DT_FP32)
    >>> with pypto.function("square", x, out):
    ...     pypto.set_vec_tile_shapes(8)
    ...     out[:] = x * x
    >>> print(out.numpy())
    [1. 4. 9.]
    """
    defined = graph.Graph(name)
    try:
        defined.begin(_parameters(defined, tensors))
        with graph.opened(*graph.defining.get(), defined):
            yield
        defined.end()
    except BaseException as error:  # an older function must not run in this one's place
        defined.refuse(f"its definition stopped with an error ({type(error).__name__}: {error})")
        raise
    finally:
        graph.finished[:] = [defined]


def _parameters(defined: graph.Graph, given: tuple[Any, ...]) -> list[Tensor]:
    if not isinstance(defined.name, str):
        name, defined.name = defined.name, "the latest function"
        raise Refused(f"function takes its name first, got {describe(name)}")
    for at, one in enumerate(given, 1):
        if not isinstance(one, Tensor):  # numpy could compute with it, and no step would show that
            defined.refuse(
                f"its tensor {at} is {describe(one)}. Make it with pypto.tensor or pypto.from_torch"
            )
    return [as_tensor(one, f"tensor {at} of {defined.name}") for at, one in enumerate(given, 1)]
