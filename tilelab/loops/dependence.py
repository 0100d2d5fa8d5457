"""Which iterations can touch the same element, and so which changes of order are safe.

One question answers all: if two iterations touch the same element, which loops must they agree on?
Those loops are *pinned*. An answer may miss a pinned loop, and never names one that is not.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tilelab.loops.accesses import Access, accesses
from tilelab.loops.affine import Sum, as_sum, bounds, evaluate, ranges_of, within
from tilelab.loops.ir import (
    Apply,
    Block,
    Body,
    Buffer,
    Expr,
    For,
    Path,
    Store,
    Var,
    along,
    is_under,
    loads,
    loops_along,
    parts,
    walk,
)

COMBINERS = ("+", "*", "min", "max")


def pinned(found: Sequence[Access], given: Collection[str]) -> set[str]:
    """The loops around all of `found` that are pinned, once the `given` ones are known to agree.

    In `i_0 * 32 + i_1`, with i_1 below 32, nothing else can make up for a change in i_0. So i_0 is
    pinned, and then so is i_1. And `f // 8` and `f % 8` together pin f.
    """
    common = [
        x[0] for x in zip(*(one.loops for one in found), strict=False) if all(y is x[0] for y in x)
    ]
    ranges = ranges_of(common)
    known: set[Expr] = {Var(x.var) for x in common if x.var in given or x.extent == 1}
    equal = [
        list(map(as_sum, axis)) for axis in zip(*(one.subscript for one in found), strict=True)
    ]

    def is_known(term: Expr) -> bool:
        return term in known or within(term, (x.name for x in known if isinstance(x, Var)))

    before = -1
    while before < (before := len(known) + len(equal)):
        for sums in equal:
            alike = (x for x in sums[0].terms if len({total.terms.get(x) for total in sums}) == 1)
            shared = {x: sums[0].terms[x] for x in alike if within(x, ranges)}
            for term, multiple in shared.items():
                fixed = Sum({x: n for x, n in shared.items() if x == term or is_known(x)})
                ends = [
                    bounds(total.plus(fixed, -1), ranges_of(one.loops), one.guard)
                    for total, one in zip(sums, found, strict=True)
                ]
                if max(high for _, high in ends) - min(low for low, _ in ends) < abs(multiple):
                    known.add(term)
        for term in list(known):
            if isinstance(term, Apply) and term.name == "%":
                low, high = bounds(as_sum(Apply("//", term.args)), ranges)
                whole = [as_sum(term.args[0])] * len(found)
                if (low == high or Apply("//", term.args) in known) and whole not in equal:
                    equal.append(whole)
    return {term.name for term in known if isinstance(term, Var)}


def shared_writes(body: Body, loop: Path) -> dict[str, list[Access]]:
    """The accesses under a loop to each buffer that it writes, unless that is made inside it."""
    inside = [one for one in accesses(body) if is_under(one.path, loop)]
    private = {x.name for path, x in walk(body) if isinstance(x, Buffer) and is_under(path, loop)}
    written, by_buffer = {one.buffer for one in inside if one.writes} - private, defaultdict(list)
    for one in inside:
        if one.buffer in written:
            by_buffer[one.buffer].append(one)
    return by_buffer


def contested(body: Body, loop: Path) -> list[str]:
    """The buffers on which different iterations of the loop may collide."""
    *outer, mine = (one.var for one in loops_along(body, loop))
    return [x for x, found in shared_writes(body, loop).items() if mine not in pinned(found, outer)]


class Reduction(NamedTuple):
    """`store` is `target = target <combiner> term`."""

    store: Store
    combiner: str
    term: Expr


def as_reduction(store: object) -> Reduction | None:
    if (
        isinstance(store, Store)
        and isinstance(store.value, Apply)
        and store.value.name in COMBINERS
    ):
        for total, term in (store.value.args, store.value.args[::-1]):
            if total == store.target and all(x.buffer != store.target.buffer for x in loads(term)):
                return Reduction(store, store.value.name, term)
    return None


def pure_reduction(block: Block, loops: Sequence[For]) -> Reduction | None:
    """The block as a reduction whose terms can be taken in any order, if it is one.

    With an `init`, that has to run exactly once for each element, on its very first iteration.
    """
    found = as_reduction(block.body[0]) if len(block.body) == 1 else None
    if not (found and block.init):
        return found
    first, summed = block.init[0], block.feeding("R")
    if block.init[1:] or not isinstance(first, Store) or first.target != found.store.target:
        return None
    starts = {loop.var: loop.start for loop in loops}
    axes = [axis.binding for axis in block.axes if axis.kind == "R"]
    if not all(within(x, starts) for x in (*block.bindings.values(), *block.guard)):
        return None
    write = next(one for one in accesses((block,), loops=tuple(loops)) if one.writes)
    tests = [x for x in block.guard if not within(x, starts.keys() - summed)]
    sound = (
        all(x.buffer != write.buffer for x in loads(first.value))
        and not any(Var(name) in parts(x) for x in write.subscript for name in summed)
        and all(evaluate(binding, starts) == 0 for binding in axes)
        and all(within(x, summed) and evaluate(x, starts) for x in tests)
        and pinned([write._replace(subscript=(*write.subscript, *axes))], ()) == set(starts)
    )
    return found if sound else None


def commutes(body: Body, found: Sequence[Access]) -> bool:
    """Whether these are all the work of one pure reduction."""
    *outer, last, _ = stmts = along(body, found[0].path)
    if isinstance(last, Block):
        own = all(is_under(one.path, found[0].path[:-1]) for one in found)
        return own and bool(pure_reduction(last, [x for x in outer if isinstance(x, For)]))
    return all(one.path == found[0].path for one in found) and bool(as_reduction(stmts[-1]))
