"""Masks that hide nothing but overhang, such as the `rows < n` that Triton needs on every load.

Such an access moves a whole box. With its mask taken out of the trace, it has the same estimate as
a plain one, and is as quick to count and to run.
"""

from collections import defaultdict

import numpy as np

from tilelab.executors.lanes import total
from tilelab.trace.accesses import Box
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import Op, larger, smaller
from tilelab.trace.regions import Site


def drop_idle_masks(launch: Launch) -> None:
    """Each place in the kernel is judged over the whole launch, however that was grouped."""
    masked: dict[Site, list[tuple[Group, Op, int]]] = defaultdict(list)
    for group in launch.groups:
        for op, moved in zip(group.written_ops, group.useful, strict=True):
            if op.is_irregular and isinstance(op.access, Box) and not op.access.assumed:
                masked[Site.of(op)].append((group, op, moved))
    for uses in masked.values():
        if all(_moves_its_box(launch, *use) for use in uses):
            for _, op, _ in uses:
                op.access = Box(op.start)


def _moves_its_box(launch: Launch, group: Group, op: Op, moved: int) -> bool:
    """A tile that misses its array needs its mask, since a plain one may not."""
    axes = zip(op.start, op.shape, launch.arrays[op.array].shape, strict=True)
    inside = [smaller(first + side, extent) - larger(first, 0) for first, side, extent in axes]
    return all(np.min(x) > 0 for x in inside) and total(inside, group.lanes) == moved
