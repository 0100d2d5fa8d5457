"""`@T.prim_func`: running the function once, naming what it made, and checking the result."""

import builtins
import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import FunctionType
from typing import Any, overload

from tilelab.errors import TileError, describe
from tilelab.executors.call import line_of, user_frames
from tilelab.loops import ir
from tilelab.loops.ir import (
    Block,
    Body,
    Expr,
    For,
    Load,
    NestError,
    Region,
    Stmt,
    Store,
    Var,
    fresh,
    rewritten,
    walk,
)
from tilelab.loops.nest import Nest
from tilelab.loops.script.buffers import Buffer, WholeBuffer, handle
from tilelab.loops.script.building import Builder, builder, building, is_users
from tilelab.loops.script.checking import check
from tilelab.loops.script.loops import serial
from tilelab.loops.script.values import FUNCTIONS, Value, apply
from tilelab.trace.ops import Line

RESERVED = {"T", "range"}
ONLY_STAND_INS = (
    "A nest's indices and buffers are not numbers and arrays yet. Pass data in as a T.Buffer, "
    f"and work on one element at a time, with + - * / // % and {FUNCTIONS}"
)


def _builtin(name: str) -> Callable[..., Any]:
    """Python's `min` or `max`, which would otherwise have to compare a stand-in."""

    def call(*args: Any, **options: Any) -> Any:
        symbolic = len(args) == 2 and any(isinstance(x, Value) for x in args)
        return apply(name, *args) if symbolic else getattr(builtins, name)(*args, **options)

    return call


def _parameters(function: Any, current: Builder) -> list[Any]:
    annotations, made = inspect.get_annotations(function, eval_str=True), []
    for name in inspect.signature(function).parameters:
        if isinstance(kind := annotations.get(name), Buffer):
            made.append(WholeBuffer(replace(kind.buffer, name=current.new())))
            current.spellings[made[-1].buffer.name] = name
        elif kind is handle:
            made.append(handle())  # type: ignore[arg-type]
        else:
            raise NestError(
                f"the parameter {name} needs an annotation: T.Buffer(shape, dtype) or T.handle"
            )
    return made


class _Naming:
    """Gives each number its Python name, or a numbered one where that is in scope already."""

    def __init__(self, spellings: Mapping[str, str], buffers: list[ir.Buffer]) -> None:
        self.spellings, self.taken, self.blocks = spellings, set(RESERVED), set[str]()
        self.names = {x.name: fresh(spellings.get(x.name, "buffer"), self.taken) for x in buffers}

    def expr(self, expr: Expr) -> Any:
        def rename(part: Expr) -> Expr:
            if isinstance(part, Load):
                return replace(part, buffer=self.names[part.buffer])
            return Var(self.names[part.name]) if isinstance(part, Var) else part

        return rewritten(expr, rename)

    def regions(self, declared: tuple[Region, ...] | None) -> Any:
        return declared and tuple(
            Region(self.names[x.buffer], tuple((self.expr(y), n) for y, n in x.spans))
            for x in declared
        )

    def body(self, body: Body, taken: set[str]) -> Body:
        return tuple(self.stmt(stmt, set(taken)) for stmt in body)

    def stmt(self, stmt: Stmt, taken: set[str]) -> Any:
        def new(number: str, usual: str) -> str:
            return self.names.setdefault(number, fresh(self.spellings.get(number, usual), taken))

        if isinstance(stmt, Store):
            return Store(self.expr(stmt.target), self.expr(stmt.value))
        if isinstance(stmt, For):
            return replace(stmt, var=new(stmt.var, "i"), body=self.body(stmt.body, taken))
        if isinstance(stmt, ir.Buffer):
            return replace(stmt, name=self.names[stmt.name])
        name = fresh(stmt.name, self.blocks)
        axes = tuple(
            replace(x, var=new(x.var, "v"), binding=self.expr(x.binding)) for x in stmt.axes
        )
        inside = self.body(stmt.body, taken), self.body(stmt.init, taken)
        guard = tuple(map(self.expr, stmt.guard))
        return Block(
            name, axes, *inside, guard, self.regions(stmt.reads), self.regions(stmt.writes)
        )


def _without_root(body: Body, lines: list[Line]) -> tuple[Body, list[Line]]:
    """TVM puts every function's body in a block "root", and does not use that block's regions."""
    *buffers, root = body or [None]
    if (
        isinstance(root, Block)
        and root.name == "root"
        and not (root.axes or root.guard or root.init)
        and all(isinstance(x, ir.Buffer) for x in buffers)
    ):
        return body[:-1] + root.body, lines[: len(buffers)] + lines[len(body) :]
    return body, lines


@overload
def prim_func(function: Callable[..., Any]) -> Nest: ...
@overload
def prim_func(*, s_tir: bool = True) -> Callable[[Callable[..., Any]], Nest]: ...
def prim_func(function: Any = None, *, s_tir: bool = True) -> Any:
    """Make a loop nest of a function in TVMScript's style. docs/loops.md has the language.

    `@T.prim_func(s_tir=True)`, as TVM prints it, is the same.

    >>> import numpy as np
    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def double(A: T.Buffer(4, "int32"), B: T.Buffer(4, "int32")):
    ...     for i in range(4):
    ...         B[i] = 2 * A[i]
    >>> double(np.arange(4, dtype="int32"), b := np.empty(4, "int32"))
    >>> b
    array([0, 2, 4, 6], dtype=int32)
    """
    if function is None:
        return prim_func
    if not isinstance(function, FunctionType):
        raise NestError(f"@T.prim_func goes on a plain function, got {describe(function)}")
    code = function.__code__
    own = {"range": serial, "min": _builtin("min"), "max": _builtin("max")}
    as_nest = FunctionType(code, function.__globals__ | own, closure=function.__closure__)
    token = building.set(current := Builder())
    where = Line(code.co_filename, code.co_firstlineno, code.co_qualname)
    try:
        arguments = _parameters(function, current)
        if as_nest(*arguments) is not None or current.frames[1:]:
            raise NestError("a nest has no break or return; it writes its results to buffers")
        if not all(x.buffer for x in arguments):
            raise NestError("each T.handle parameter needs a T.match_buffer")
    except (TileError, TypeError, IndexError) as error:
        # The last two are how Python, math and numpy turn down a stand-in that they were given.
        hint = "" if isinstance(error, TileError) else f"\n{ONLY_STAND_INS}"
        frames = [x for x in user_frames(error) if is_users(x.tb_frame)]
        if frames:
            frames[-1].tb_next, where = None, line_of(frames[-1])
        message = f"{error}{hint}\nIn {function.__name__}, {where}"
        raise NestError(message).with_traceback(error.__traceback__) from None
    finally:
        building.reset(token)
    body, lines = _without_root(tuple(current.frames[0].body), current.lines)
    params = [x.buffer for x in arguments]
    naming = _Naming(
        current.spellings, [*params, *(x for _, x in walk(body) if isinstance(x, ir.Buffer))]
    )
    named = tuple(naming.stmt(x, set()) for x in params), naming.body(body, naming.taken)
    nest = Nest(function.__name__ if function.__name__.isidentifier() else "nest", *named)
    check(nest, dict(zip((path for path, _ in walk(body)), lines, strict=True)))
    return nest


def func_attr(attributes: Any) -> None:
    """Accepted, so that TVM's examples read the same. It has no effect.

    >>> from tilelab import loops as T
    >>> @T.prim_func
    ... def cleared(Y: T.Buffer(1)):
    ...     T.func_attr({"tir.noalias": True})
    ...     Y[0] = 0
    >>> "noalias" in cleared.script()
    False
    """
    builder("T.func_attr")
