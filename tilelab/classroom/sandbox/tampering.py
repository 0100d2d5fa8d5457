"""Noticing that a student's code has changed tilelab itself, and with it what a trace means."""

import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import compress
from types import FunctionType
from typing import Any


class Facts:
    """Values that `read(owner, name)` has to go on giving.

    There are thousands, and they are read twice for each check. So they are kept in columns,
    which `map` goes through ten times as fast as a loop would.
    """

    def __init__(self, read: Callable[[Any, str], Any]) -> None:
        self.read = read
        self.labels: list[str] = []
        self.owners: list[Any] = []
        self.names: list[str] = []
        self.values: list[Any] = []

    def add(self, label: str, owner: Any, name: str) -> None:
        self.labels.append(label)
        self.owners.append(owner)
        self.names.append(name)
        self.values.append(self.read(owner, name))

    def changed(self) -> Iterator[str]:
        now = map(self.read, self.owners, self.names)
        try:
            yield from compress(self.labels, map(operator.is_not, now, self.values))
        except KeyError:  # one has been deleted
            places = zip(self.labels, self.owners, self.names, strict=True)
            yield from (label for label, owner, name in places if name not in owner)


class Watch:
    """Remembers the functions, classes and constants of each tilelab module once it is loaded."""

    def __init__(self) -> None:
        self.seen: set[str] = set()  # modules, tilelab's or not
        self.modules: dict[str, Any] = {}
        self.bindings, self.code = Facts(operator.getitem), Facts(getattr)
        self.classes: list[tuple[str, Mapping[str, Any], set[str]]] = []
        self.take_in()

    def changed(self) -> str | None:
        """The name of something that is no longer as it was."""
        found = next(self._changes(), None)
        self.take_in()
        return found

    def take_in(self) -> None:
        """Remember the modules that have been loaded since the last time."""
        for name in sorted(sys.modules.keys() - self.seen):
            self.seen.add(name)
            if name.partition(".")[0] == "tilelab":
                self.modules[name] = sys.modules[name]
                self._remember(name, sys.modules[name], name)

    def _changes(self) -> Iterator[str]:
        yield from (name for name, was in self.modules.items() if sys.modules.get(name) is not was)
        yield from self.bindings.changed()
        yield from self.code.changed()
        for label, members, names in self.classes:  # a new method can hide an inherited one
            if len(members) != len(names):  # none is gone, since each is among the bindings
                yield from (f"{label}.{x}" for x in members.keys() - names if callable(members[x]))

    def _remember(self, label: str, owner: Any, module: str) -> None:
        members = vars(owner)  # which shows later changes too
        for name, value in list(members.items()):
            if name.startswith("__") and not isinstance(owner, type):
                continue  # Python's own bookkeeping, which a reload renews
            self.bindings.add(f"{label}.{name}", members, name)
            if isinstance(value, FunctionType):
                self.code.add(f"{label}.{name}", value, "__code__")
            elif isinstance(value, type) and value.__module__ == module and label == module:
                self.classes.append((f"{label}.{name}", vars(value), set(vars(value))))
                self._remember(f"{label}.{name}", value, module)
