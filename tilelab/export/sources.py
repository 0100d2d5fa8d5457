"""A function's source, from its file or its notebook cell, as a syntax tree with its comments."""

import ast
import dis
import inspect
import linecache
import os
import tokenize
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from tilelab.export.values import Refusal

SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)
CHANGE_A_LIST = ("append", "extend", "insert")


@dataclass(frozen=True)
class Source:
    file: str
    lines: tuple[str, ...]  # of the whole file or cell
    comments: dict[int, str]  # by line number

    def place(self, node: Any) -> str:
        where = os.path.basename(self.file) if os.path.exists(self.file) else "its cell"
        return f"line {node.lineno} of {where}:\n    {self.lines[node.lineno - 1].strip()}"

    def notes(self, function: Any) -> dict[tuple[int, int], tuple[list[str], str]]:
        """By each statement's position: the comments and empty lines above it, and its own."""
        notes, done = {}, function.lineno - 1
        statements = (
            x for x in ast.walk(function) if isinstance(x, ast.stmt) and x is not function
        )
        for node in sorted(statements, key=lambda x: (x.lineno, x.col_offset)):
            header = getattr(node, "test", getattr(node, "iter", node))
            last = node.lineno if isinstance(node, ast.FunctionDef) else header.end_lineno or 0
            above = [
                self.comments.get(at, "")
                for at in range(done + 1, node.lineno)
                if at in self.comments or not self.lines[at - 1].strip()
            ]
            beside = (self.comments.get(at) for at in range(max(node.lineno, done + 1), last + 1))
            notes[node.lineno, node.col_offset], done = (
                (above, " ".join(filter(None, beside))),
                last,
            )
        return notes


@lru_cache(maxsize=32)
def _parsed(file: str, lines: tuple[str, ...]) -> tuple[Source, ast.Module, CodeType]:
    tokens = tokenize.generate_tokens(iter(lines).__next__)
    comments = {x.start[0]: x.string.rstrip() for x in tokens if x.type == tokenize.COMMENT}
    tree = ast.parse("".join(lines))
    code = compile(tree, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return Source(file, lines, comments), tree, code


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for one in code.co_consts:
        if isinstance(one, CodeType):
            yield from _nested(one)


def _gist(code: CodeType) -> list[str]:
    """Its names, constants and operators, which are the same however its file was compiled."""
    telling = ("LOAD_CONST", "LOAD_SMALL_INT", "BINARY_OP", "COMPARE_OP", "LOAD_FAST", "UNARY")
    return [
        f"{step.opname} {step.argval!r}" if step.opname.startswith(telling) else step.argval
        for one in _nested(code)
        for step in dis.get_instructions(one)
        if (step.opname.startswith(telling) or step.opcode in dis.hasname)
        and not isinstance(step.argval, CodeType)
    ]


def _holds(node: Any, code: CodeType) -> bool:
    """Whether `code` was compiled from this `def` or lambda. One line may have several lambdas."""
    if isinstance(node, ast.FunctionDef):
        first = min([node.lineno, *(x.lineno for x in node.decorator_list)])
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans: list[Any] = [x for x in code.co_positions() if x[2] or x[3]]
    inside = [start <= (a, b) and (c, d) <= end for a, c, b, d in spans]
    return node.lineno == code.co_firstlineno and any(inside)


def read(function: FunctionType) -> tuple[Source, Any]:
    """The source that `function` was compiled from, and its node there."""
    code, name = function.__code__, function.__name__
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE):
        raise Refusal(f"{name} is a generator. Write its loop where it is used")
    if not (lines := linecache.getlines(code.co_filename, function.__globals__)):
        raise Refusal(f"Python kept no source for {name}. Define it in a file or a notebook cell")
    edited = Refusal(f"the file of {name} has changed since it was run. Run it again")
    try:
        source, tree, whole = _parsed(code.co_filename, tuple(lines))
    except (SyntaxError, tokenize.TokenError):
        raise edited from None
    node = next((x for x in ast.walk(tree) if _holds(x, code)), None)
    rewritten = "@pytest_ar" in code.co_names  # pytest adds code to each `assert`
    twins = (x for x in _nested(whole) if x.co_firstlineno == code.co_firstlineno)
    if node is None or not (rewritten or _gist(code) in map(_gist, twins)):
        raise edited
    return source, node


def assigned(statements: list[Any]) -> Counter[str]:
    """How many times these statements assign each variable of their own function."""
    counts: Counter[str] = Counter()
    for node in statements:
        match node:
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name):
                counts[name] += 1
            case ast.Subscript(ast.Name(name), _, ast.Store()):
                counts[name] += 1
            case ast.Call(ast.Attribute(ast.Name(name), method)) if method in CHANGE_A_LIST:
                counts[name] += 1
        if not isinstance(node, SCOPES):
            counts += assigned(list(ast.iter_child_nodes(node)))
    return counts


def without_continue(body: list[Any]) -> list[Any]:
    """A loop's body, with whatever follows `if ...: continue` moved into that `if`'s `else`."""
    for at, node in enumerate(body):
        if isinstance(node, ast.Continue):
            return body[:at]
        if isinstance(node, ast.If) and _continues(node):
            branches = (without_continue(x + body[at + 1 :]) for x in (node.body, node.orelse))
            return [*body[:at], ast.copy_location(ast.If(node.test, *branches), node)]
    return body


def _continues(node: ast.AST) -> bool:
    inside = [*node.body, *node.orelse] if isinstance(node, ast.If) else []
    return isinstance(node, ast.Continue) or any(map(_continues, inside))
