"""One program of a lowered nest: its serial loops in Python, and its inner loops as tiles."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tilelab.language import functions
from tilelab.language.arithmetic import where
from tilelab.language.constants import arange, full
from tilelab.language.product import dot
from tilelab.language.program import current
from tilelab.language.tile import Tile
from tilelab.loops.affine import Sum, as_sum, evaluate
from tilelab.loops.dependence import Reduction, as_reduction
from tilelab.loops.flat import Flat, Leaf, Loop, Statement
from tilelab.loops.holding import Holder, Window
from tilelab.loops.ir import Apply, Buffer, Const, Expr, Load, Path, Store, loads, names
from tilelab.loops.operators import meanings
from tilelab.loops.tiling import Tiled, shortening, tile_axes
from tilelab.trace.ops import Line

ON_TILES = meanings(functions, where)


class Labelled(NamedTuple):
    """A tile, with the variable that runs along each of its axes, or None for a side of 1."""

    tile: Tile
    axes: Sequence[str | None]

    def to(self, axes: Sequence[str | None]) -> Tile:
        """With those axes, which include all of its own."""
        tile = self.tile
        sides = {x: n for x, n in zip(self.axes, tile.shape, strict=True) if x}
        order = [list(sides).index(x) for x in axes if x in sides]
        if order != sorted(order):
            tile = _reshaped(tile, tuple(sides.values())).transpose(order)
        return _reshaped(tile, tuple(sides.get(x or "", 1) for x in axes))


@lru_cache(maxsize=256)
def _axes_of(load: Load, variables: tuple[str, ...]) -> Any:
    return tile_axes(load, variables)


def _reshaped(tile: Tile, shape: tuple[int, ...]) -> Tile:
    return tile if tile.shape == shape else tile.reshape(shape)


class Execution:
    def __init__(
        self,
        holder: Holder,
        ids: Mapping[Loop, Any],  # this program's value of each loop of the grid
        as_tile: Callable[[Loop], Tiled | None],
        lines: Mapping[Path, Line],
    ) -> None:
        self.holder, self.ids, self.as_tile, self.lines = holder, ids, as_tile, lines
        self.values: dict[str, Any] = {}
        self.grid = {loop.var for loop in ids}
        self.extents: dict[str, int] = {}  # of the tile operation in hand
        self.parts: dict[int, tuple[Any, ...]] = {}  # of each index, which is met again and again
        self.indices: dict[tuple[Any, ...], Any] = {}

    def run(self, stmt: Flat) -> None:
        if isinstance(stmt, Buffer):
            self.holder.allocate(stmt)
        elif isinstance(stmt, Leaf):
            self.leaf(Tiled({}, stmt))
        elif stmt not in self.ids and (tiled := self.as_tile(stmt)):
            self.leaf(tiled)
        else:
            in_grid = stmt in self.ids
            for at in [self.ids[stmt]] if in_grid else range(stmt.extent):
                self.values[stmt.var] = stmt.start + at if stmt.start else at
                for child in stmt.body:
                    self.run(child)
            if in_grid:  # in the nest, other iterations come in between
                self.holder.flush()

    def index(self, expr: Expr) -> tuple[Any, Any]:
        """Its value at the tile's first element, and a key that stands for that value.

        Under `count` the value differs between programs, so only a key can say that two are equal.
        """
        if id(expr) not in self.parts:
            total = as_sum(expr)
            varying = total.only(lambda term: term.variables & self.grid)
            serial = sorted(names(varying.terms) - self.grid)
            self.parts[id(expr)] = (
                expr,
                varying.expr,
                repr(varying.expr),
                serial,
                total.plus(varying, -1).expr,
            )
        _, by_program, text, serial, alike = self.parts[id(expr)]
        rest, key = (
            evaluate(alike, self.values, ON_TILES),
            (text, *(self.values[x] for x in serial)),
        )
        if key not in self.indices:
            self.indices[key] = evaluate(by_program, self.values, ON_TILES)
        return (self.indices[key] + rest if rest else self.indices[key]), (key, rest)

    def leaf(self, tiled: Tiled) -> None:
        leaf, self.extents = tiled.leaf, dict(tiled.extents)
        self.values |= dict.fromkeys(self.extents, 0)
        for condition in leaf.guard:
            if found := shortening(condition, self.extents):
                var, step, rest = found
                room = -(self.index(rest.expr)[0] // step) if rest != Sum({}) else 0
                if room <= 0:
                    return
                self.extents[var] = int(min(self.extents[var], room))
            elif not evaluate(condition, self.values, ON_TILES):
                return
        first = all(self.index(x)[0] == 0 for x in leaf.summed)
        for statement in leaf.init * first + leaf.body:
            current("a nest").line = self.lines[statement.path]
            self.store(statement, is_init=statement in leaf.init)

    def window(self, load: Load) -> tuple[Window, list[str | None]]:
        axes = _axes_of(load, tuple(self.extents))
        starts = list(map(self.index, load.args))
        shape = tuple(self.extents[x] if x else 1 for x in axes)
        return Window(load.buffer, tuple(x for x, _ in starts), shape, [x for _, x in starts]), axes

    def store(self, statement: Statement, *, is_init: bool) -> None:
        window, axes = self.window(statement.target)
        found = as_reduction(Store(statement.target, statement.value))
        if found and not is_init and self.extents.keys() - set(axes):
            value = self.reduced(found, axes)
        elif isinstance(statement.value, Const):
            value = full(window.shape, statement.value.value, statement.target.dtype)
        else:
            value = self.value(statement.value).to(axes)
        if value.shape != window.shape:
            value = where(full(window.shape, True, "bool"), value, value)
        self.holder.write(window, value)
        if not (is_init or found or isinstance(statement.value, Const)):
            self.holder.flush(window.buffer)  # only a running total is worth keeping

    def reduced(self, found: Reduction, axes: list[str | None]) -> Tile:
        """The running total, with this tile's terms in it. A sum of products is a `dot`."""
        target, term = found.store.target, found.term
        total, gone = self.value(target), [x for x in self.extents if x not in axes]
        if found.combiner == "+" and isinstance(term, Apply) and term.name == "*" and not gone[1:]:
            left, right = (names([x]) & self.extents.keys() for x in term.args)
            rows, columns = left - right, right - left
            if (
                left & right == set(gone)
                and not (len(rows) > 1 or len(columns) > 1)
                and all(map(loads, term.args))
            ):
                face = [next(iter(rows), None), next(iter(columns), None)]
                if set(axes) <= {*face, None}:
                    a, b = map(self.value, term.args)
                    product = dot(a.to([face[0], *gone]), b.to([*gone, face[1]]), total.to(face))
                    return Labelled(product, face).to(axes)
        terms = self.value(term).to([*axes, *gone])
        reduce = getattr(terms, "sum" if found.combiner == "+" else found.combiner)
        partial = reduce(axis=tuple(range(len(axes), terms.ndim))).astype(target.dtype)
        return ON_TILES[found.combiner](total.tile, partial)  # type: ignore[no-any-return]

    def value(self, expr: Expr) -> Labelled:
        if isinstance(expr, Load):
            window, axes = self.window(expr)
            return Labelled(self.holder.read(window), axes)
        mine: list[str | None] = [x for x in self.extents if x in names([expr])]
        if not mine and not loads(expr) and (not expr.dtype or isinstance(expr, Const)):
            number = evaluate(expr, self.values, ON_TILES)
            return Labelled(full((), number, expr.dtype or "int64"), [])
        if not isinstance(expr, Apply):
            return Labelled(arange(self.extents[mine[0] or ""]).astype("int64"), mine)
        if expr.name == "if_then_else" and not loads(expr.args[0]):
            taken = expr.args[1 if evaluate(expr.args[0], self.values, ON_TILES) else 2]
            return self.value(taken)
        operands = [
            x.value
            if isinstance(x, Const)
            and not all(isinstance(y, Const) for y in expr.args)
            and expr.name != "if_then_else"
            else self.value(x).to(mine)
            for x in expr.args
        ]
        if expr.name == "cast":
            return Labelled(operands[0].astype(expr.dtype), mine)  # type: ignore[union-attr,arg-type]
        return Labelled(ON_TILES[expr.name](*operands), mine)
