"""The words for loops. Each runs its body once, with a stand-in for its variable."""

from collections.abc import Callable, Iterator
from typing import Any

from tilelab.errors import describe
from tilelab.language.arguments import integer
from tilelab.loops.ir import NestError
from tilelab.loops.script.building import builder
from tilelab.loops.script.values import Value
from tilelab.loops.steps.marking import THREADS


def span(start: Any, stop: Any) -> tuple[int, int]:
    """A loop's start and extent. With no stop, the first argument is the extent, as in `range`."""
    bounds = (0, start) if stop is None else (start, stop)
    if any(isinstance(x, Value) for x in bounds):
        raise NestError("a loop's bounds are constants; to skip iterations, use T.where in a block")
    start, stop = (integer(x, "a loop's bound") for x in bounds)
    if stop <= start:
        raise NestError(f"a loop from {start} to {stop} has no iterations")
    return start, stop - start


def _loop(kind: str, meaning: str) -> Callable[..., Iterator[Any]]:
    def loop(start: Any, stop: Any = None, step: Any = None) -> Iterator[Any]:
        if step not in (None, 1):
            raise NestError("a loop goes up in ones; multiply its variable for longer steps")
        return (x for (x,) in builder(f"T.{kind}").loops([span(start, stop)], kind))

    loop.__name__ = loop.__qualname__ = kind
    loop.__doc__ = f"""A loop over an extent, or from a start to a stop, {meaning}.

    >>> import numpy as np
    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def squares(Y: T.Buffer(5, "int32")):
    ...     for i in T.{kind}(2, 5):
    ...         Y[i] = i * i
    >>> squares(y := np.zeros(5, "int32"))
    >>> print(y)
    [ 0  0  4  9 16]
    """
    return loop


serial = _loop("serial", "in turn")
parallel = _loop("parallel", "whose iterations may run on different threads")
vectorized = _loop("vectorized", "whose iterations may share one instruction")
unroll = _loop("unroll", "whose body is written out once for each iteration")


def thread_binding(start: Any, stop: Any = None, thread: Any = None) -> Iterator[Any]:
    """A loop whose iterations are a GPU's blocks or threads, such as `thread="threadIdx.x"`.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def cleared(Y: T.Buffer(64)):
    ...     for i in T.thread_binding(64, thread="threadIdx.x"):
    ...         with T.block("Y"):
    ...             Y[i] = 0
    >>> cleared.block("Y").loops
    [LoopInfo(name='i', extent=64, kind='thread_binding')]
    """
    if isinstance(stop, str) and thread is None:
        stop, thread = None, stop
    if thread not in THREADS:
        raise NestError(
            f"T.thread_binding needs a thread tag, one of {', '.join(THREADS)}; "
            f"got {describe(thread)}"
        )
    found = builder("T.thread_binding").loops([span(start, stop)], "thread_binding", thread)
    return (x for (x,) in found)


def grid(*extents: Any) -> Iterator[Any]:
    """Several serial loops, one inside the other.

    >>> import numpy as np
    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def table(Y: T.Buffer((2, 3), "int32")):
    ...     for i, j in T.grid(2, 3):
    ...         Y[i, j] = 10 * i + j
    >>> table(y := np.empty((2, 3), "int32"))
    >>> y.tolist()
    [[0, 1, 2], [10, 11, 12]]
    """
    found = builder("T.grid").loops([span(x, None) for x in extents or [None]], "serial")
    return (x if x[1:] else x[0] for x in found)
