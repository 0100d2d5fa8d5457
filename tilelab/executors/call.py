"""A kernel bound to its arguments, ready for an executor to call once per program or group."""

import copy
import inspect
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import FunctionType, TracebackType
from typing import Any, NamedTuple

import numpy as np

from tilelab import dtypes, torch_tensors, units
from tilelab.dtypes import Array
from tilelab.errors import TileError, describe
from tilelab.hardware import Machine
from tilelab.language.arrays import Placeholder
from tilelab.language.handles import Handle
from tilelab.language.program import Program, running
from tilelab.limits import need_memory
from tilelab.trace.launch import Launch
from tilelab.trace.ops import ArrayInfo, Line, Shape

PACKAGE, NUMPY = (os.path.dirname(module.__file__ or "") + os.sep for module in (dtypes, np))


_disposable: ContextVar[tuple[object, ...]] = ContextVar("disposable", default=())


@contextmanager
def disposable(*arrays: object) -> Iterator[None]:
    """Arrays that nobody will see if a launch in this block fails, so that `undo` can skip them."""
    token = _disposable.set(arrays)
    try:
        yield
    finally:
        _disposable.reset(token)


def user_frames(error: BaseException) -> list[TracebackType]:
    """The steps of an error's traceback that are in neither tilelab nor numpy."""
    frames, step = [], error.__traceback__
    while step is not None:
        if not step.tb_frame.f_code.co_filename.startswith((PACKAGE, NUMPY)):
            frames.append(step)
        step = step.tb_next
    return frames


def line_of(step: TracebackType) -> Line:
    code = step.tb_frame.f_code
    return Line(code.co_filename, step.tb_lineno, code.co_qualname)


class Dealing(NamedTuple):
    """How a chip would deal out a launch's programs. `Launch` explains the fields."""

    workers: int = 0
    units: Array | None = None
    is_fix_up: bool = False


class Call:
    """One launch in progress. Every array among the arguments has become a `Handle`."""

    dealing = Dealing()

    def __init__(
        self, function: Callable[..., Any], grid: Shape, args: Any, kwargs: Any, machine: Machine
    ) -> None:
        self.function, self.grid, self.machine = function, grid, machine
        self.name: str = getattr(function, "__name__", "kernel")
        self.handles: list[Handle] = []
        self._given: list[Any] = []  # what the caller passed, for each handle
        self._copies: dict[
            int, tuple[Any, Any]
        ] = {}  # by id: a list or dict, and the kernel's copy
        self._originals: dict[int, Array] = {}
        self.checksums: list[int | None] = []  # of its arrays, if it was only counted
        # A launch whose only write is one numpy call makes it once nothing else can fail, and so
        # needs no copy for `undo`.
        self.last_write: Callable[[], object] | None = None
        if not kwargs and (names := _parameters(function, len(args))) is not None:
            self.args, self.kwargs = tuple(map(self._wrap, names, args)), dict[str, Any]()
            self.arguments = dict(zip(names, self.args, strict=True))
        else:
            self._bind(args, kwargs)

    def _bind(self, args: Any, kwargs: Any) -> None:
        signature = inspect.signature(self.function)
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TileError(f"cannot launch {self.name}{signature}: {error}") from None
        bound.apply_defaults()
        for name, value in bound.arguments.items():
            if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                bound.arguments[name] = {key: self._wrap(key, x) for key, x in value.items()}
            else:
                bound.arguments[name] = self._wrap(name, value)
        self.arguments, self.args, self.kwargs = bound.arguments, bound.args, bound.kwargs

    def _wrap(self, name: str, value: Any) -> Any:
        """Replace arrays by handles, in lists, tuples and dicts too; leave all else as it is."""
        if type(value) in (int, float, bool):
            return value
        if isinstance(value, (np.ndarray, Placeholder)) or torch_tensors.is_tensor(value):
            return self._handle(name, value)
        if id(value) in self._copies:
            return self._copies[id(value)][1]
        before = len(self.handles)
        wrapped: Any = value
        if type(value) is dict:
            wrapped = {key: self._wrap(f"{name}[{key!r}]", item) for key, item in value.items()}
        elif type(value) in (list, tuple):
            wrapped = type(value)(self._wrap(f"{name}[{at}]", x) for at, x in enumerate(value))
        elif isinstance(value, tuple) and (fields := getattr(value, "_fields", None)):
            wrapped = type(value)(*(self._wrap(f"{name}.{x}", getattr(value, x)) for x in fields))
        if len(self.handles) == before:
            return value
        if type(value) in (list, dict):
            self._copies[id(value)] = value, wrapped
        return wrapped

    def _unwrap(self, value: Any) -> Any:
        if type(value) is Handle:
            return self._given[value.index]
        if isinstance(value, tuple):
            items = list(map(self._unwrap, value))
            same = all(map(operator.is_, items, value))
            return value if same else getattr(value, "_make", tuple)(items)
        return next((given for given, ours in self._copies.values() if ours is value), value)

    def as_given(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments and the named ones, with the caller's arrays in place of handles."""
        return self._unwrap(self.args), {name: self._unwrap(x) for name, x in self.kwargs.items()}

    def _hand_back(self) -> None:
        """Pass on what the kernel did to its copies of lists and dicts."""
        for given, ours in self._copies.values():
            if type(given) is list:
                given[:] = map(self._unwrap, ours)
            else:
                given.clear()
                given.update((key, self._unwrap(item)) for key, item in ours.items())

    def _handle(self, name: str, given: Any) -> Handle:
        try:
            array = torch_tensors.as_array(given) if torch_tensors.is_tensor(given) else given
            dtype = dtypes.resolve(array.dtype)
        except TileError as error:
            raise TileError(f"cannot launch {self.name} on {name}: {error}") from None
        if isinstance(array, Placeholder):
            address, values = array.address, array._values
        else:
            address, values = array.ctypes.data, np.asarray(array)
        info = ArrayInfo(name, array.shape, dtype, address, array.strides)
        self.handles.append(Handle(len(self.handles), info, values))
        self._given.append(given)
        return self.handles[-1]

    def on(self, arrays: list[Array | None]) -> "Call":
        """The same launch with other memory in place of its arrays, to run its recorded ops on."""
        other = copy.copy(self)
        other.handles = [Handle(x.index, x.info, arrays[x.index]) for x in self.handles]
        other._originals, other._copies = {}, {}
        return other

    def new_launch(self) -> Launch:
        arrays = [handle.info for handle in self.handles]
        return Launch(self.name, self.grid, arrays, **self.dealing._asdict())

    def run(self, program: Program) -> None:
        """Call the kernel's body as `program`."""
        program.machine = self.machine
        token = running.set(program)
        try:
            result = self.function(*self.args, **self.kwargs)
        except Exception as error:
            self._explain(error, program)
            raise
        finally:
            running.reset(token)
        if result is not None:
            raise TileError(
                f"a kernel returns nothing, and {self.name} returned {describe(result)}. "
                "Write results to an array with tl.store."
            )

    def _explain(self, error: Exception, program: Program) -> None:
        """Say which program failed on which line, and end the traceback at that line."""
        frames = user_frames(error)
        if frames:
            frames[-1].tb_next = None
        ids = tuple(int(np.ravel(x)[0]) for x in program.ids)  # of the first, if they all failed
        where = f"In program {units.program(ids)} of {self.name}"
        if not isinstance(error, TileError):
            error.add_note(where)
            return
        if frames:
            where += f", {line_of(frames[-1])}"
        error.args = (f"{error}\n{where}",)

    def writable(self, handle: Handle) -> Array:
        """An array that is about to change. A copy is kept, for `undo`."""
        values = values_in(handle)
        if handle.index not in self._originals and not any(values is x for x in _disposable.get()):
            need_memory(2 * values.nbytes, f"writing {handle.name}")
            self._originals[handle.index] = values.copy(order="K")
        return values

    def commit(self) -> None:
        write, self.last_write = self.last_write, None
        if write:
            with np.errstate(all="ignore"):
                write()
        self._originals.clear()
        self._hand_back()

    def undo(self) -> None:
        """Put every array back as it was before the launch."""
        while self._originals:
            index, original = self._originals.popitem()  # the last first, in case they alias
            values_in(self.handles[index])[...] = original
        self._hand_back()


def _parameters(function: object, count: int) -> tuple[str, ...] | None:
    """Their names, if it has just that many. `inspect` takes as long as a small launch does."""
    if type(function) is not FunctionType or vars(function):
        return None
    code = function.__code__
    has_others = code.co_kwonlyargcount or code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)
    return None if has_others or code.co_argcount != count else code.co_varnames[:count]


def values_in(handle: Handle) -> Array:
    assert handle._values is not None, "only count is given placeholders, and it reads no tiles"
    return handle._values
