"""The words for buffers, and the stand-in through which the function reads and writes one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tilelab import dtypes
from tilelab.errors import describe
from tilelab.language.arguments import sequence, sizes
from tilelab.loops import ir
from tilelab.loops.affine import as_sum
from tilelab.loops.ir import Const, Expr, Load, NestError, Region, Store
from tilelab.loops.script.building import builder
from tilelab.loops.script.values import Value, converted, index_of, value_of


def _unnamed(shape: Any, dtype: Any, scope: str = "global") -> ir.Buffer:
    if not ir.is_scope(scope):
        raise NestError(f'a scope is a word, such as "local" or "shared", got {describe(scope)}')
    return ir.Buffer("", sizes(shape, "a buffer's shape"), dtypes.resolve(dtype).name, scope)


class WholeBuffer:
    """A buffer, as the function sees it."""

    def __init__(self, buffer: ir.Buffer) -> None:
        self.buffer, self.shape, self.dtype = buffer, buffer.shape, buffer.dtype
        builder("a buffer").stand_ins[id(self)] = self

    def __repr__(self) -> str:
        return "a whole buffer"

    def _index(self, key: Any) -> Any:
        if len(key := sequence(key)) != len(self.shape):
            raise NestError(
                f"a buffer of shape {self.shape} takes {len(self.shape)} indices, got {len(key)}"
            )
        return key

    def __getitem__(self, key: Any) -> Any:
        name, key = self.buffer.name, self._index(key)
        if any(isinstance(part, slice) for part in key):
            return Region(name, tuple(map(_region_span, key, self.shape)))
        load = Load(name, tuple(index_of(part, "an index") for part in key), self.dtype)
        return Value(load, {name: builder("a buffer").stores[name]})

    def __setitem__(self, key: Any, thing: Any) -> None:
        current, target, value = builder("a buffer"), self[key], value_of(thing)
        if isinstance(target, Region):
            raise NestError(
                "a statement stores one element; a slice is only for T.reads and T.writes"
            )
        if value.expr.dtype not in (None, self.dtype):
            raise NestError(
                f"this stores {value.expr.dtype} in a buffer of {self.dtype}; use T.Cast"
            )
        if any(current.stores[name] != count for name, count in value.seen.items()):
            raise NestError(
                "this uses an element that was read before a later store; read it again here"
            )
        stored = converted(current.checked(value.expr), self.dtype)
        current.begin()
        current.frames[-1].body.append(Store(current.checked(target.expr), stored))  # type: ignore[arg-type]
        current.stores[self.buffer.name] += 1
        current.learn_names()

    def __iter__(self) -> Iterator[Any]:
        raise NestError("loop over a buffer's indices, with range or T.grid")


def _region_span(part: Any, side: int) -> tuple[Expr, int]:
    if not isinstance(part, slice):
        return index_of(part, "an index"), 1
    start = Const(0) if part.start is None else index_of(part.start, "a region's start")
    stop = Const(side) if part.stop is None else index_of(part.stop, "a region's end")
    extent = as_sum(stop).plus(as_sum(start), -1)
    if extent.terms or extent.constant < 1 or part.step is not None:
        raise NestError("a region has a constant, positive length, and no step")
    return start, extent.constant


class Buffer:
    """A parameter's annotation: `T.Buffer(shape, dtype)` or `T.Buffer[shape, dtype]`.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def first(A: T.Buffer((2, 3), "int8"), B: T.Buffer[1, "int8"]):
    ...     B[0] = A[0, 0]
    >>> first.shapes
    {'A': (2, 3), 'B': (1,)}
    """

    def __init__(self, shape: Any, dtype: Any = "float32") -> None:
        self.buffer = _unnamed(shape, dtype)

    def __class_getitem__(cls, key: Any) -> "Buffer":
        if not (isinstance(key, tuple) and len(key) == 2) or isinstance(key[1], int):
            raise NestError(
                f'write T.Buffer[shape, dtype], with a dtype such as "float32"; got {describe(key)}'
            )
        return cls(*key)


class handle:
    """The annotation of a parameter that `T.match_buffer` will describe.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def cleared(y: T.handle):
    ...     Y = T.match_buffer(y, 1)
    ...     Y[0] = 0
    >>> cleared.params
    (Buffer(name='Y', shape=(1,), dtype='float32', scope='global'),)
    """

    buffer: ir.Buffer | None = None

    def __repr__(self) -> str:
        return "a handle, which T.match_buffer turns into a buffer"

    def __getitem__(self, *_: object) -> None:
        raise NestError(f"this is {self!r}")

    __setitem__ = __getitem__


def match_buffer(parameter: Any, shape: Any, dtype: Any = "float32") -> WholeBuffer:
    """The buffer that a `T.handle` parameter stands for.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def corner(a: T.handle):
    ...     A = T.match_buffer(a, (2, 3), "int8")
    ...     A[0, 0] = 1
    >>> print(corner)
    @T.prim_func
    def corner(
        A: T.Buffer((2, 3), "int8"),...
    """
    current = builder("T.match_buffer")
    if not isinstance(parameter, handle) or parameter.buffer or current.frames[1:]:
        raise NestError("T.match_buffer takes each T.handle parameter once, outside the loops")
    parameter.buffer = replace(_unnamed(shape, dtype), name=current.new())
    return WholeBuffer(parameter.buffer)


def alloc_buffer(shape: Any, dtype: Any = "float32", scope: str = "global") -> WholeBuffer:
    """A buffer for the function's own use. Inside a loop, each iteration has a new one.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def swap(X: T.Buffer(2)):
    ...     Old = T.alloc_buffer(1)
    ...     Old[0] = X[0]
    ...     X[0] = X[1]
    ...     X[1] = Old[0]
    >>> swap.shapes, [buffer.name for buffer in swap.params]
    ({'X': (2,), 'Old': (1,)}, ['X'])
    """
    current = builder("T.alloc_buffer")
    current.begin()
    buffer = replace(_unnamed(shape, dtype, scope), name=current.new())
    current.frames[-1].body.append(buffer)
    return WholeBuffer(buffer)
