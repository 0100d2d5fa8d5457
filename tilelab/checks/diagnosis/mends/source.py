"""One function of an answer as a syntax tree, with what each of its parts is for."""

import ast
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import accumulate
from typing import Any, cast

from tilelab.trace.ops import Line

ARRAY, TILE, NUMBER = "array", "tile", "number"  # sorts; whatever is neither counts as a number
LOOPS = (ast.For, ast.While)
LOADS = ("load", "view", "gather")
MAKE_TILES = (*LOADS, "zeros", "full", "arange", "empty", "dot", "move", "extract")
STORES = ("store", "assemble", "scatter", "scatter_add", "atomic_add", "atomic_max", "atomic_min")
NOT_VALUES = ("shape", "dtype", "size", "ndim", "itemsize", "address")

# What the arguments of a call are for: by position, and by keyword.
ROLES = {
    "load": (ARRAY, "index", "shape", "fill"),
    "view": (ARRAY, "shape", "offset", "fill"),
    "gather": (ARRAY, "indices", "mask", "fill"),
    "scalar": (ARRAY, "indices"),
    **dict.fromkeys(("store", "atomic_add", "atomic_max", "atomic_min"), (ARRAY, "index")),
    **dict.fromkeys(("scatter", "scatter_add"), (ARRAY, "indices", None, "mask")),
    "assemble": (None, "offset", ARRAY),
    "extract": (None, "shape", "offset"),
    "move": (None, None, "address"),
    "zeros": ("shape",),
    "full": ("shape", "start"),
    "where": ("mask",),
    "range": ("loop", "loop", "loop"),
}
KEYWORDS = ("index", "shape", "fill", "address", "axis", "mask")


def called(node: ast.AST | None) -> str:
    """The last word of what a call calls, such as "load". For any other node, ""."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", getattr(function, "id", "")))


class Source:
    """Nothing here has to be exact: it only chooses which mends are tried, and in what words."""

    def __init__(self, start: Line, text: str) -> None:
        self.start, self.text = start, text.encode()  # the tree counts its columns in bytes
        self.line_starts = [0, *accumulate(map(len, self.text.splitlines(keepends=True)))]
        self.tree = cast(ast.FunctionDef, ast.parse(text).body[0])
        self.parents = {x: node for node in ast.walk(self.tree) for x in ast.iter_child_nodes(node)}
        self.nodes: list[Any] = [x for statement in self.tree.body for x in _in_order(statement)]
        names = [node for node in self.nodes if isinstance(node, ast.Name)]
        self.reads = [node for node in names if isinstance(node.ctx, ast.Load)]
        self.uses = Counter(node.id for node in self.reads)
        self.bindings: list[tuple[str, Any]]
        self.bindings = [(x.arg, x) for x in ast.walk(self.tree) if isinstance(x, ast.arg)]
        self.parameters = {name for name, _ in self.bindings}
        self.bindings += [(x.id, x) for x in names if isinstance(x.ctx, ast.Store)]
        self.locals = {name for name, _ in self.bindings}
        self.assignments = [pair for node in self.nodes for pair in _assigned(node)]
        loops = (x.target for x in self.nodes if isinstance(x, ast.For | ast.comprehension))
        self.counters = {x.id for loop in loops for x in ast.walk(loop) if isinstance(x, ast.Name)}
        self.counters |= {name for name, x in self.assignments if called(x) == "program_id"}
        self.sorts: dict[str, str] = {}
        self.sorts |= {x.id: ARRAY for x in self.reads if self._is_array(x)}
        for name, value in self.assignments * 2:  # twice, for a name that is used further up
            if self.sort(value) != NUMBER:
                self.sorts[name] = self.sort(value)
        stores = (x for x in self.nodes if called(x) == "store" and x.args)
        self.written = {ast.unparse(store.args[0]) for store in stores}
        self.has_tiles = any(called(node) in MAKE_TILES for node in self.nodes)
        for question in ("sort", "in_scope", "role"):  # each is asked very often
            setattr(self, question, cache(getattr(self, question)))

    def span(self, node: Any) -> tuple[int, int]:
        first, last = self.line_starts[node.lineno - 1], self.line_starts[node.end_lineno - 1]
        return first + node.col_offset, last + node.end_col_offset

    def line(self, node: Any) -> Line:
        inner = [x.name for x in self.around(node) if isinstance(x, ast.FunctionDef)][:-1]
        scope = ".".join([self.start.scope, *reversed(inner)])
        return Line(self.start.file, self.start.number + node.lineno - 1, scope)

    def around(self, node: ast.AST) -> Iterator[Any]:
        """What encloses a node, the nearest first."""
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> Any:
        return next(x for x in (node, *self.around(node)) if isinstance(x, ast.stmt))

    def in_loop(self, node: ast.AST) -> bool:
        return any(isinstance(x, LOOPS) for x in self.around(node))

    def sort(self, node: ast.AST) -> str:
        if isinstance(node, ast.Name):
            return self.sorts.get(node.id, NUMBER)
        if called(node) in MAKE_TILES:
            return ARRAY if ast.unparse(node).startswith("np.") else TILE
        if getattr(node, "attr", "") in NOT_VALUES or called(node) == "len":
            return NUMBER
        return TILE if TILE in map(self.sort, ast.iter_child_nodes(node)) else NUMBER

    def in_scope(self, node: Any, sort: str) -> list[str]:
        """The variables of this sort that have a value by the time `node` runs."""
        around, statement = set(self.around(node)), self.statement(node)
        own = getattr(statement, "targets", [getattr(statement, "target", statement)])[0]
        assigned = set() if own is statement else set(ast.walk(own))
        found = (
            name
            for name, where in self.bindings
            if where.lineno <= node.end_lineno
            and where not in assigned
            and next(x for x in self.around(where) if isinstance(x, SCOPES)) in around
            and (
                self.sorts.get(name, NUMBER) == sort
                or (sort == ARRAY and isinstance(where, ast.arg) and not self.uses[name])
            )
        )
        return list(dict.fromkeys(found))

    def role(self, node: ast.AST, depth: int = 3) -> str | None:
        """What an expression is part of: "index", "grid" and so on. It is followed through
        variables, and has a role only if all their uses agree."""
        for part in (node, *self.around(node)):
            if role := self._own_role(part):
                return role
            if called(part) in MAKE_TILES and called(part) != "arange" and part is not node:
                return None
        inside = {node, *self.around(node)}
        names = {
            name
            for name, value in self.assignments
            if value in inside or node in self.around(value)
        }
        roles = {self.role(x, depth - 1) for x in self.reads if depth and x.id in names}
        return roles.pop() if len(roles) == 1 else None

    def _own_role(self, node: Any) -> str | None:
        parent: Any = self.parents.get(node)
        if called(node) == "range":
            return "loop"
        if isinstance(parent, ast.keyword):
            return parent.arg if parent.arg in KEYWORDS else None
        if isinstance(parent, ast.Call) and node in parent.args:
            if called(parent) in ("sum", "max", "min") and self.sort(parent.func) == TILE:
                return "axis"
            return dict(zip(parent.args, ROLES.get(called(parent), ()), strict=False)).get(node)
        if isinstance(parent, ast.Subscript) and node is parent.slice:
            return "grid" if getattr(self.parents[parent], "func", None) is parent else None
        return "loop" if isinstance(parent, ast.While) and node is parent.test else None

    def _is_array(self, name: ast.Name) -> bool:
        has_shape = getattr(self.parents[name], "attr", "") == "shape"
        return has_shape or self._own_role(name) == ARRAY


SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _in_order(node: ast.AST) -> Iterator[ast.AST]:
    """A node and its parts, as they are written. Text that is only printed is left out."""
    if called(node) != "print" and not isinstance(node, ast.JoinedStr | ast.Assert | ast.Raise):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _in_order(child)


def _assigned(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """Each variable that a statement assigns, with the expression that its value comes from."""
    if isinstance(node, ast.Assign | ast.AugAssign):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        pairs = [(target, node.value)]
        if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
            pairs = list(zip(target.elts, node.value.elts, strict=False))
        for names, value in pairs:
            for name in ast.walk(names):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    yield name.id, value
