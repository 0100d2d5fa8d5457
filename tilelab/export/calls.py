"""Calls. A student's helper becomes a Triton function of its own, wherever Triton allows that."""

import ast
import functools
import inspect
import re
import sys
from dataclasses import replace
from itertools import count
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from tilelab.export import joining, sources, vocabulary
from tilelab.export.expressions import Closure
from tilelab.export.statements import Statements
from tilelab.export.values import (
    Array,
    NotConstant,
    Number,
    Refusal,
    Tile,
    Value,
    code_of,
    leaves,
    mapped,
    plain,
)
from tilelab.export.writing import RESERVED, Function

MOST_CALLS = 24  # one inside another
# Functions that give the same result every time, and so can be called once, at export.
PURE = (round, str, repr, type, sorted, set, getattr, hasattr, callable)
PURE_MODULES = ("numpy", "ml_dtypes", "tilelab.dtypes")
PURE_METHODS = (str, int, float, np.dtype, np.generic)
MODULE_NAMES = {  # those of module.py.jinja
    *("np", "csv", "sys", "time", "warnings", "SimpleNamespace", "expect", "name_of", "cuda_grid"),
    *("launch", "run", "draw", "summary", "agrees", "arrays_for", "results", "check", "main"),
    *("microseconds", "time_tiles", "save"),
}


def module_name(name: str, taken: set[str]) -> str:
    """A function's name in the export. The compiler takes only ASCII."""
    name = re.sub(r"\W", "_", name.strip("<>"), flags=re.ASCII)
    return name + "_" * (name in RESERVED | MODULE_NAMES | taken)


class Partial(SimpleNamespace):
    """A `functools.partial` that is made inside a kernel."""


class Frame(Statements):
    """One call of a Python function, as it is translated."""

    nesting = 0

    def call(self, function: Value, arguments: list[Value], named: dict[str, Value]) -> Value:
        out = self.out
        if isinstance(function, vocabulary.Method):
            return function.rule(out, function.value, *arguments, **named)
        if rule := vocabulary.rule_for(function):
            return rule(out, *arguments, **named)
        if function is map:
            rows = zip(*(vocabulary.items(out, x) for x in arguments[1:]), strict=False)
            return [plain(self.call(arguments[0], list(row), {})) for row in rows]
        if function is functools.partial:
            return Partial(func=arguments[0], args=arguments[1:], keywords=named)
        if isinstance(function, functools.partial | Partial):
            return self.call(function.func, [*function.args, *arguments], function.keywords | named)
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        if function is slice or function is dict or hasattr(function, "_fields"):
            return function(*arguments, **named)
        if isinstance(owner, dict) and name in ("keys", "values", "items", "get"):
            found = function(*arguments)
            return found if name == "get" else list(found)
        if _is_pure(function):
            arguments, named = out.settle((arguments, named), f"each argument of {name}")
            return function(*arguments, **named)
        if isinstance(function, MethodType):
            function, arguments = function.__func__, [owner, *arguments]
        if self.nesting >= MOST_CALLS:
            raise Refusal("a Triton function cannot call itself. Write a loop")
        if isinstance(function, Closure):
            given = self._bound(function, arguments, named)
            return self._inline(function.frame.source, function.node, function.frame, given)
        if not isinstance(function, FunctionType) or _is_foreign(function):
            raise Refusal(
                f"{name or function} has no counterpart in Triton. Call it before the launch, and "
                "pass its result as an argument"
            )
        bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **named)
        bound.apply_defaults()
        source, node = sources.read(function)
        if isinstance(node, ast.FunctionDef) and not _holds(Closure, bound.arguments):
            restore = self.checkpoint()
            try:
                return self._helper(source, node, function, bound.arguments)
            except _MustInline:
                restore()
        return self._inline(source, node, function, bound.arguments)

    def _bound(self, closure: Closure, arguments: list[Value], named: Any) -> dict[str, Value]:
        """Let Python match the arguments to the parameters."""
        parameters = closure.node.args
        if not all(type(x) is ast.Constant for x in parameters.defaults + parameters.kw_defaults):
            raise Refusal("a function inside a kernel may have only literals as its defaults")
        bare = ast.parse(f"def _({ast.unparse(parameters)}): return locals()")
        for one in ast.walk(bare):
            if isinstance(one, ast.arg):
                one.annotation = None
        exec(compile(bare, "", "exec"), names := {})  # type: ignore[var-annotated]
        return dict(names["_"](*arguments, **named))

    def _frame(self, out: Function, source: sources.Source, node: Any, outer: Any) -> "Frame":
        frame = Frame(out, source, node, outer)
        frame.nesting, frame.start_depth = self.nesting + 1, out.depth
        return frame

    def _inline(self, source: sources.Source, node: Any, outer: Any, given: Any) -> Value:
        frame = self._frame(self.out, source, node, outer)
        with frame.active():
            frame.bind(list(given.items()), aliases=True)
            if isinstance(node, ast.Lambda):
                return frame.value(node.body)
            return frame.returns[0] if frame.run(node.body) else None

    def _helper(self, source: sources.Source, node: Any, function: Any, given: Any) -> Value:
        """Translate it once to see what it returns, and again to write that in one type."""
        out, restore, pattern = self.out, self.checkpoint(), None
        for _ in range(2):
            restore()
            earlier = len(out.module.accesses)
            helper = Function(out.module, "", source, node)
            frame = self._frame(helper, source, node, function)
            frame.returning, passed = pattern, frame.receive(given)
            with frame.active():
                if not frame.run(node.body):
                    frame.give(None)
            pattern = self._returned(frame.returns) if pattern is None else pattern
        helper.tidy()
        labels = [label for label, _ in joining.slots_of(pattern, node.name.strip("_") + "_result")]
        if not labels and not any(line.code[:1].isalpha() for line in helper.lines):
            return joining.filled(out, pattern, [])
        passed |= {y: out.spell(x, frozenset([x])) for x, y in helper.borrowed.items()}
        arguments = [passed[name] for group in helper.parameters for name in group]
        code = f"{self._name(helper)}({', '.join(arguments)})"
        if len(labels) == 1 and len(out.module.accesses) == earlier:
            return joining.filled(out, pattern, [code])
        if not labels:
            out.emit(code)
        return joining.filled(out, pattern, out.now(labels, code) if labels else [])

    def _returned(self, values: list[Value]) -> Value:
        if _holds(Array | Closure, values):
            raise _MustInline

        def slot_for(leaf: Value, _: str) -> Value:
            return replace(leaf, code="") if joining.needs_variable(self.out, leaf) else leaf

        try:
            return functools.reduce(
                lambda a, b: joining.merged(self.out, a, b), mapped(values, slot_for)
            )
        except NotConstant:
            raise _MustInline from None

    def receive(self, given: dict[str, Value]) -> dict[str, str]:
        """Make a helper's parameters, and give the code that the caller passes for each."""
        out, passed = self.out, {}

        def parameter(leaf: Value, label: str) -> Value:
            if isinstance(leaf, Array):
                name = parameter(Number(leaf.code, 0), label).code
                sizes = [parameter(x, f"{name}_size{at}") for at, x in enumerate(leaf.sizes)]
                steps = [parameter(x, f"{name}_stride{at}") for at, x in enumerate(leaf.strides)]
                return replace(leaf, code=name, sizes=tuple(sizes), strides=tuple(steps))
            if not isinstance(leaf, Number | Tile):
                return leaf
            passed[name := out.fresh(label)] = leaf.code
            out.parameters[-1].append(name)
            if joining.needs_variable(out, leaf):
                out.own.add(name)
                self.spelled[label] = name
            else:
                out.annotations[name], out.known[name] = "tl.constexpr", str(leaf.key)  # type: ignore[union-attr]
            return replace(leaf, code=name)

        for name, value in given.items():
            if type(value) in (int, float):
                value = Number(code_of(value), value, code_of(value), natural=value >= 0)
            if not out.parameters or isinstance(value, Array) or _was_array(self.values):
                out.parameters.append([])
            self.values[name] = mapped(value, parameter, name)
        return passed

    def _name(self, helper: Function) -> str:
        """A helper that is called with other types is written again, under a numbered name."""
        helpers = self.out.module.helpers
        base = module_name(helper.node.name, self.out.taken | {self.out.module.name})
        for number in count(1):
            helper.name = f"{base}_{number}" if number > 1 else base
            if helpers.setdefault(helper.name, helper).text() == helper.text():
                break
        return helper.name


class _MustInline(Exception):
    """No Triton function could return what this helper does."""


def _was_array(values: dict[str, Value]) -> bool:
    return isinstance([None, *values.values()][-1], Array)


def _holds(kind: Any, value: Value) -> bool:
    return any(isinstance(leaf, kind) for leaf in leaves(value))


def _is_pure(function: Any) -> bool:
    module = getattr(function, "__module__", None) or ""
    return (
        any(function is known for known in PURE)
        or isinstance(getattr(function, "__self__", None), PURE_METHODS)
        or (module.startswith(PURE_MODULES) and "random" not in module)
    )


def _is_foreign(function: FunctionType) -> bool:
    """Python's own library may read the clock or draw a random number."""
    return function.__module__.partition(".")[0] in sys.stdlib_module_names
