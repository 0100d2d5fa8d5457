"""Python state that a kernel can reach, and that one program could change for the next.

`fast` and `count` call a kernel once for many programs, so they would miss such changes. We look
through the arguments, and through the globals and closures that the kernel's code names.
"""

import functools
import operator
import random
import types
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tilelab.deadline import is_students
from tilelab.executors.call import Call

MOST_WATCHED = 10_000  # objects; a kernel that can reach more is taken to leave the rest alone
PLAIN = {int, float, bool, str, bytes, type(None), range, slice}
RANDOM_MODULES = ("random", "secrets", "numpy.random")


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
        for name, value in call.arguments.items():
            self._visit(name, value)
        self._of_arguments = len(self._watches)
        self._visit(call.name, call.function)

    def changed_argument(self) -> str | None:
        return next((x.name for x in self._watches[: self._of_arguments] if x.has_changed()), None)

    def changed(self) -> str | None:
        return next((x.name for x in self._watches if x.has_changed()), None)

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
            return [(f"{name}.{x}", item, tuple(set(names) - {x})) for x, item in found]
        elif type(value).__module__.startswith("tilelab.") and not isinstance(value, tuple):
            pass
        elif isinstance(value, Iterator):
            self.unrepeatable = self.unrepeatable or f"{name} is an iterator, and gets used up"
        elif isinstance(value, types.FunctionType):
            return self._in_function(value)
        elif isinstance(value, functools.partial):
            parts = value.func, value.args, value.keywords
        elif callable(value) and hasattr(value, "__self__"):
            parts = value.__self__, getattr(value, "__func__", None)
        elif isinstance(value, np.ndarray):
            if value.flags.writeable and value.size <= MOST_WATCHED:
                self._watches.append(Watch(name, value.copy, functools.partial(np.copyto, value)))
        elif isinstance(value, dict | list | set | deque | tuple):
            if len(value) <= MOST_WATCHED:
                parts = value.values() if isinstance(value, dict) else value
                if not isinstance(value, tuple):
                    self._watches.append(_on_container(name, value))
        elif isinstance(getattr(value, "__dict__", None), dict):
            methods = vars(type(value)).values()
            parts = vars(value), *(x for x in methods if isinstance(x, types.FunctionType))
        return [(name, part, names) for part in parts if type(part) not in PLAIN]

    def _in_function(self, function: types.FunctionType) -> list[tuple[str, Any, Any]]:
        code, found = function.__code__, list[tuple[str, Any]]()
        names = _names(code) if is_students(code) else ()
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                found.append((name, cell.cell_contents))
            except ValueError:  # it has not been assigned yet
                continue
            self._watches.append(_on_cell(name, cell))
        for name in names:
            if name in function.__globals__:
                found.append((name, function.__globals__[name]))
                self._watches.append(_on_global(name, function.__globals__))
        found += [(function.__name__, x) for x in (function.__defaults__, function.__kwdefaults__)]
        return [(name, value, names) for name, value in found]


@functools.lru_cache(256)
def _names(code: types.CodeType) -> tuple[str, ...]:
    inner = (name for x in code.co_consts if isinstance(x, types.CodeType) for name in _names(x))
    return tuple({*code.co_names, *inner})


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


def _on_global(name: str, names: dict[str, Any]) -> Watch:
    return Watch(name, lambda: [names.get(name)], lambda x: names.update({name: x[0]}))
