"""Counting a student's kernel quickly enough for a slider, on a smaller problem if need be."""

from collections.abc import Callable, Sequence

from tilelab.executors.recording import record
from tilelab.trace.ops import Shape
from tilelab.trace.summary import Trace

MOST_TILES = (2, 8, 32, 128)  # along any one axis; each is tried if the last was cheap enough
MOST_OPS, MOST_PROGRAMS = 6000, 70_000


def count_within_limits(
    launch: Callable[[Shape], object], sizes: Shape, tile: Sequence[int]
) -> tuple[Trace, Shape]:
    """Count `launch(sizes)`, or a problem with fewer tiles and the same edges. Says which."""
    before = (1, 1)
    for most in MOST_TILES:
        counted = tuple(
            min(size, (most - 1) * side + (size - 1) % side + 1)
            for size, side in zip(sizes, tile, strict=True)
        )
        with record(executor="count") as trace:
            launch(counted)
        ops, programs = max(1, sum(one.effort for one in trace.launches)), max(1, trace.programs)
        # Suppose that the next step grows the cost as much as the last one did.
        too_dear = ops * ops / before[0] > MOST_OPS or programs**2 / before[1] > MOST_PROGRAMS
        if counted == sizes or (too_dear and most != MOST_TILES[0]):
            break
        before = ops, programs
    return trace, counted
