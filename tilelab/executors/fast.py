"""The `fast` executor: count a launch, and then run its recorded ops for whole blocks of programs.

The count finds the groups of programs that agree, any error, and any program that depends on
another's writes, all before an array is touched. It is also the launch's trace.
"""

from typing import NoReturn

from tilelab.executors import block, step
from tilelab.executors.atomics import OrderLost
from tilelab.executors.call import Call
from tilelab.executors.count import Abandoned, Count
from tilelab.executors.history import History
from tilelab.executors.survey import MustStep, survey
from tilelab.language.program import user_line
from tilelab.trace.hazards import find_hazards
from tilelab.trace.launch import Launch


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
        launch = survey(call, History([]), Rehearsal).launch
        for hazard in find_hazards(launch):
            raise MustStep(f"the result depends on the order of the programs: {hazard}")
        block.run(call, launch)
    except (MustStep, OrderLost) as why:
        reason = f"{why}, so the programs were stepped"
    else:
        return launch
    launch = step.run(call, shuffle)
    launch.fallbacks.append(reason)
    return launch
