"""What a loop nest is made of. Everything is an immutable value, and variables go by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import ml_dtypes
import numpy as np

from tilelab import dtypes
from tilelab.errors import TileError


class NestError(TileError, ValueError):
    """A mistake in writing a nest.

    >>> from tilelab import loops as T
    >>> def shifted(X: T.Buffer(4), Y: T.Buffer(4)):
    ...     for i in range(4):
    ...         Y[i] = X[i + 1]
    >>> T.prim_func(shifted)
    Traceback (most recent call last):
    tilelab.loops.ir.NestError: X[i + 1] goes outside X, which has shape (4,): index 0 can reach 4
    In shifted, line 3...
    """


class NestWarning(UserWarning):
    """A nest that TVM would accept, and that is probably wrong.

    >>> import warnings
    >>> from tilelab import loops as T
    >>> def total(X: T.Buffer(4), Y: T.Buffer(1)):
    ...     for k in T.parallel(4):
    ...         Y[0] += X[k]
    >>> with warnings.catch_warnings(action="error", category=T.NestWarning):
    ...     T.prim_func(total)
    Traceback (most recent call last):
    tilelab.loops.ir.NestWarning: different iterations of k may use the same element of Y, ...
    """


class ScheduleError(TileError):
    """A step that is refused.

    >>> from tilelab import loops as T
    >>> T.matmul(8, 8, 8).parallel("k")
    Traceback (most recent call last):
    tilelab.loops.ir.ScheduleError: parallel is refused: k feeds the reduction axis vk, so ...
    """


class _Node:
    @cached_property
    def variables(self) -> frozenset[str]:
        own = [self.name] if isinstance(self, Var) else []
        return frozenset(own).union(*(arg.variables for arg in getattr(self, "args", ())))


@dataclass(frozen=True)
class Var(_Node):
    name: str
    dtype = None  # which stands for an index


@dataclass(frozen=True)
class Const(_Node):
    value: int | float
    dtype: str | None = None


@dataclass(frozen=True)
class Apply(_Node):
    name: str  # "+", "<", "max", "exp", "cast", "if_then_else", ...
    args: tuple[Expr, ...]
    dtype: str | None = None


@dataclass(frozen=True)
class Load(_Node):
    buffer: str
    args: tuple[Expr, ...]  # the indices
    dtype: str


Expr: TypeAlias = Var | Const | Apply | Load


@dataclass(frozen=True)
class Buffer:
    """As a statement, it makes a new buffer each time that it is reached."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    scope: str = "global"


@dataclass(frozen=True)
class Store:
    target: Load
    value: Expr


@dataclass(frozen=True)
class For:
    var: str
    start: int
    extent: int
    body: Body
    kind: str = "serial"  # or "parallel", "vectorized", "unroll" or "thread_binding"
    thread: str = ""


@dataclass(frozen=True)
class Axis:
    var: str
    kind: str  # "S" for spatial, or "R" for reduction
    extent: int
    binding: Expr  # in terms of the loops


@dataclass(frozen=True)
class Region:
    buffer: str
    spans: tuple[tuple[Expr, int], ...]  # each axis's start and extent


@dataclass(frozen=True)
class Block:
    """Runs where all of `guard` holds. `init` goes first wherever every reduction axis is 0."""

    name: str
    axes: tuple[Axis, ...]
    body: Body
    init: Body = ()
    guard: tuple[Expr, ...] = ()
    reads: tuple[Region, ...] | None = field(default=None, compare=False)  # as declared
    writes: tuple[Region, ...] | None = field(default=None, compare=False)

    @property
    def bindings(self) -> dict[str, Expr]:
        return {axis.var: axis.binding for axis in self.axes}

    def feeding(self, kind: str) -> set[str]:
        """The loops that its axes of one kind depend on."""
        return names(axis.binding for axis in self.axes if axis.kind == kind)


Stmt: TypeAlias = Buffer | Store | For | Block
Body: TypeAlias = tuple[Stmt, ...]
Path: TypeAlias = tuple[int, ...]
"""Where a statement is: its position among the `children` at each depth."""


def parts(expr: Expr) -> Iterator[Expr]:
    yield expr
    for arg in getattr(expr, "args", ()):
        yield from parts(arg)


def names(exprs: Iterable[Expr]) -> set[str]:
    return set().union(*(expr.variables for expr in exprs))


def loads(expr: Expr) -> list[Load]:
    return [part for part in parts(expr) if isinstance(part, Load)]


def rewritten(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """With `change` applied to each part, from the leaves up."""
    if isinstance(expr, Apply | Load):
        expr = replace(expr, args=tuple(rewritten(arg, change) for arg in expr.args))
    return change(expr)


def substituted(expr: Expr, values: Mapping[str, Expr]) -> Expr:
    return rewritten(expr, lambda x: values.get(x.name, x) if isinstance(x, Var) else x)


def compared(index: Expr, sign: str, number: int) -> Apply:
    return Apply(sign, (index, Const(number)), "bool")


def is_float(dtype: str | None) -> bool:
    return dtype is not None and dtypes.is_float(dtypes.resolve(dtype))


def extremes(dtype: str) -> tuple[float, float]:
    """Its lowest and its highest finite value."""
    if is_float(dtype):
        return float(ml_dtypes.finfo(dtype).min), float(ml_dtypes.finfo(dtype).max)
    return (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def is_scope(scope: object) -> bool:
    """Whether it is a word such as "local" or "shared.dyn", which can go in a buffer's name."""
    return isinstance(scope, str) and scope.replace(".", "_").isidentifier()


def children(stmt: Stmt) -> Body:
    return stmt.init + stmt.body if isinstance(stmt, Block) else getattr(stmt, "body", ())


def walk(body: Body, path: Path = ()) -> Iterator[tuple[Path, Stmt]]:
    for at, stmt in enumerate(body):
        yield (*path, at), stmt
        yield from walk(children(stmt), (*path, at))


def along(body: Body, path: Path) -> list[Stmt]:
    """The statement at `path`, after all those that enclose it."""
    found = []
    for at in path:
        found.append(body[at])
        body = children(body[at])
    return found


def loops_along(body: Body, path: Path) -> list[For]:
    return [stmt for stmt in along(body, path) if isinstance(stmt, For)]


def is_under(path: Path, other: Path) -> bool:
    return path[: len(other)] == other


def spliced(body: Body, path: Path, new: Body) -> Body:
    """With the statement at `path` replaced by any number of others."""
    at, *rest = path
    if rest:
        stmt = body[at]
        assert isinstance(stmt, For | Block)
        inner = (rest[0] - len(getattr(stmt, "init", ())), *rest[1:])
        if isinstance(stmt, Block) and inner[0] < 0:
            new = (replace(stmt, init=spliced(stmt.init, tuple(rest), new)),)
        else:
            new = (replace(stmt, body=spliced(stmt.body, inner, new)),)
    return body[:at] + new + body[at + 1 :]


def moved(body: Body, old: Path, beside: Path, new: Stmt, *, after: bool = False) -> Body:
    """Without the statement at `old`, and with `new` next to the one at `beside`."""
    gap = Buffer("", (), "")  # holds the old place, so that `beside` still leads to its statement
    body = spliced(body, old, (gap,))
    there = along(body, beside)[-1]
    body = spliced(body, beside, (there, new) if after else (new, there))
    return spliced(body, next(path for path, stmt in walk(body) if stmt is gap), ())


def with_exprs(body: Body, change: Callable[[Expr], Expr]) -> Body:
    """With `change` applied to every whole expression."""

    def regions(declared: tuple[Region, ...] | None) -> tuple[Region, ...] | None:
        return declared and tuple(
            Region(one.buffer, tuple((change(x), n) for x, n in one.spans)) for one in declared
        )

    def one(stmt: Stmt) -> Stmt:
        match stmt:
            case Store(target, value):
                return Store(change(target), change(value))  # type: ignore[arg-type]
            case For():
                return replace(stmt, body=with_exprs(stmt.body, change))
            case Block():
                axes = tuple(replace(axis, binding=change(axis.binding)) for axis in stmt.axes)
                inside = with_exprs(stmt.body, change), with_exprs(stmt.init, change)
                guard = tuple(map(change, stmt.guard))
                return Block(
                    stmt.name, axes, *inside, guard, regions(stmt.reads), regions(stmt.writes)
                )
        return stmt

    return tuple(map(one, body))


def nested(loops: Iterable[For], body: Body) -> Body:
    """Those loops, the outermost first, around a new body."""
    for loop in reversed(list(loops)):
        body = (replace(loop, body=body),)
    return body


def variables(stmts: Iterable[Stmt]) -> set[str]:
    """The names that these statements themselves bring into scope."""
    found = set()
    for stmt in stmts:
        found |= {stmt.var} if isinstance(stmt, For) else set(getattr(stmt, "bindings", ()))
    return found


def fresh(name: str, taken: set[str]) -> str:
    """`name`, or a numbered one if that is taken. It is then taken too."""
    numbered = (f"{name}_{number}" for number in range(1, len(taken) + 1))
    name = next(one for one in (name, *numbered) if one not in taken)
    taken.add(name)
    return name
