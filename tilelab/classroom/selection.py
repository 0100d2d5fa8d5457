"""Which of a notebook's statements have to run for some names to get their values."""

import builtins
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from tilelab.checks.borrowing import is_numpy
from tilelab.classroom.statements import Statement


def needed(
    statements: Sequence[Statement],
    names: Iterable[str],
    *,
    changes: bool = True,
    supplied: Collection[str] = (),
) -> list[Statement]:
    """The statements that bind `names`, or any name that those read, and so on.

    With `changes`, also those that might change such a value in place, as `cases.append(...)`
    does: any that uses it, directly or through a function, unless it is `supplied` and only shows
    it.
    """
    binders, readers = defaultdict(list), defaultdict(list)
    for one in statements:
        for name in one.binds:
            binders[name].append(one)
        for name in one.reads:
            readers[name].append(one)
    chosen: set[Statement] = set()
    wanted, used = [*names, "*"], list[str]()
    seen_wanted, seen_used = set[str](), set[str]()

    def choose(one: Statement) -> None:
        if one not in chosen and not one.checks:
            chosen.add(one)
            wanted.extend(one.reads)

    while wanted or used:
        if wanted and (name := wanted.pop()) not in seen_wanted:
            seen_wanted.add(name)
            for one in binders[name]:
                choose(one)
            if changes and any(not one.is_definition for one in binders[name]):
                used.append(name)
        if used and (name := used.pop()) not in seen_used:
            seen_used.add(name)
            for one in readers[name]:
                if one.is_definition:
                    used.extend(one.binds)
                elif not (one.shows and one.spelling in supplied):
                    choose(one)
    return [one for one in statements if one in chosen]


def members_used(statements: Sequence[Statement], answer: str) -> list[str]:
    """What an answer's statements look up after a dot, or import and then use.

    One import may serve several exercises, so only the names that these statements read count.
    """
    reads = {answer, *(name for one in statements for name in one.reads)}
    unbound = reads.difference(dir(builtins), *(one.binds for one in statements))
    used = {name for one in statements if not one.imports for name in one.members}
    for name, path in (item for one in statements for item in one.imports.items()):
        if name in reads and not is_numpy(path):
            used.update(path.split("."))
        elif name == "*" and unbound and path.startswith("tilelab."):
            used.update(path.split("."), unbound)
    return sorted(used)


def to_load(
    statements: Sequence[Statement], answers: Collection[str], supplied: Collection[str]
) -> list[Statement]:
    """All that the student wrote, but for checks and pictures, and whatever that needs."""
    own = {one for one in statements if not (one.checks or one.shows or one.spelling in supplied)}
    own.update(
        needed(
            statements, [*answers, *(name for one in own for name in one.reads)], supplied=supplied
        )
    )
    return [one for one in statements if one in own]


def as_checked(statements: Sequence[Statement], answer: str) -> Sequence[Statement] | None:
    """The statements up to the answer's check, if a later one could change what the answer does.

    A student may call the helpers of two exercises `kernel`, or end with `sum = 0`. Each check
    passes in the notebook, where it runs before those cells do. If the check has been deleted,
    stop where a name that the answer uses is given another meaning.
    """
    definitions = (at for at, one in enumerate(statements) if answer in one.binds)
    last, chosen = max(definitions, default=len(statements)), set(needed(statements, [answer]))
    uses = {name for one in chosen for name in one.reads}
    meanings = dict.fromkeys(dir(builtins), "")
    for at, one in enumerate(statements):
        redefines = any(meanings.get(x, one.spelling) != one.spelling for x in one.binds & uses)
        if at > last and (repr(answer) in one.spelling if one.checks else redefines):
            return None if chosen.isdisjoint(statements[at:]) else statements[:at]
        meanings |= dict.fromkeys(one.binds, one.spelling)
    return None
