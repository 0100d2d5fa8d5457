"""`@tl.kernel`, and what happens at `kernel[grid](...)`."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from tilelab.errors import USE_COUNT, TileError, describe
from tilelab.executors import fast, survey
from tilelab.executors.call import Call, Dealing
from tilelab.executors.recording import Recording, chosen_machine, recordings
from tilelab.language.arguments import sizes
from tilelab.language.program import running
from tilelab.trace.launch import Launch
from tilelab.trace.ops import Line, Shape
from tilelab.trace.summary import Trace

MOST_PROGRAMS = 2**40


class Kernel:
    """A function that describes one program. `kernel[grid](*args)` runs it at each grid point."""

    def __init__(self, function: Callable[..., None]) -> None:
        if not callable(function) or isinstance(function, Kernel):
            raise TileError(f"@tl.kernel goes on a plain function, got {describe(function)}")
        self.function = function
        self.__name__ = "kernel"
        functools.update_wrapper(self, function)

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        return self._dealt(grid, Dealing())

    def _dealt(self, grid: Any, dealing: Dealing) -> Callable[..., None]:
        """`kernel[grid]` for a schedule, which says who runs each program."""
        shape = sizes(grid, "the grid", least=0)
        if not 1 <= len(shape) <= 4:
            raise TileError(f"a grid has one to four axes, got {len(shape)}: {shape}")
        if math.prod(shape) > MOST_PROGRAMS:
            raise TileError(f"a grid has at most 2**40 programs, got {shape}; use larger tiles")
        return functools.partial(_launch, self.function, shape, dealing)

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise TileError(
            f"a kernel is launched on a grid: write {self.__name__}[grid](...), for example "
            f"{self.__name__}[2, 3](...). A helper that kernels call needs no @tl.kernel."
        )


def kernel(function: Callable[..., None]) -> Kernel:
    """Make a kernel of a function that describes the work of one program.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def double(x, y, size):
    ...     i = tl.program_id(0)
    ...     tl.store(y, (i,), 2 * tl.load(x, (i,), (size,)))
    >>> y = np.zeros(5)
    >>> double[tl.cdiv(5, 2)](np.arange(5.0), y, 2)
    >>> y
    array([0., 2., 4., 6., 8.])
    """
    return Kernel(function)


def _launch(
    function: Callable[..., None], grid: Shape, dealing: Dealing, /, *args: Any, **kwargs: Any
) -> None:
    if running.get() is not None:
        raise TileError(
            "a kernel cannot launch another kernel. Ready-made operations, such as tl.matmul "
            "and tl.add, launch kernels too. On tiles, write tl.dot(x, y) and x + y."
        )
    call = Call(function, grid, args, kwargs, chosen_machine())
    call.dealing = dealing
    try:
        with np.errstate(all="ignore"):  # as on a chip; padding often holds inf - inf or 0 / 0
            launch = _execute(call)
        if any(op.place for group in launch.groups for op in group.written_ops):
            launch.machine = call.machine
        for layout in launch.layouts:
            if layout.fault:
                raise layout.fault
    except BaseException:
        call.undo()
        raise
    call.commit()
    caller = sys._getframe(1)
    launch.line = Line(caller.f_code.co_filename, caller.f_lineno, caller.f_code.co_qualname)
    for recording in recordings.get():
        recording.trace.add(launch, call)


def _execute(call: Call) -> Launch:
    open_now = recordings.get() or (Recording(Trace("step"), None),)
    executor, shuffle = open_now[-1].trace.executor, open_now[-1].shuffle
    if executor == "count":
        trace = next(one.trace for one in open_now if one.trace.executor == "count")
        made = zip(trace.launches, trace._memory, strict=True)
        return survey.run(call, [pair for pair in made if pair[0].counted_only])
    for handle in call.handles:
        if handle._values is None:
            raise TileError(
                f"{handle.name} is a placeholder, and {executor} needs data. {USE_COUNT}"
            )
    return open_now[-1].stepper(call, shuffle) if executor == "step" else fast.run(call, shuffle)
