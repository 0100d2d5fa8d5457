"""A nest as Python that `@T.prim_func` would read back."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from tilelab.loops.accesses import regions
from tilelab.loops.affine import Sum, as_sum
from tilelab.loops.ir import (
    Block,
    Body,
    Buffer,
    Const,
    Expr,
    For,
    Load,
    Path,
    Region,
    Store,
    Var,
    walk,
)
from tilelab.loops.operators import OPERATORS

TIGHTNESS = {name: one.tightness for name, one in OPERATORS.items()}


class Printer:
    """`spelt_out` gives each loop, axis and region a line of its own, for comparing."""

    def __init__(self, buffers: Mapping[str, Buffer], *, spelt_out: bool = False) -> None:
        self.shapes = {name: buffer.shape for name, buffer in buffers.items()}
        self.spelt_out = spelt_out

    def name(self, name: str, *, new: bool = False) -> str:
        return name

    def constant(self, value: float, dtype: str) -> str:
        return f"T.{dtype}({value if math.isfinite(value) else chr(34) + str(value) + chr(34)})"

    def call(self, name: str, args: list[str], dtype: str | None) -> str:
        if name == "cast":
            return f'T.Cast("{dtype}", {args[0]})'
        return f"T.{name}({', '.join(args)})"

    def text(self, expr: Expr, context: int = 0) -> str:
        if isinstance(expr, Var):
            return self.name(expr.name)
        if isinstance(expr, Const):
            return self.constant(expr.value, expr.dtype) if expr.dtype else str(expr.value)
        if isinstance(expr, Load):
            return f"{self.name(expr.buffer)}[{', '.join(map(self.text, expr.args)) or '()'}]"
        if expr.name == "neg":
            return f"-{self.text(expr.args[0], 6)}"
        if (tightness := TIGHTNESS.get(expr.name)) is None:
            return self.call(expr.name, [self.text(arg) for arg in expr.args], expr.dtype)
        left, right = (
            self.text(expr.args[0], max(tightness, 2)),
            self.text(expr.args[1], tightness + 1),
        )
        return (
            f"({left} {expr.name} {right})"
            if tightness < context
            else f"{left} {expr.name} {right}"
        )

    def region(self, region: Region) -> str:
        spans = (
            self.text(x) + (f":{self.text(as_sum(x).plus(Sum({}, n)).expr)}" if n > 1 else "")
            for x, n in region.spans
        )
        return f"{self.name(region.buffer)}[{', '.join(spans) or '()'}]"

    def function(self, name: str, params: Sequence[Buffer], body: Body) -> list[tuple[Path, str]]:
        """Lines, each with the path of its statement."""
        head = [
            f'    {self.name(x.name, new=True)}: T.Buffer({x.shape}, "{x.dtype}"),' for x in params
        ]
        lines: list[tuple[Path, str]] = [
            ((), x) for x in ("@T.prim_func", f"def {name}(", *head, "):")
        ]
        if self.spelt_out:  # where a buffer is allocated does not count, so they all go first
            own = {x.name: x for _, x in walk(body) if isinstance(x, Buffer)}
            used = dict.fromkeys(x.target.buffer for _, x in walk(body) if isinstance(x, Store))
            lines += [((), f"    {self._allocation(own[x])}") for x in used | own if x in own]
        return lines + (list(self._body(body, (), 1, {})) or [((), "    pass")])

    def _allocation(self, buffer: Buffer) -> str:
        scope = f', scope="{buffer.scope}"' * (buffer.scope != "global")
        name = self.name(buffer.name, new=True)
        return f'{name} = T.alloc_buffer({buffer.shape}, "{buffer.dtype}"{scope})'

    def _body(
        self, body: Body, path: Path, depth: int, loops: dict[str, For], first: int = 0
    ) -> Iterator[tuple[Path, str]]:
        indent = "    " * depth
        for at, stmt in enumerate(body, first):
            here = (*path, at)
            if isinstance(stmt, Store):
                yield here, f"{indent}{self.text(stmt.target)} = {self.text(stmt.value)}"
            elif isinstance(stmt, For):
                chain = self._grid(stmt)
                yield here, f"{indent}for {self._loop(chain)}:"
                inner = loops | {loop.var: loop for loop in chain}
                yield from self._body(
                    chain[-1].body, here + (0,) * (len(chain) - 1), depth + 1, inner
                )
            elif isinstance(stmt, Block):
                yield here, f'{indent}with T.block("{"" if self.spelt_out else stmt.name}"):'
                yield from ((here, f"{indent}    {line}") for line in self._heading(stmt, loops))
                if stmt.init:
                    yield here, f"{indent}    with T.init():"
                    yield from self._body(stmt.init, here, depth + 2, loops)
                yield from self._body(stmt.body, here, depth + 1, loops, len(stmt.init))
                if self.spelt_out:  # last, since a difference in the body explains one here
                    yield from ((here, f"{indent}    {line}") for line in self._regions(stmt))
            elif not self.spelt_out:
                yield here, indent + self._allocation(stmt)

    def _grid(self, loop: For) -> list[For]:
        chain = [loop]
        while not self.spelt_out and len(chain[-1].body) == 1:
            pair = chain[-1], chain[-1].body[0]
            if not all(isinstance(x, For) and (x.kind, x.start) == ("serial", 0) for x in pair):
                break
            chain.append(pair[1])  # type: ignore[arg-type]
        return chain

    def _loop(self, chain: list[For]) -> str:
        loop, names = chain[0], ", ".join(self.name(x.var, new=True) for x in chain)
        if chain[1:]:
            return f"{names} in T.grid({', '.join(str(x.extent) for x in chain)})"
        span = f"{loop.start}, " * bool(loop.start) + str(loop.start + loop.extent)
        span += f', thread="{loop.thread}"' * bool(loop.thread)
        return f"{names} in {'range' if loop.kind == 'serial' else 'T.' + loop.kind}({span})"

    def _heading(self, block: Block, loops: dict[str, For]) -> Iterator[str]:
        wholes = {(Var(x.var), x.extent) for x in loops.values() if not (x.start or self.spelt_out)}
        for whole, run in groupby(block.axes, lambda axis: (axis.binding, axis.extent) in wholes):
            axes = list(run)
            bindings = [self.text(axis.binding) for axis in axes]
            names = [self.name(axis.var, new=True) for axis in axes]
            if whole and axes[1:]:
                kinds = "".join(axis.kind for axis in axes)
                yield f'{", ".join(names)} = T.axis.remap("{kinds}", [{", ".join(bindings)}])'
            else:
                for axis, name, binding in zip(axes, names, bindings, strict=True):
                    yield f"{name} = T.axis.{axis.kind}({axis.extent}, {binding})"
        if block.guard:
            yield f"T.where({', '.join(map(self.text, block.guard))})"
        if not self.spelt_out:
            yield from self._regions(block)

    def _regions(self, block: Block) -> Iterator[str]:
        for call, found in zip(("reads", "writes"), regions(block, self.shapes), strict=True):
            if self.spelt_out or getattr(block, call) is not None:
                yield f"T.{call}({', '.join(map(self.region, found))})"
