"""Noticing that a student's code has changed tilelab itself, and with it what a trace means."""

import sys
from collections.abc import Iterator
from types import FunctionType
from typing import Any


class Watch:
    """Remembers the functions, classes and constants of each tilelab module once it is loaded."""

    def __init__(self) -> None:
        self.modules: dict[str, Any] = {}
        self.facts: list[tuple[str, Any, str, Any]] = []  # a label, an owner, a name and its value
        self.code: list[tuple[str, FunctionType, Any]] = []
        self.classes: list[tuple[str, type, set[str]]] = []
        self.changed()

    def changed(self) -> str | None:
        """The name of something that is no longer as it was."""
        found = next(self._changes(), None)
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == "tilelab" and name not in self.modules:
                self.modules[name] = module
                self._remember(name, module, name)
        return found

    def _changes(self) -> Iterator[str]:
        yield from (name for name, was in self.modules.items() if sys.modules.get(name) is not was)
        for label, owner, name, value in self.facts:
            if vars(owner).get(name, self) is not value:
                yield f"{label}.{name}"
        yield from (label for label, function, code in self.code if function.__code__ is not code)
        for label, kind, names in self.classes:  # a new method can hide an inherited one
            added = (name for name in vars(kind).keys() - names if callable(vars(kind)[name]))
            yield from (f"{label}.{name}" for name in added)

    def _remember(self, label: str, owner: Any, module: str) -> None:
        for name, value in list(vars(owner).items()):
            if name.startswith("__") and not isinstance(owner, type):
                continue  # Python's own bookkeeping, which a reload renews
            self.facts.append((label, owner, name, value))
            if isinstance(value, FunctionType):
                self.code.append((f"{label}.{name}", value, value.__code__))
            elif isinstance(value, type) and value.__module__ == module and label == module:
                self.classes.append((f"{label}.{name}", value, set(vars(value))))
                self._remember(f"{label}.{name}", value, module)
