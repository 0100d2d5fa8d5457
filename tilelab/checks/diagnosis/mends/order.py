"""Which mends to try first. There is time for only a few hundred."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import NamedTuple, cast

from tilelab.checks.diagnosis.mends import operators, places, statements, tiles, words
from tilelab.checks.diagnosis.mends.mend import COMMON, REMOTE, Mend, overlap
from tilelab.checks.diagnosis.mends.source import ARRAY, TILE, Source, called
from tilelab.trace.ops import Line

# Where two changes both work, the earlier suggester's is the plainer account of the slip.
SUGGESTERS = (
    tiles.reductions,
    tiles.broadcasts,
    operators.rounding,
    words.functions,
    operators.signs,
    operators.exchanges,
    tiles.arguments,
    places.masks,
    statements.assignments,
    places.stale_tiles,
    places.shadows,
    places.other_axes,
    words.variables,
    words.numbers,
    operators.extras,
    words.expressions,
    words.strings,
    tiles.epilogues,
    statements.moves,
    statements.updates,
    statements.second_passes,
    places.counts,
    operators.brackets,
    operators.reach,
    operators.crossings,
    tiles.steps,
    operators.terms,
)

PLACES: dict[str, float] = {"loop": 0.8, "shape": 2, "grid": 2, "address": 2}
PLACES |= dict.fromkeys(("index", "indices", "offset"), 0.4)


class Clue(NamedTuple):
    """What the symptom suggests about the slip."""

    line: Line | None = None
    in_places: bool | None = None  # whether it is in where tiles lie, or in what is computed
    numbers: tuple[float, ...] = ()  # that the specification uses
    loose: bool = False  # whether a result can be right though a number in the answer is not
    is_formula: bool = False  # whether the answer is a plain function, with no trace to go by


NO_CLUE = Clue()


def in_order(sources: list[Source], clue: Clue) -> Iterator[tuple[Mend, ...]]:
    """Single mends, and the same mend in several places, the likeliest first."""
    mends = [
        mend._replace(rank=mend.rank + _handicap(mend, sources[0], clue))
        for suggest in (*SUGGESTERS, partial(words.constants, known=clue.numbers))
        for source in sources
        for node in source.nodes
        for mend in suggest(source, node)
        if not (clue.loose and _is_tuning(mend))
    ]
    habits: dict[object, list[Mend]] = defaultdict(list)
    for mend in (mend for mend in mends if not mend.cure or mend.cause == "stale-value"):
        habits[
            mend.slip,
            mend.cure,
            mend.source.role(mend.node),
            called(mend.source.parents[mend.node]),
        ].append(mend)
    for mend in mends:
        if mend.habit is not None:
            habits[mend.cause, mend.habit].append(mend)
    ranked: list[tuple[float, tuple[Mend, ...]]] = [(mend.rank, (mend,)) for mend in mends]
    for same in (same for same in habits.values() if len(same) > 1):
        rank = min(mend.rank for mend in same)
        ranked.append((rank + 0.55, tuple(same)))
        for size in sorted({2, len(same) - 1}) if 2 < len(same) <= 6 else ():
            ranked += [(rank + 1.3, some) for some in combinations(same, size)]
    common = [mend for mend in mends if mend.rank <= COMMON]
    ranked += [(REMOTE + 1, pair) for pair in combinations(common, 2)]  # two different slips
    ranked.sort(key=lambda pair: pair[0])
    return (some for _, some in ranked if not overlap(some))


def _handicap(mend: Mend, answer: Source, clue: Clue) -> float:
    source, node = mend.source, mend.node
    late: float = source is not answer and not source.has_tiles  # a helper is less often wrong
    if clue.line and clue.line[:2] == (source.start.file, source.start.number + node.lineno - 1):
        late -= 0.4
    if clue.in_places is None or not isinstance(node, ast.expr) or source.sort(node) == ARRAY:
        return late
    if (role := source.role(node)) in PLACES:
        return late + (-0.4 if clue.in_places else PLACES[role])
    parts = (x for x in (node, *source.around(node)) if not isinstance(x, ast.stmt | ast.Tuple))
    computes = any(source.sort(part) == TILE for part in parts)
    return late + 1.5 * (clue.in_places and computes and mend.cause != "stale-value")


def _is_tuning(mend: Mend) -> bool:
    """Whether it only nudges a number or a threshold. One such nudge may pass by luck."""
    if isinstance(node := mend.node, ast.Compare):
        returns = (x.value for x in mend.source.nodes if isinstance(x, ast.Return) and x.value)
        chooses = any(isinstance(x, ast.Constant | ast.IfExp) for x in returns)
        return chooses and ("<" in mend.slip) != (">" in mend.slip)
    numbers = (x.value for x in getattr(node, "elts", [node]) if isinstance(x, ast.Constant))
    return any(type(number) in (int, float) and cast(float, number) > 4 for number in numbers)
