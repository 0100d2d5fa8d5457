"""A nest as machine code, through numba. The loops stay exactly as they are printed."""

import importlib.util
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tilelab.errors import TileError
from tilelab.loops.affine import Sum, as_sum, limit_of, with_values
from tilelab.loops.flat import Flat, Leaf, Loop, flatten, leaves
from tilelab.loops.ir import Apply, Buffer, Const, Expr, Load, Var, is_float, names
from tilelab.loops.lowering import arguments
from tilelab.loops.printing import Printer
from tilelab.loops.tree import Tree

GET_NUMBA = (
    'Compiling a nest needs numba: run pip install numba, or pip install -e ".[native]" in a clone.'
)
MOST_UNROLLED = 256  # copies of a statement; past that, a loop stays a loop
WIDEST_VECTOR = 128  # elements; a longer loop is left to the compiler
STACK_BYTES = 2**16
NARROW = ("float16", "bfloat16")


def available() -> bool:
    return importlib.util.find_spec("numba") is not None


class _Source(Printer):
    """Buffers are flat, with constant strides, so that the compiler sees which elements differ."""

    def name(self, name: str, *, new: bool = False) -> str:
        return f"{name}_"  # so that none can hide np or numba

    def constant(self, value: float, dtype: str) -> str:
        return self.call(
            "cast", [str(value).replace("inf", "np.inf").replace("nan", "np.nan")], dtype
        )

    def call(self, name: str, args: list[str], dtype: str | None) -> str:
        if dtype in NARROW:
            raise TileError(f"numba has no {dtype} on a CPU; compute in float32")
        if name == "if_then_else":
            return "({1} if {0} else {2})".format(*args)
        if name in ("min", "max") and is_float(dtype):
            name = f"np.{name}imum"  # Python's own would drop a NaN that comes second
        elif name not in ("min", "max", "abs"):
            name = f"np.{dtype if name == 'cast' else name}"
        return f"{name.replace('np.bool', 'np.bool_')}({', '.join(args)})"

    def _offset(self, load: Load) -> Sum:
        offset = Sum({})
        for index, side in zip(load.args, self.shapes[load.buffer], strict=True):
            offset = as_sum(index).plus(offset, side)
        return offset

    def _vector(self, loop: Loop, target: Expr, value: Expr) -> str | None:
        """The statement for all of the loop at once, if it is float arithmetic on whole runs."""
        operands, first = [], {loop.var: Const(loop.start)}

        def recipe(expr: Expr) -> str:
            if loop.var not in names([expr]):
                operands.append(self.text(expr))
            elif isinstance(expr, Apply) and expr.name in "+-*/":
                return "".join(map(recipe, expr.args)) + expr.name
            elif isinstance(expr, Load) and self._offset(expr).only(
                lambda x: loop.var in names([x])
            ).terms == {Var(loop.var): 1}:
                offset = with_values(self._offset(expr).expr, first)
                operands.append(f"({self.name(expr.buffer)}, np.intp({self.text(offset)}))")
            else:
                return "?"
            return "x"

        steps = recipe(target) + recipe(value)
        if "?" in steps or not is_float(target.dtype) or loop.var not in names([target]):
            return None
        return f'vector({loop.extent}, "{steps[1:]}", ({", ".join(operands)}))'

    def text(self, expr: Expr, context: int = 0) -> str:
        if isinstance(expr, Load):
            return f"{self.name(expr.buffer)}[np.uintp({self.text(self._offset(expr).expr)})]"
        text = super().text(expr, context)
        if not isinstance(expr, Apply) or expr.name == "cast":
            return text
        widened = "int" in str(expr.dtype) or (expr.dtype, expr.name) == ("bool", "+")  # by numba
        return self.call("cast", [text], expr.dtype) if widened else text

    def lines(
        self, stmt: Flat, fixed: Mapping[str, Expr], met: frozenset[Expr], copies: int = 1
    ) -> Iterator[str]:
        """`fixed` has the unrolled loops' values, and `met` the guards that loop bounds ensure."""
        if isinstance(stmt, Buffer):
            self.shapes[stmt.name], size = stmt.shape, math.prod(stmt.shape)
            small = size * np.dtype(stmt.dtype).itemsize <= STACK_BYTES
            made = (
                f"numba.carray(on_stack({size}, np.{stmt.dtype}), {size})"
                if small
                else f"np.empty({size}, np.{stmt.dtype})"
            )
            yield f"{self.name(stmt.name)} = {made}".replace("np.bool", "np.bool_")
        elif isinstance(stmt, Leaf):
            yield from self._leaf(stmt, fixed, met, self._scalar)
        elif stmt.kind == "unroll" and copies * stmt.extent <= MOST_UNROLLED:
            for at in range(stmt.start, stmt.start + stmt.extent):
                for child in stmt.body:
                    yield from self.lines(
                        child, {**fixed, stmt.var: Const(at)}, met, copies * stmt.extent
                    )
        else:
            yield from self._for(stmt, fixed, met, copies)

    def _for(
        self, loop: Loop, fixed: Mapping[str, Expr], met: frozenset[Expr], copies: int
    ) -> Iterator[str]:
        """A guard that only ends the loop early becomes its bound, which leaves the body free of
        branches. A vectorized loop that is cut short in that way falls back on scalars.
        """
        name, stop = self.name(loop.var), str(loop.start + loop.extent)
        guards = [leaf.guard for leaf in leaves(loop)]
        inner = _variables(loop) - {loop.var}
        for condition in (
            (x for x in guards[0] if all(x in other for other in guards)) if guards else ()
        ):
            limit = limit_of(with_values(condition, fixed))
            if limit and limit.terms.get(Var(loop.var)) == 1:
                room = Sum({Var(loop.var): 1}).plus(limit, -1).expr
                if not names([room]) & {loop.var, *inner}:
                    stop, met = f"min({stop}, {self.text(room)})", met | {condition}
        lines = [f"for {name} in range({loop.start}, {stop}):"]
        if loop.kind == "parallel":
            lines = [
                f"for {name}unsigned in numba.prange({stop} - {loop.start}):",
                f"    {name} = np.intp({name}unsigned) + {loop.start}",
            ]
        lines += _indented(x for child in loop.body for x in self.lines(child, fixed, met, copies))
        leaf, short = loop.body[0], loop.kind == "vectorized" and 1 < loop.extent <= WIDEST_VECTOR
        if short and not loop.body[1:] and isinstance(leaf, Leaf):
            uniform = loop.var not in names(
                [*leaf.summed, *(x for x in leaf.guard if x not in met)]
            )
            at_once = self._leaf(leaf, fixed, met, partial(self._vector, loop)) if uniform else []
            if at_once and stop.isdigit():
                lines = at_once
            elif at_once:
                lines = [
                    f"if {stop} == {loop.start + loop.extent}:",
                    *_indented(at_once),
                    "else:",
                    *_indented(lines),
                ]
        yield from lines

    def _scalar(self, target: Expr, value: Expr) -> str:
        return f"{self.text(target)} = {self.text(value)}"

    def _leaf(
        self,
        leaf: Leaf,
        fixed: Mapping[str, Expr],
        met: frozenset[Expr],
        statement: Callable[..., Any],
    ) -> list[str]:
        """Or [], if `statement` gives None for any of its statements."""
        init, lines = (
            [statement(with_values(x.target, fixed), with_values(x.value, fixed)) for x in some]
            for some in (leaf.init, leaf.body)
        )
        if None in init + lines:
            return []
        first = [f"{self.text(with_values(x, fixed))} == 0" for x in leaf.summed]
        tests = [f"({self.text(with_values(x, fixed))})" for x in leaf.guard if x not in met]
        lines = ([f"if {' and '.join(first) or True}:", *_indented(init)] if init else []) + lines
        return [f"if {' and '.join(tests)}:", *_indented(lines)] if tests else lines


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _variables(stmt: Flat) -> set[str]:
    return {stmt.var}.union(*map(_variables, stmt.body)) if isinstance(stmt, Loop) else set()


def source(tree: Tree) -> str:
    printer = _Source(tree.buffers)
    lines = [x for _, stmt in flatten(tree) for x in printer.lines(stmt, {}, frozenset())]
    head = f"def nest({', '.join(printer.name(x.name) for x in tree.params)}):"
    return "\n    ".join([head, *(lines or ["pass"])])


@lru_cache(maxsize=32)
def _jitted(text: str) -> Any:
    import numba

    from tilelab.loops.intrinsics import on_stack, vector

    scope: dict[str, Any] = {"np": np, "numba": numba, "on_stack": on_stack, "vector": vector}
    exec(text, scope)
    # "contract" allows fused multiply-adds, and no other change to the arithmetic.
    options: Any = dict(fastmath={"contract"}, error_model="numpy")
    return numba.njit(scope["nest"], parallel="numba.prange" in text, **options)


def compiled(tree: Tree) -> Callable[..., None]:
    if not available():
        raise TileError(GET_NUMBA)
    if narrow := [x for x in tree.buffers.values() if x.dtype in NARROW]:
        raise TileError(f"numba has no {narrow[0].dtype} on a CPU; make {narrow[0].name} float32")
    function = _jitted(source(tree))

    def call(*given: Any) -> None:
        for name, array in arguments(tree, given).items():
            if not isinstance(array, np.ndarray) or not array.flags.c_contiguous:
                raise TileError(
                    f"compiled loops need row-major numpy arrays; pass np.ascontiguousarray({name})"
                )
        function(*(array.reshape(-1) for array in given))

    return call
