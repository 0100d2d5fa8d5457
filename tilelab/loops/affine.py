"""Index arithmetic as sums of multiples: simplifying it, bounding it and evaluating it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tilelab.loops.ir import Apply, Const, Expr, For, Var, names, rewritten, substituted
from tilelab.loops.operators import meanings

Ranges: TypeAlias = Mapping[str, tuple[int, int]]
"""Each variable's least and greatest value."""

ON_ARRAYS = meanings(np, np.where)


class Sum(NamedTuple):
    """Each term is a variable, or something that is no sum, such as `f // 8`."""

    terms: dict[Expr, int]
    constant: int = 0

    def plus(self, other: "Sum", times: int = 1) -> "Sum":
        terms = dict(self.terms)
        for term, multiple in other.terms.items():
            terms[term] = terms.get(term, 0) + times * multiple
        return Sum({x: n for x, n in terms.items() if n}, self.constant + times * other.constant)

    def only(self, keep: Callable[[Expr], object]) -> "Sum":
        return Sum({term: multiple for term, multiple in self.terms.items() if keep(term)})

    @property
    def expr(self) -> Expr:
        total: Expr | None = None
        ordered = sorted(self.terms.items(), key=lambda pair: (pair[1] < 0, -abs(pair[1])))
        if self.constant:
            ordered.insert(
                0 if self.constant > 0 > max(self.terms.values(), default=0) else len(ordered),
                (Const(1), self.constant),
            )
        for term, multiple in ordered:
            size = multiple if total is None else abs(multiple)
            part = (
                Const(size)
                if term == Const(1)
                else term
                if size == 1
                else Apply("*", (term, Const(size)))
            )
            total = part if total is None else Apply("+" if multiple > 0 else "-", (total, part))
        return total or Const(0)


@lru_cache(maxsize=4096)
def as_sum(expr: Expr) -> Sum:
    if isinstance(expr, Const):
        return Sum({}, int(expr.value))
    if not isinstance(expr, Apply):
        return Sum({expr: 1})
    if expr.name == "if_then_else":
        return Sum({Apply(expr.name, tuple(map(simplified, expr.args))): 1})
    first, second, *_ = *map(as_sum, expr.args), Sum({})
    if expr.name in ("+", "-"):
        return _rejoined(first.plus(second, 1 if expr.name == "+" else -1))
    if expr.name == "neg":
        return Sum({}).plus(first, -1)
    if expr.name == "*" and not (first.terms and second.terms):
        many, factor = (first, second) if first.terms else (second, first)
        return Sum({}).plus(many, factor.constant)
    if expr.name in ("//", "%") and second == Sum({}, 1):
        return first if expr.name == "//" else Sum({})
    if not first.terms and not second.terms:
        return Sum({}, int(ON_ARRAYS[expr.name](first.constant, second.constant)))
    return Sum({Apply(expr.name, (first.expr, second.expr)): 1})


def _rejoined(total: Sum) -> Sum:
    """`f // 8 * 8 + f % 8` is `f`, which is what a split and then a fuse leave."""
    for term, multiple in total.terms.items():
        if isinstance(term, Apply) and term.name == "%" and isinstance(size := term.args[1], Const):
            pair = Sum({term: 1, Apply("//", term.args): int(size.value)})
            if total.terms.get(Apply("//", term.args)) == multiple * size.value:
                return _rejoined(total.plus(pair, -multiple).plus(as_sum(term.args[0]), multiple))
    return total


def simplified(expr: Expr) -> Expr:
    """With its indices tidied. Arithmetic on data is left exactly as it was written."""
    return rewritten(expr, lambda x: as_sum(x).expr if isinstance(x, Apply) and not x.dtype else x)


def with_values(expr: Expr, values: Mapping[str, Expr]) -> Any:
    return simplified(substituted(expr, values))


def evaluate(expr: Expr, values: Mapping[str, Any], how: Mapping[str, Any] = ON_ARRAYS) -> Any:
    """An index or a condition on indices."""
    if isinstance(expr, Apply):
        args = [evaluate(arg, values, how) for arg in expr.args]
        if expr.name == "cast":  # as in `i < 2.5`, or `T.abs(i - j) < 2`
            return np.asarray(args[0]).astype(expr.dtype)[()]
        return how[expr.name](*args)
    return values[expr.name] if isinstance(expr, Var) else expr.value  # type: ignore[union-attr]


def ranges_of(loops: Iterable[For]) -> dict[str, tuple[int, int]]:
    return {loop.var: (loop.start, loop.start + loop.extent - 1) for loop in loops}


def limit_of(condition: Expr) -> Sum | None:
    """What the condition keeps below 0, if it is of the kind that a split makes."""
    if isinstance(condition, Apply) and condition.name == "<" and not condition.args[0].dtype:
        return as_sum(condition.args[0]).plus(as_sum(condition.args[1]), -1)
    return None


def bounds(total: Sum, ranges: Ranges, guard: Sequence[Expr] = ()) -> tuple[int, int]:
    """No value is outside these. They are exact for the sums that splits make."""
    spans = [
        sorted(n * x for x in _term_bounds(term, ranges, guard)) for term, n in total.terms.items()
    ]
    low, high = (total.constant + sum(span[end] for span in spans) for end in (0, 1))
    for at, limit in enumerate(map(limit_of, guard)):
        if limit and limit.terms and limit.terms.keys() <= total.terms.keys():
            term, multiple = next(iter(limit.terms.items()))
            times = total.terms[term] // multiple
            rest = total.plus(limit, -times)
            if times > 0 and rest.terms.keys().isdisjoint(limit.terms):
                high = min(high, bounds(rest, ranges, guard[at + 1 :])[1] - times)
    return low, max(low, high)


def _term_bounds(term: Expr, ranges: Ranges, guard: Sequence[Expr]) -> tuple[int, int]:
    if isinstance(term, Var):
        return ranges[term.name]
    assert isinstance(term, Apply)
    first, second = (bounds(as_sum(arg), ranges, guard) for arg in term.args[-2:])
    if term.name == "%":
        size = second[0]
        return (
            (first[0] % size, first[1] % size)
            if first[0] // size == first[1] // size
            else (0, size - 1)
        )
    ends = [*first, *second]
    if term.name != "if_then_else":
        ends = [int(ON_ARRAYS[term.name](x, y)) for x in first for y in second]
    return min(ends), max(ends)


def iteration_number(loops: Sequence[For]) -> Expr:
    """`i_0 * 32 + i_1`: how many iterations of these loops, which start at 0, come before one."""
    return reduce(
        lambda total, loop: Sum({Var(loop.var): 1}).plus(total, loop.extent), loops, Sum({})
    ).expr


def within(expr: Expr, variables: Iterable[str]) -> bool:
    """Whether it depends on no others."""
    return names([expr]) <= set(variables)
