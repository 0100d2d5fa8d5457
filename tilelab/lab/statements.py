"""A notebook's code as top-level statements, each with the names that it binds and reads.

Nothing is run here. Magics and shell lines become calls on `get_ipython()`, which do nothing in
the grader.
"""

import ast
import dis
import linecache
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

from tilelab.checks.borrowing import code_in, global_names, members

CHECKS = frozenset({"KernelCheck", "FunctionCheck"})
SHOWS = frozenset({"check", "predict", "summary", "show", "display", "explore", "plots", "plt"})
FILLS = frozenset({"add", "append", "extend", "insert", "setdefault", "update"})  # methods
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)  # what Python's parser raises
# The cell magics that run their cell as it is
WRAPPER = re.compile(r"\A(?:\s*(?:#.*\n\s*)*%%(?:time|capture|prun)\b.*)+")
TIMED = re.compile(r"^([ \t]*(?:[\w, ]+=[ \t]*)?)%time[ \t]+", re.M)
OPENS = re.compile(r"(?!(?:else|elif|except|finally)\b)[^\s#)\]}]")  # may start a statement
LONGEST_STATEMENT = 40  # unindented lines, when a cell has to be taken apart


@dataclass(frozen=True, eq=False)
class Statement:
    cell: int
    line: int  # its first, in the cell
    text: str
    spelling: str  # without comments or layout, for comparing
    binds: frozenset[str]  # global names; "*" for `from module import *`
    reads: frozenset[str]  # global names, those in the bodies of its functions included
    inherits: frozenset[str]  # those of them that it reads as it runs, before it binds them itself
    defers: frozenset[str]  # those that its functions read when they are called
    fills: frozenset[str]  # global names that it puts something into, as `table[key] = value` does
    members: frozenset[str]  # names that it looks up after a dot, or imports
    imports: Mapping[str, str]  # if it is an import, the dotted path of each name that it binds
    is_definition: bool  # a def, a class or an import
    checks: bool  # it runs a check, and defines nothing
    shows: bool  # it draws or displays, and defines nothing


class Broken(NamedTuple):
    """Lines that are not Python."""

    cell: int
    line: int
    text: str
    problem: str


def file_of(cell: int, notebook: str = "cell") -> str:
    return f"<{notebook} {cell}>"


def remember_lines(cells: Mapping[int, str]) -> None:
    """Let messages quote these cells, and forget those of any other notebook."""
    for name in [name for name in linecache.cache if name.startswith("<cell ")]:
        del linecache.cache[name]
    for cell, source in cells.items():
        linecache.cache[file_of(cell)] = len(source), None, source.split("\n"), file_of(cell)


def split(cells: Mapping[int, str]) -> tuple[list[Statement], list[Broken]]:
    """The statements of code cells, by cell number. A syntax error costs only its own statement.

    >>> good, bad = split({1: "%%time\\n!ls\\nsize = 4\\ndef f(:\\n  pass\\ndef g(): return size"})
    >>> [(sorted(one.binds), sorted(one.reads)) for one in good], [one.line for one in bad]
    ([([], ['get_ipython']), (['size'], []), (['g'], ['size'])], [4])
    """
    with warnings.catch_warnings(action="ignore"):
        found = [one for cell, source in cells.items() for one in _of_cell(cell, source)]
    return (
        [one for one in found if isinstance(one, Statement)],
        [one for one in found if isinstance(one, Broken)],
    )


@lru_cache(256)  # most of a notebook's cells are the same for the whole class
def _of_cell(cell: int, source: str) -> Sequence[Statement | Broken]:
    source = WRAPPER.sub(lambda wrapper: "\n" * wrapper[0].count("\n"), source)
    try:
        return _statements(cell, source, 0)
    except UNREADABLE:
        return list(_salvaged(cell, source))


def _parsed(source: str) -> tuple[str, ast.Module]:
    """As Python if it is, and otherwise as IPython rewrites it, with each line in its place."""
    try:
        return source, ast.parse(source)
    except SyntaxError:
        blank = source[: len(source) - len(source.lstrip())].count("\n")  # IPython drops these
        source = "\n" * blank + TransformerManager().transform_cell(TIMED.sub(r"\1", source))
        return source, ast.parse(source)


def _statements(cell: int, source: str, lines_before: int) -> list[Statement]:
    source, module = _parsed(source)
    lines, statements = source.split("\n"), []
    for node in module.body:
        first = min(one.lineno for one in [node, *getattr(node, "decorator_list", [])])
        spelling = ast.unparse(node)
        own = lines[first - 1 : node.end_lineno]
        shares_a_line = (
            node.col_offset or own[-1].encode()[node.end_col_offset :].strip()[:1] == b";"
        )
        text = spelling if shares_a_line else "\n".join(own)
        statements.append(_described(node, cell, lines_before + first, text, spelling))
    return statements


def _salvaged(cell: int, source: str) -> Iterator[Statement | Broken]:
    """Cut the cell at unindented lines, and keep each shortest run of pieces that parses."""
    lines = source.split("\n")
    cuts = [0, *(n for n, line in enumerate(lines) if n and OPENS.match(line)), len(lines)]
    at = 0
    while at < len(cuts) - 1:
        start, problem = cuts[at], None
        for end in range(at + 1, min(len(cuts), at + LONGEST_STATEMENT)):
            try:
                yield from _statements(cell, "\n".join(lines[start : cuts[end]]), start)
                at = end
                break
            except UNREADABLE as error:
                problem = problem or error
                decorator = lines[cuts[end - 1]].startswith("@")
                if not (decorator or re.search("never closed|unterminated triple|EOF", str(error))):
                    break  # more lines cannot mend it
        if cuts[at] == start:
            line = start + (getattr(problem, "lineno", None) or 1)
            words = getattr(problem, "msg", None) or str(problem) or "it is nested too deeply"
            if not lines[start].startswith("@"):  # its function is what is broken
                yield Broken(cell, line, "\n".join(lines[start : cuts[at + 1]]), words)
            at += 1


def _described(node: ast.stmt, cell: int, line: int, text: str, spelling: str) -> Statement:
    code = compile(ast.Module([node], []), "", "exec", dont_inherit=True)
    binds, reads = set[str](), set[str]()
    _gather_names(code, binds, reads)
    inside = list(ast.walk(node))
    if any(isinstance(one, ast.alias) and one.name == "*" for one in inside):
        binds.add("*")
    words = reads | {one.attr for one in inside if isinstance(one, ast.Attribute)}
    functions = (one.func for one in inside if isinstance(one, ast.Call))
    called = {getattr(one, "id", None) or getattr(one, "attr", None) for one in functions}
    if any(isinstance(one, DEFINITIONS) for one in inside):
        words = set()
    return Statement(
        cell,
        line,
        text,
        spelling,
        frozenset(binds),
        frozenset(reads),
        frozenset(_inherited(code, in_functions=not isinstance(node, DEFINITIONS))),
        frozenset(x for one in code_in(code) if _is_called_later(one) for x in global_names(one)),
        frozenset(reads.intersection(() if isinstance(node, DEFINITIONS) else _filled(inside))),
        frozenset(members(code)),
        _imports(node),
        is_definition=isinstance(node, DEFINITIONS),
        checks=bool(words & CHECKS) or ("check" in words and "check" in called),
        shows=bool(words & SHOWS),
    )


def _is_called_later(code: CodeType) -> bool:
    return code.co_name not in ("<module>", "<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")


def _inherited(code: CodeType, *, in_functions: bool) -> Iterator[str]:
    bound = set[str]()
    for step in dis.get_instructions(code):
        if step.opname in ("STORE_NAME", "STORE_GLOBAL"):
            bound.add(step.argval)
        elif step.opname in ("LOAD_NAME", "LOAD_GLOBAL") and step.argval not in bound:
            yield step.argval
        elif in_functions and isinstance(step.argval, CodeType):
            yield from set(global_names(step.argval)) - bound


def _filled(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Subscript | ast.Attribute) and (
            isinstance(node.ctx, ast.Store) or getattr(node, "attr", None) in FILLS
        ):
            yield from (one.id for one in ast.walk(node.value) if isinstance(one, ast.Name))


def _imports(node: ast.stmt) -> dict[str, str]:
    if isinstance(node, ast.ImportFrom):
        return {one.asname or one.name: f"{node.module}.{one.name}" for one in node.names}
    paths = {}
    for one in node.names if isinstance(node, ast.Import) else ():
        top = one.name.partition(".")[0]  # which is all that `import a.b` binds
        paths[one.asname or top] = one.name if one.asname else top
    return paths


def _gather_names(code: CodeType, binds: set[str], reads: set[str]) -> None:
    """From the bytecode, where Python has already told the global names from the local ones."""
    at_top = code.co_name == "<module>"
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL", "STORE_GLOBAL"):
            reads.add(instruction.argval)
        if at_top and instruction.opname in ("STORE_NAME", "STORE_GLOBAL"):
            binds.add(instruction.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _gather_names(constant, binds, reads)
