"""The Triton module as it is being written: its functions, their lines and their names."""

import ast
import keyword
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

from tilelab.dtypes import DType
from tilelab.export import snippets
from tilelab.export.sources import Source
from tilelab.export.values import (
    NotConstant,
    Number,
    Symbol,
    Tile,
    Value,
    code_of,
    key_of,
    mapped,
    roots_of,
    substituted,
    words,
)

WIDTH = 100
RESERVED = {
    *("tl", "triton", "torch", "math", "range", "float", "int", "min", "max", "abs", "round"),
    *(
        "num_warps",
        "num_stages",
        "num_ctas",
        "grid",
        "warmup",
        "debug",
        "launch",
        "options",
        "interpreter_semantic",
    ),
    *keyword.kwlist,
    *snippets.SOURCES,
}


@dataclass
class Plan:
    """What only the end of a kernel reveals. The kernel is translated until this stops growing."""

    axes: int = 0  # of the grid
    constexprs: set[str] = field(default_factory=set)  # parameters
    written: set[str] = field(default_factory=set)  # arrays


class Access(NamedTuple):
    array: str
    kind: str  # "load", "store" or the atomic's name
    tile: str  # the code of a tile's number and shape, or "" if it is addressed by element


class Tiling(NamedTuple):
    """A sign that one axis of the grid counts steps along an array."""

    axis: int
    is_read: bool
    extent: str
    step: str


class Line(NamedTuple):
    depth: int
    code: str
    origin: int  # the number of the student's line
    comment: str = ""
    optional: tuple[str, ...] = ()  # the line can go if none of these names is read
    temporary: bool = False


@dataclass
class Module:
    plan: Plan
    name: str  # of the kernel
    sizes: set[str] = field(default_factory=set)  # the parameters that are arrays' sizes
    helpers: dict[str, "Function"] = field(default_factory=dict)
    # What `launch` has to check:
    settled: dict[str, Any] = field(default_factory=dict)  # keys, and the values they must have
    naturals: set[str] = field(default_factory=set)  # parameters that must not be negative
    sides: dict[str, int] = field(default_factory=dict)  # keys, and their example values
    lengths: dict[str, int] = field(default_factory=dict)  # of the tuples among the arguments
    # What the kernel does:
    accesses: list[Access] = field(default_factory=list)
    tilings: list[Tiling] = field(default_factory=list)
    dots: set[tuple[str | None, ...]] = field(default_factory=set)  # keys of m, n and k
    shapes: set[tuple[int, Any]] = field(default_factory=set)  # see `note_shape`
    roundings: set[DType] = field(default_factory=set)  # the dtypes that results are rounded to


@dataclass
class Function:
    """One `@triton.jit` function."""

    module: Module
    name: str
    source: Source
    node: Any
    is_kernel: bool = False
    parameters: list[list[str]] = field(default_factory=list)  # in groups that belong together
    annotations: dict[str, str] = field(default_factory=dict)
    borrowed: dict[str, str] = field(default_factory=dict)  # constexprs that the caller must add
    constants: dict[tuple[str, str], str] = field(default_factory=dict)  # globals: name and code
    lines: list[Line] = field(default_factory=list)
    depth: int = 1
    origin: int = 0
    loops: int = 0  # that are open
    taken: set[str] = field(default_factory=set)  # every name so far
    live: set[str] = field(default_factory=set)  # those in Triton's scope here
    own: set[str] = field(default_factory=set)  # variables of this block, which may change type
    known: dict[str, str] = field(default_factory=dict)  # the constexprs in scope, and their keys
    shared: dict[str, str] = field(default_factory=dict)  # variables that hold some code's value
    frames: list[Any] = field(default_factory=list)  # the Python calls that are writing here

    def fresh(self, name: str, avoid: Iterable[str] = ()) -> str:
        name = re.sub(r"\W+", "_", name.strip())
        used = {*self.live, *RESERVED, *self.module.helpers, *self.constants.values(), *avoid}
        used |= {*self.borrowed.values()}
        spellings = (f"{name}_{at}" if at > 1 else name for at in count(1))
        name = next(one for one in spellings if one not in used)
        self.live.add(name)
        self.taken.add(name)
        return name

    def emit(self, code: str, **details: Any) -> None:
        self.lines.append(Line(self.depth, code, self.origin, **details))

    def assign(self, names: list[str], codes: list[str], **details: Any) -> None:
        if names != codes:
            self.forget(names)
            self.emit(f"{', '.join(names)} = {', '.join(codes)}", **details)

    def forget(self, names: Iterable[str]) -> None:
        """These variables are about to change."""
        gone = set(names)
        self.shared = {code: x for code, x in self.shared.items() if not gone & {x, *words(code)}}

    def keep(self, name: str, code: str) -> str:
        """A variable for the result of some arithmetic, which later lines may use too."""
        if not code.isidentifier() and code not in self.shared:
            name = self.fresh(name)
            self.assign([name], [code])
            self.shared[code] = name
        return self.shared.get(code, code)

    def now(self, names: list[str], code: str) -> list[str]:
        """Run some code at this point, since a later store could change its result."""
        names = [self.fresh(name) for name in names]
        self.assign(names, [code], temporary=True)
        return names

    def temporaries(self) -> list[str]:
        """The variables that the last line made, if it came from `now`."""
        is_temporary = self.lines and self.lines[-1].temporary
        return self.lines[-1].code.split(" = ")[0].split(", ") if is_temporary else []

    def take_back(self) -> str:
        """Remove that line, and give its code, for a statement that needs nothing else."""
        self.live -= {*self.temporaries()}
        return self.lines.pop().code.split(" = ", 1)[1]

    @contextmanager
    def block(self, header: str, *, is_loop: bool = False) -> Iterator[None]:
        self.emit(header)
        live, own, known, shared = set(self.live), self.own, dict(self.known), dict(self.shared)
        self.own, self.depth, self.loops = set(), self.depth + 1, self.loops + is_loop
        yield
        self.own, self.depth, self.loops = own, self.depth - 1, self.loops - is_loop
        self.known, self.shared = known, dict(shared.items() & self.shared.items())
        if is_loop:  # the variables of an `if` may outlive it, if its condition is a constexpr
            self.live = live

    def is_constant(self, number: Value) -> bool:
        """Whether Triton knows a number when it compiles."""
        return key_of(number) is not None and roots_of(number) <= self.module.plan.constexprs

    def make_constant(self, number: Value, what: str) -> None:
        if key_of(number) is None:
            raise NotConstant(
                f"{what}, {number.code}, can change while the kernel runs, and Triton needs it "
                "when it compiles. Work it out from the kernel's parameters alone"
            )
        self.module.plan.constexprs |= roots_of(number)

    def here(self, constant: Value) -> Value:
        """A constant from anywhere in the kernel, with code that is valid on this line."""
        if not isinstance(constant, Number):
            return constant
        assert constant.key is not None
        if self.known.get(constant.code) == constant.key:
            return constant
        if (constant.code, constant.key) in self.constants:
            return constant
        return replace(constant, code=self.spell(constant.key, constant.roots))

    def spell(self, key: str, roots: frozenset[str]) -> str:
        names = {formula: name for name, formula in reversed(self.known.items())}
        if self.is_kernel or not roots or key in names:
            return names.get(key, key) if roots else key
        for root in sorted(roots & words(key) - {*names, *self.borrowed}):
            self.borrowed[root] = self.fresh(root, self.taken)
            self.annotations[self.borrowed[root]] = "tl.constexpr"
        return substituted(key, {x: (self.borrowed | names)[x] for x in roots & words(key)})

    def global_number(self, name: str, value: Any) -> Number:
        """A number from outside the function. It keeps its name, as a constexpr."""
        if (entry := (name, code_of(value))) not in self.constants:
            self.constants[entry] = self.fresh(name, self.taken)
        return Number(self.constants[entry], value, code_of(value), natural=value >= 0)

    def settle(self, value: Value, what: str) -> Any:
        """The example's value, which `launch` will then insist on."""

        def settled(leaf: Value, _: str) -> Any:
            if not isinstance(leaf, Symbol):
                return leaf
            if not isinstance(leaf, Number) or leaf.key is None:
                raise NotConstant(
                    f"{what} has to be known before the kernel runs, and {leaf.code} is not. "
                    "Use tl.where, or put the values in an array and read one with tl.scalar"
                )
            if leaf.roots:
                self.module.settled[leaf.key] = leaf.example
            return leaf.example

        return mapped(value, settled)

    def note_shape(self, tile: Tile) -> None:
        """This line's result would be another if the tile had been broadcast."""
        self.module.shapes.add((self.origin, tile.example.shape))

    def rely_on_sign(self, *values: Value) -> None:
        self.module.naturals |= roots_of(*values) - self.module.sizes

    def tidy(self) -> None:
        """Drop the constants and the sizes that nothing reads."""
        opening = [
            Line(1, f"{name}: tl.constexpr = {code}", self.node.lineno, optional=(name,))
            for (_, code), name in self.constants.items()
        ]
        top = sum(line.code.startswith('"""') for line in self.lines[:1])  # the docstring
        lines, self.constants = self.lines[:top] + opening + self.lines[top:], {}
        read: set[str] = set()
        self.lines = []
        for line in reversed(lines):
            if not line.optional or read & set(line.optional):
                read |= words(line.code.split(" = ", 1)[-1] if line.optional else line.code)
                self.lines.insert(0, line)
            elif line.comment:
                self.lines.insert(0, line._replace(code="", optional=()))
        if not self.is_kernel:
            groups = [*self.parameters, list(self.borrowed.values())]
            self.parameters = [kept for x in groups if (kept := [y for y in x if y in read])]

    def text(self) -> list[tuple[int, str]]:
        """Each line of the finished function, after the number of the line that it came from."""
        groups = [
            ", ".join(f"{x}: {self.annotations[x]}" if x in self.annotations else x for x in group)
            for group in self.parameters
        ]
        header = [f"def {self.name}({', '.join(groups)}):"]
        if len(header[0]) > WIDTH:
            rows = [row for group in groups for row in packed(group.split(", "), 1)]
            header = [f"def {self.name}(", *rows, "):"]
        text = [(self.node.lineno, one) for one in ["@triton.jit", *header]]
        lines = [Line(0, "def:", self.node.lineno), *self.lines]
        for at, line in enumerate(lines):
            if at:
                text += [(line.origin, one) for one in _printed(line)]
            following = next((x.depth for x in lines[at + 1 :] if x.code), 0)
            if line.code.endswith(":") and following <= line.depth:
                text.append((line.origin, "    " * (line.depth + 1) + "pass"))
        return text


def packed(items: list[str], depth: int) -> list[str]:
    rows: list[str] = []
    for item in items:
        if not rows or 4 * depth + len(rows[-1]) + len(item) + 1 > WIDTH:
            rows.append("")
        rows[-1] += f" {item},"
    return ["    " * depth + row.strip() for row in rows]


def _printed(line: Line) -> list[str]:
    indent, code = "    " * line.depth, line.code
    rows = wrapped(code, line.depth) if code else [""]
    if not line.comment:
        return rows
    if not code:
        return [indent + line.comment]
    if len(rows[0]) + len(line.comment) + 2 > WIDTH:
        return [indent + line.comment, *rows]
    return [f"{rows[0]}  {line.comment}", *rows[1:]]


def wrapped(code: str, depth: int) -> list[str]:
    """A long statement, broken between a call's arguments or before its outermost operators."""
    indent = "    " * depth
    if '"' not in code and "\\" not in code:
        code = code.replace("'", '"')
    if len(indent + code) <= WIDTH or not code.isascii():
        return [indent + code]
    statement: Any = ast.parse(code + " pass" * code.endswith(":")).body[0]
    value = next(
        filter(None, (getattr(statement, x, None) for x in ("value", "iter", "test"))), None
    )
    closing = indent + ")" + ":" * code.endswith(":")
    if not isinstance(value, ast.Call | ast.BinOp | ast.Compare | ast.Tuple):
        return [indent + code]

    def span(node: Any) -> str:
        return code[node.col_offset : node.end_col_offset]

    if isinstance(value, ast.Call) and len(value.args + value.keywords) > 1:
        rows = packed([*map(span, value.args), *map(span, value.keywords)], depth + 1)
        return [indent + code[: value.func.end_col_offset] + "(", *rows, closing]
    rows, nesting, last = [""], 0, 0
    for character in span(value):
        nesting += (character in "([") - (character in ")]")
        rows[-1] += character
        if not nesting and rows[-1].endswith((" + ", " - ", " & ", " | ", ", ")):
            last = len(rows[-1]) - 2 * (rows[-1][-2] != ",")
        if last and len(indent + rows[-1]) + 4 > WIDTH:
            rows[-1:], last = [rows[-1][:last].rstrip(), rows[-1][last:]], 0
    inner = [f"{indent}    {row}" for row in rows]
    return [indent + code[: value.col_offset] + "(", *inner, closing]
