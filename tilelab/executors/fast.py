"""The `fast` executor: count a launch, and then run its recorded ops for whole blocks of programs.

The count finds the groups of programs that agree, any error, and any program that depends on
another's writes, all before an array is touched. It is also the launch's trace. The count of a
small launch is kept, in case the same launch comes again on other data.
"""

from collections.abc import Hashable
from typing import NoReturn

from tilelab.executors import block, step
from tilelab.executors.atomics import OrderLost
from tilelab.executors.call import Call
from tilelab.executors.count import Abandoned, Count
from tilelab.executors.fingerprints import fingerprint
from tilelab.executors.history import History
from tilelab.executors.survey import MustStep, Survey, survey
from tilelab.language.program import user_line
from tilelab.trace.hazards import find_hazards
from tilelab.trace.launch import Launch

MOST_KEPT, KEPT_OPS, KEPT_PROGRAMS = 64, 1024, 4096  # launches, and the size of each

kept: dict[Hashable, block.Blocks] = {}
"""By fingerprint, with the most recently used last. They hold no array's data."""


class Rehearsal(Count):
    """The count that comes before a real run. It assumes nothing."""

    really_runs = True

    def lacks(self, data: str) -> NoReturn:
        self._give_up(f"tl.scalar reads {data}")

    def assume(self, is_mask: bool, lacking: str) -> NoReturn:
        self._give_up(f"{'a mask' if is_mask else 'an index'} needs {lacking}")

    def printing(self, what: str) -> None:
        self._give_up(f"the kernel prints {what}")

    def _give_up(self, why: str) -> NoReturn:
        self.must_step = self.must_step or f"{why} ({user_line()})"
        raise Abandoned


def run(call: Call, shuffle: int | None) -> Launch:
    try:
        launch, blocks = _counted(call)
        blocks.run(call)
    except (MustStep, OrderLost) as why:
        reason = f"{why}, so the programs were stepped"
    else:
        return launch
    launch = step.run(call, shuffle)
    launch.fallbacks.append(reason)
    return launch


def _counted(call: Call) -> tuple[Launch, block.Blocks]:
    key = fingerprint(call)
    if blocks := kept.pop(key, None):
        kept[key], launch = blocks, call.new_launch()
        launch.groups, launch.effort = list(blocks.groups), blocks.effort
        return launch, blocks
    found = survey(call, History([]), Rehearsal)
    for hazard in find_hazards(found.launch):
        raise MustStep(f"the result depends on the order of the programs: {hazard}")
    blocks = block.Blocks(found.launch)
    if key is not None and _can_keep(found):
        kept[key] = blocks
        for oldest in list(kept)[:-MOST_KEPT]:
            kept.pop(oldest, None)
    return found.launch, blocks


def _can_keep(found: Survey) -> bool:
    """Whether it is small, and owes nothing to the arrays' data or to the machine."""
    launch = found.launch
    if launch.effort > KEPT_OPS or launch.programs > KEPT_PROGRAMS or launch.fallbacks:
        return False
    ops = (op for group in launch.groups for op in group.written_ops)
    return not found.followed and not any(op.place or op.is_irregular for op in ops)
