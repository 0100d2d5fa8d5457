"""Python state that a kernel can reach, and that one program could change for the next.

`fast` and `count` call a kernel once for many programs, so they would miss such changes. We look
through the arguments, and through the globals and closures that the kernel's code names.
"""

import dis
import functools
import operator
import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tilelab.deadline import LIBRARIES, is_students
from tilelab.executors.call import Call

MOST_WATCHED = 10_000  # objects; a kernel that can reach more is taken to leave the rest alone
PLAIN = {int, float, bool, str, bytes, type(None), range, slice}
RANDOM_MODULES = ("random", "secrets", "numpy.random")
HEAP_TYPE = 1 << 9  # a flag of every class that a `class` statement makes


class Watch:
    """One mutable thing, with a note of what it held."""

    def __init__(self, name: str, look: Callable[[], Any], restore: Callable[[Any], Any]) -> None:
        self.name, self.look, self.before = name, look, look()
        self.restore = functools.partial(restore, self.before)

    def has_changed(self) -> bool:
        before, now = self.before, self.look()
        if isinstance(before, np.ndarray):
            return bool(before.tobytes() != now.tobytes())
        return len(before) != len(now) or any(map(operator.is_not, before, now))


class State:
    def __init__(self, call: Call) -> None:
        self.unrepeatable: str | None = None  # something whose state cannot be put back
        self._seen: dict[int, object] = {}
        self._watches: list[Watch] = []
        self._consulted: set[str] = set()  # globals and closures that are more than a log
        for name, value in call.arguments.items():
            self._visit(name, value)
        self._of_arguments = len(self._watches)
        self._visit(call.name, call.function)

    def changed_argument(self) -> str | None:
        return next((x.name for x in self._watches[: self._of_arguments] if x.has_changed()), None)

    def changed(self) -> str | None:
        return next((x.name for x in self._watches if x.has_changed()), None)

    def changed_and_consulted(self) -> bool:
        roots = (x.name.partition(".")[0] for x in self._watches if x.has_changed())
        return not self._consulted.isdisjoint(roots)

    def restore(self) -> None:
        for watch in self._watches:
            if watch.has_changed():
                watch.restore()

    def _visit(self, name: str, value: Any, names: tuple[str, ...] = ()) -> None:
        """`names` are those that the code which can see `value` uses, as attributes too."""
        waiting = [(name, value, names)]
        while waiting and len(self._seen) < MOST_WATCHED:
            name, value, names = waiting.pop()
            if type(value) in PLAIN or id(value) in self._seen:
                continue
            if not isinstance(value, types.ModuleType):  # other code may use other parts of it
                self._seen[id(value)] = value
            waiting += self._inside(name, value, names)

    def _inside(self, name: str, value: Any, names: tuple[str, ...]) -> list[tuple[str, Any, Any]]:
        """Watch `value` if it can change, and list what can be reached through it."""
        module = getattr(value, "__name__", "") if isinstance(value, types.ModuleType) else ""
        parts: Any = ()
        if _is_random(value) or module in RANDOM_MODULES or (value is np and "random" in names):
            self.unrepeatable = self.unrepeatable or f"{name} draws random numbers"
        elif module:
            found = [(x, vars(value)[x]) for x in names if x in vars(value)]
            if _is_users(module):
                self._watches += [_on_global(f"{name}.{x}", x, vars(value)) for x, _ in found]
            return [(f"{name}.{x}", item, tuple(set(names) - {x})) for x, item in found]
        elif type(value).__module__.startswith("tilelab.") and not isinstance(value, tuple):
            parts = [vars(value)] if callable(value) and _wraps(value) else ()
        elif isinstance(value, Iterator):
            self.unrepeatable = self.unrepeatable or f"{name} is an iterator, and gets used up"
        elif isinstance(value, types.FunctionType):
            return self._in_function(value)
        elif isinstance(value, functools.partial):
            parts = value.func, value.args, value.keywords
        elif isinstance(value, type):
            if value.__flags__ & HEAP_TYPE and _is_users(value.__module__):
                own = vars(value)
                self._watches.append(_on_attributes(name, value, [x for x in own if x[:2] != "__"]))
                parts = *own.values(), *value.__bases__
        elif isinstance(value, classmethod | staticmethod | property):
            parts = [value.fget if isinstance(value, property) else value.__func__]
        elif callable(value) and hasattr(value, "__self__"):
            parts = value.__self__, getattr(value, "__func__", None)
        elif isinstance(value, np.ndarray):
            if value.flags.writeable and value.size <= MOST_WATCHED:
                self._watches.append(Watch(name, value.copy, functools.partial(np.copyto, value)))
        elif isinstance(value, dict | list | set | deque | bytearray | tuple):
            if len(value) <= MOST_WATCHED:
                parts = value.values() if isinstance(value, dict) else value
            if not isinstance(value, tuple):
                self._watches.append(_on_container(name, value))
        else:
            slots = _slots(value)
            self._watches += [_on_attributes(name, value, slots)] if slots else []
            parts = type(value), *(getattr(value, x, None) for x in ("__dict__", *slots))
        return [(name, part, names) for part in parts if type(part) not in PLAIN]

    def _in_function(self, function: types.FunctionType) -> list[tuple[str, Any, Any]]:
        code, found = function.__code__, list[tuple[str, Any]]()
        names = _names(code) if is_students(code) else ()
        if is_students(code):
            consulted, imported = _uses(code)
            self._consulted |= consulted
            found += [(x, sys.modules.get(x)) for x in imported]
            found.append((function.__name__, vars(function)))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                found.append((name, cell.cell_contents))
            except ValueError:  # it has not been assigned yet
                continue
            self._watches.append(_on_cell(name, cell))
        for name in names:
            if name in function.__globals__:
                found.append((name, function.__globals__[name]))
                self._watches.append(_on_global(name, name, function.__globals__))
        found += [(function.__name__, x) for x in (function.__defaults__, function.__kwdefaults__)]
        return [(name, value, names) for name, value in found]


@functools.lru_cache(256)
def _names(code: types.CodeType) -> tuple[str, ...]:
    inner = (name for x in code.co_consts if isinstance(x, types.CodeType) for name in _names(x))
    return tuple({*code.co_names, *inner})


@functools.lru_cache(256)
def _uses(code: types.CodeType) -> tuple[set[str], set[str]]:
    """The outer variables that some code consults, and the modules that it imports.

    A variable is not consulted by `log.append(x)`, or by `calls += 1`.
    """
    steps = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
    consulted, imported = set(), {x.argval for x in steps if x.opname == "IMPORT_NAME"}
    for at, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            after = [(x.opname, x.argval) for x in steps[at + 1 : at + 4]]
            counts = after[2:] == [(step.opname.replace("LOAD", "STORE"), step.argval)]
            if not (counts or after[0][1] in ("append", "add", "extend")):
                consulted.add(step.argval)
    for inner in (_uses(x) for x in code.co_consts if isinstance(x, types.CodeType)):
        consulted, imported = consulted | inner[0], imported | inner[1]
    return consulted, imported


def _is_users(module: str) -> bool:
    return not (getattr(sys.modules.get(module), "__file__", None) or "").startswith(LIBRARIES)


def _wraps(value: object) -> bool:
    """Whether it is a kernel, which takes attributes as its function would."""
    return "__wrapped__" in getattr(value, "__dict__", ())


def _slots(value: object) -> list[str]:
    classes = (x for x in type(value).__mro__ if "__slots__" in vars(x) and _is_users(x.__module__))
    members = (item for x in classes for item in vars(x).values())
    return [x.__name__ for x in members if isinstance(x, types.MemberDescriptorType)]


def _is_random(value: object) -> bool:
    return isinstance(value, random.Random) or type(value).__module__.startswith("numpy.random")


def _on_container(name: str, value: Any) -> Watch:
    def look() -> list[Any]:
        return [*value, *value.values()] if isinstance(value, dict) else [*value]

    def restore(items: list[Any]) -> None:
        value.clear()
        if isinstance(value, dict):
            for key, item in zip(items, items[len(items) // 2 :], strict=False):
                value[key] = item
        else:
            (value.update if isinstance(value, set) else value.extend)(items)

    return Watch(name, look, restore)


def _on_cell(name: str, cell: types.CellType) -> Watch:
    return Watch(name, lambda: [cell.cell_contents], lambda x: setattr(cell, "cell_contents", x[0]))


def _on_global(name: str, key: str, names: dict[str, Any]) -> Watch:
    return Watch(name, lambda: [names.get(key)], lambda x: names.update({key: x[0]}))


def _on_attributes(name: str, owner: object, keys: list[str]) -> Watch:
    """Those of a class, or the slots of an object."""

    def look() -> list[Any]:
        is_class = isinstance(owner, type)
        return [vars(owner).get(x) if is_class else getattr(owner, x, None) for x in keys]

    def restore(items: list[Any]) -> None:
        for key, before, now in zip(keys, items, look(), strict=True):
            if now is not before:
                setattr(owner, key, before)

    return Watch(name, look, restore)
