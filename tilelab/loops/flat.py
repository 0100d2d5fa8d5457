"""A nest made ready to run: no blocks or axes, and buffers that loops make cut to size."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, TypeAlias

from tilelab.loops.accesses import box
from tilelab.loops.affine import as_sum, with_values
from tilelab.loops.dependence import contested
from tilelab.loops.ir import (
    Block,
    Body,
    Buffer,
    Expr,
    For,
    Load,
    Path,
    Store,
    Var,
    along,
    compared,
    is_under,
    names,
    rewritten,
    variables,
    walk,
)
from tilelab.loops.tree import Tree


class Statement(NamedTuple):
    target: Load
    value: Expr
    path: Path


@dataclass(frozen=True, eq=False)
class Leaf:
    """Where `guard` holds: `init` if all of `summed` are 0, and then `body`."""

    guard: tuple[Expr, ...]
    summed: tuple[Expr, ...]
    init: tuple[Statement, ...]
    body: tuple[Statement, ...]
    inner: frozenset[str]  # the loops that a split has put inside another
    outer: frozenset[str]  # those that step over such loops


@dataclass(frozen=True, eq=False)
class Loop:
    var: str
    start: int
    extent: int
    kind: str  # "parallel" or "vectorized" only if that is safe
    body: "tuple[Flat, ...]"


Flat: TypeAlias = Leaf | Loop | Buffer


class _Flattener:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.boxes = {}
        for path, stmt in walk(tree.body):
            if isinstance(stmt, Buffer) and path[1:] and (found := tree.touching(stmt.name)):
                self.boxes[stmt.name] = box(found, variables(along(tree.body, path)), stmt.shape)

    def cut(self, part: Expr) -> Expr:
        """In a buffer that is cut to size, indices count from the start of the cut."""
        if not (isinstance(part, Load) and part.buffer in self.boxes):
            return part
        spans = zip(part.args, self.boxes[part.buffer], strict=True)
        return replace(part, args=tuple(as_sum(x).plus(as_sum(y), -1).expr for x, (y, _) in spans))

    def statements(
        self, stores: list[tuple[Path, Store]], axes: Mapping[str, Expr]
    ) -> tuple[Statement, ...]:
        def final(expr: Expr) -> Expr:
            return rewritten(with_values(expr, axes), self.cut)

        return tuple(Statement(final(x.target), final(x.value), at) for at, x in stores)  # type: ignore[arg-type]

    def splits(self, stores: list[tuple[Path, Store]]) -> tuple[frozenset[str], frozenset[str]]:
        """A leaf's `inner` and `outer`. Only multiples, as in `i_0 * 32`, show a split."""
        inner, outer = set(), set()
        for one in self.tree.accesses:
            if any(is_under(one.path, path) for path, _ in stores):
                for terms in (as_sum(index).terms for index in one.subscript):
                    largest = max(terms.values(), default=0)
                    inner |= names(
                        x for x, n in terms.items() if isinstance(x, Var) and n < largest
                    )
                    outer |= names(x for x, n in terms.items() if n > 1)
        return frozenset(inner), frozenset(outer - inner)

    def body(
        self,
        body: Body,
        path: Path,
        axes: Mapping[str, Expr],
        guard: tuple[Expr, ...],
        first: int = 0,
    ) -> Iterator[Flat]:
        placed = [((*path, at), stmt) for at, stmt in enumerate(body, first)]
        for bare, run in groupby(placed, lambda pair: isinstance(pair[1], Store)):
            if bare:
                stores: list[tuple[Path, Store]] = list(run)  # type: ignore[arg-type]
                yield Leaf(guard, (), (), self.statements(stores, axes), *self.splits(stores))
                continue
            for here, stmt in run:
                if isinstance(stmt, For):
                    unsafe = stmt.kind in ("parallel", "vectorized") and contested(
                        self.tree.body, here
                    )
                    inside = tuple(self.body(stmt.body, here, axes, guard))
                    yield Loop(
                        stmt.var, stmt.start, stmt.extent, "serial" if unsafe else stmt.kind, inside
                    )
                elif isinstance(stmt, Block):
                    yield from self.block(stmt, here, axes, guard)
                elif isinstance(stmt, Buffer):
                    spans = self.boxes.get(stmt.name)
                    yield replace(stmt, shape=tuple(n for _, n in spans)) if spans else stmt

    def block(
        self, block: Block, path: Path, outer: Mapping[str, Expr], guard: tuple[Expr, ...]
    ) -> Iterator[Flat]:
        axes = {**outer, **{name: with_values(x, outer) for name, x in block.bindings.items()}}
        guard += tuple(with_values(x, outer) for x in block.guard)
        summed = tuple(axes[axis.var] for axis in block.axes if axis.kind == "R")
        stores = [
            ((*path, at), x) for at, x in enumerate(block.init + block.body) if isinstance(x, Store)
        ]
        if len(stores) == len(block.init + block.body):
            both, count = self.statements(stores, axes), len(block.init)
            yield Leaf(
                guard, summed if count else (), both[:count], both[count:], *self.splits(stores)
            )
        else:
            at_first = tuple(compared(x, "==", 0) for x in summed)
            yield from self.body(block.init, path, axes, guard + at_first)
            yield from self.body(block.body, path, axes, guard, len(block.init))


def flatten(tree: Tree) -> list[tuple[int, Flat]]:
    """Each with the position of the top-level statement that it came from."""
    flattener = _Flattener(tree)
    return [
        (at, x)
        for at, stmt in enumerate(tree.body)
        for x in flattener.body((stmt,), (), {}, (), at)
    ]


def leaves(stmt: Flat) -> Iterator[Leaf]:
    if isinstance(stmt, Leaf):
        yield stmt
    for child in stmt.body if isinstance(stmt, Loop) else ():
        yield from leaves(child)
