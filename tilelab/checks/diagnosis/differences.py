"""When no cause is found: where the values differ, and whatever else was observed."""

from collections.abc import Iterator

import numpy as np

from tilelab.checks.attempt import Attempt
from tilelab.checks.diagnosis.coverage import bounding_box
from tilelab.checks.diagnosis.shrinking import tile_sides
from tilelab.checks.verdict import Finding


def difference(run: Attempt) -> Finding:
    name, wrong = next(iter(run.wrong.items()))
    first = tuple(map(int, np.argwhere(wrong)[0]))
    pair = float(run.arrays[name][first]), float(run.trial.expected[name][first])
    spelt = ([f"{value:.{digits}g}" for value in pair] for digits in (5, 10, 17))
    got, expected = next((texts for texts in spelt if texts[0] != texts[1]), map(str, pair))
    return Finding(
        "unknown",
        f"No cause was found. {wrong.sum():,} of the {wrong.size:,} elements of {name} are wrong, "
        f"all within {bounding_box(name, wrong)}. The first is {name}{list(first)}: it is {got} "
        f"and should be {expected}." + "".join(f"\nA clue: {clue}." for clue in _clues(run, name)),
    )


def _clues(run: Attempt, name: str) -> Iterator[str]:
    got, expected = run.arrays[name].astype(float), run.trial.expected[name]
    if (~np.isfinite(got) & np.isfinite(expected)).any():
        yield "some are NaN or infinite, as an overflow, inf - inf or 0 / 0 would give"
    elif expected.size > 1 and np.isfinite(expected).all() and expected.any():
        factor = np.vdot(got, expected) / np.vdot(expected, expected)
        if factor and not run.trial.wrong(name, got / factor).any():
            yield f"every element is {factor:.3g} times what it should be"
    case = run.trial.case
    for axis, side in tile_sides(run).items():
        even = {**case, axis: -(-case[axis] // side) * side}
        if even != case and run.on(even).right:
            yield f"it is right with {axis}={even[axis]}, where no tile overhangs"
