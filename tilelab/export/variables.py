"""The variables of one Python call, and the Triton variables that stand for them."""

import ast
import builtins
import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType
from typing import Any

from tilelab.export import joining
from tilelab.export.joining import conformed, filled, is_slot, needs_variable, slots_of, type_of
from tilelab.export.sources import Source, assigned
from tilelab.export.values import (
    Lost,
    NotConstant,
    Number,
    Refusal,
    Symbol,
    Value,
    code_of,
    is_number,
    leaves,
    mapped,
    plain,
    words,
)
from tilelab.export.writing import Function


class Variables:
    """`outer` is where other names are looked up: the enclosing call, or the function itself."""

    def __init__(
        self, out: Function, source: Source, node: Any, outer: "Variables | FunctionType"
    ) -> None:
        self.out, self.source, self.node, self.outer = out, source, node, outer
        self.counts = assigned(node.body if isinstance(node, ast.FunctionDef) else [])
        self.values: dict[str, Value] = {}
        self.spelled: dict[str, str] = {}  # Triton's name for each, where it has one
        self.pins: dict[str, tuple[Value, str]] = {}  # slots that an open loop or `if` carries
        self.returns: list[Value] = []

    def lookup(self, name: str) -> Value:
        if isinstance(value := self.values.get(name), Lost):
            raise NotConstant(value.why)
        if name in self.values:
            return value
        if name in self.counts:
            raise Refusal(
                f"{name} may have no value yet. Give it one before the loop or the `if`, with "
                "tl.zeros or tl.full if it is a tile"
            )
        if isinstance(self.outer, Variables):
            return self.outer.lookup(name)
        cells = dict(
            zip(self.outer.__code__.co_freevars, self.outer.__closure__ or (), strict=True)
        )
        names = {**vars(builtins), **self.outer.__globals__}
        if name not in cells and name not in names:
            raise Refusal(f"name {name!r} is not defined")
        value = plain(cells[name].cell_contents if name in cells else names[name])
        return self.out.global_number(name, value) if type(value) in (int, float) else value

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes back everything that is written after this call."""
        saved = [
            (one, {name: _copied(x) for name, x in vars(one).items()})
            for one in (self, self.out, self.out.module)
        ]

        def restore() -> None:
            for one, state in saved:
                vars(one).update({name: _copied(x) for name, x in state.items()})

        return restore

    @contextmanager
    def active(self) -> Iterator[None]:
        self.out.frames.append(self)
        yield
        self.out.frames.pop()

    def is_read(self, variable: str) -> bool:
        """Whether any value that Python still holds depends on this Triton variable."""
        frames = []
        for frame in self.out.frames:
            while isinstance(frame, Variables):
                frames.append(frame)
                frame = frame.outer
        held = (x for frame in frames for x in leaves(frame.values) if isinstance(x, Symbol))
        return any(variable in words(leaf.code) for leaf in held)

    def bind(self, pairs: list[tuple[str, Value]], *, aliases: bool = False) -> None:
        """Assign all at once. With `aliases`, what already has a variable gets no second one."""
        out, patterns, codes = self.out, {}, {}
        for name, value in dict(pairs).items():
            patterns[name], codes[name] = self._pattern(name, value, aliases)
        self.values |= patterns
        sources = [code for one in codes.values() for code in one]
        if sources and sources == out.temporaries() and not any(map(self.is_read, sources)):
            sources = [out.take_back()]
        names = {
            name: [self._variable(label, slot) for label, slot in slots_of(pattern, name)]
            for name, pattern in patterns.items()
        }
        out.assign([variable for one in names.values() for variable in one], sources)
        for name, pattern in patterns.items():
            self.values[name] = filled(out, pattern, names[name]) if names[name] else pattern
            if is_number(pattern) and not names[name] and not aliases:
                self._declare_constant(name, pattern)

    def _pattern(self, name: str, value: Value, aliases: bool) -> tuple[Value, list[str]]:
        """The value with a slot for each part that gets a variable, and the code for those."""
        if name in self.pins and (is_number(value) or isinstance(value, Symbol)):
            slot = self.pins[name][0]
            try:
                fits = type_of(joining.merged(self.out, slot, value)) == type_of(slot)
            except NotConstant:
                fits = False
            if fits and needs_variable(self.out, value) and isinstance(value, Number):
                wide = replace(value, code="", wide=slot.wide, example=type(slot.example)(1))
                pattern = replace(wide, example=value.example if value.key else wide.example)
                return pattern, conformed(self.out, slot, value)
            if fits and not isinstance(value, Symbol):
                return slot, conformed(self.out, slot, value)
        codes = []

        def slot_for(leaf: Value, _: str) -> Value:
            if not needs_variable(self.out, leaf):
                return leaf
            is_result = not aliases and (leaf is value or leaf.code in self.out.temporaries())
            if leaf.code.isidentifier() and not is_result:
                return leaf
            codes.append(leaf.code)
            return replace(leaf, code="")

        pattern = mapped(value, slot_for)
        return (pattern if codes else value), codes

    def _variable(self, label: str, slot: Value) -> str:
        """The student's own name, unless Triton still needs the old value, or its old type."""
        pinned, choices = self.pins.get(label), []
        if pinned and type_of(pinned[0]) == type_of(slot):
            choices.append(pinned[1])
        if self.spelled.get(label) in self.out.own:
            choices.append(self.spelled[label])
        variable = next((x for x in choices if not self.is_read(x)), "")
        if not variable:
            self.out.own.add(variable := self.out.fresh(label))
        self.spelled[label] = variable
        return variable

    def _declare_constant(self, name: str, value: Value) -> None:
        """A constexpr cannot be assigned twice, so then its formula is used in its place."""
        if self.counts[name] != 1 or isinstance(value, bool) or self is not self.out.frames[0]:
            return
        if code_of(value) == name:
            return
        variable = self.out.fresh(name)
        self.out.emit(f"{variable}: tl.constexpr = {code_of(value)}", optional=(variable,))
        if not isinstance(value, Number):
            value = Number("", value, code_of(value), natural=value >= 0)
        self.values[name] = replace(value, code=variable)
        self.out.known[variable] = value.key

    def pin(self, patterns: dict[str, Value], *, start: bool) -> dict[str, list[str]]:
        """Choose the variables that a loop or an `if` carries. With `start`, give them values."""
        out, old = self.out, self.values
        self.values = old | patterns
        variables: dict[str, list[str]] = {}
        for name, pattern in patterns.items():
            slots, before = slots_of(pattern, name), old.get(name)
            same = is_slot(pattern) and type(before) is type(pattern)
            if not start and not (same and _same_type(before, pattern)):
                variables[name] = [out.fresh(label) for label, _ in slots]
                out.own.update(variables[name])
                continue
            self.values |= {x: (y, old.get(x)) for x, y in patterns.items() if x != name}
            variables[name] = [self._variable(label, slot) for label, slot in slots]
            self.values = old | patterns
            out.assign(variables[name], conformed(out, pattern, before))
            old = old | {name: filled(out, pattern, variables[name])}
        self.values = old
        for name, pattern in patterns.items():
            self.pins.pop(name, None)
            if is_slot(pattern):
                self.pins[name] = pattern, variables[name][0]
            out.forget(variables[name])
        return variables

    def hand_over(self, patterns: dict[str, Value], variables: dict[str, list[str]]) -> None:
        """At the end of a path, put each value in the variable that carries it."""
        pairs = [
            (variable, code)
            for name, pattern in patterns.items()
            if variables[name]
            for variable, code in zip(
                variables[name], conformed(self.out, pattern, self.values[name]), strict=True
            )
            if variable != code
        ]
        self.out.assign([x for x, _ in pairs], [code for _, code in pairs])


def _same_type(value: Value, slot: Value) -> bool:
    return isinstance(value, Number) or type_of(value) == type_of(slot)


def _copied(value: Any) -> Any:
    return copy.copy(value) if isinstance(value, list | dict | set) else value
