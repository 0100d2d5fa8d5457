"""Counting a whole launch, in as few calls of the kernel as it allows.

Where the programs need different Python values, the call is abandoned, the programs are split
into groups that agree, and each group starts again. Nothing was written, so nothing is lost.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tilelab import units
from tilelab.errors import TileError
from tilelab.executors import history
from tilelab.executors.call import Call
from tilelab.executors.collector import Collector
from tilelab.executors.count import Abandoned, Count
from tilelab.executors.idle_masks import drop_idle_masks
from tilelab.executors.lanes import Lanes, total
from tilelab.executors.progress import Progress
from tilelab.executors.ranges import StandIn
from tilelab.executors.state import State
from tilelab.trace.hazards import find_hazards
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import Family, Line, Op


class MustStep(Exception):
    """The launch has to run one program at a time, for the reason given."""


@dataclass
class Survey:
    launch: Launch
    followed: list[Op] = field(default_factory=list)  # the reads whose values were needed


def run(call: Call, earlier: Sequence[tuple[Launch, Call]]) -> Launch:
    """`earlier` are the launches whose writes were counted and never made."""
    past = history.History(earlier)
    try:
        found = survey(call, past)
    except MustStep as why:
        found = _in_groups(call, past, Count, Lanes.of_grid(call.grid).singly())
        found.launch.fallbacks.append(f"{why}, so the programs were counted one at a time")
    launch = found.launch
    launch.counted_only = True
    launch.assumptions += past.assumptions
    call.checksums = list(map(history.checksum, call.handles))
    steering = {(op.line, op.array): op.family for op in found.followed}
    for hazard in find_hazards(launch) if steering else ():
        for (line, array), family in steering.items():
            if (hazard.kind, hazard.line, hazard.array) != (
                "read-write",
                line,
                launch.arrays[array].name,
            ):
                continue
            if family is Family.SCALAR:
                raise TileError(
                    f"tl.scalar needs data that the count executor does not have: {hazard}. "
                    'Use executor="step" to see what happens.'
                )
            launch.assumptions.append(f"indices are taken from before the launch, though {hazard}")
    return launch


def survey(call: Call, past: history.History, make: type[Count] = Count) -> Survey:
    """Count a launch, unless one program leaves Python state behind for the next."""
    state = State(call)
    if state.unrepeatable:
        raise MustStep(state.unrepeatable)

    def attempt() -> Survey:
        whole = [Lanes.of_grid(call.grid)] if all(call.grid) else []
        return _in_groups(call, past, make, iter(whole))

    def is_harmless(first: Launch) -> bool:
        """A kernel may fill a cache among its globals, or keep a log that it never consults."""
        later = State(call)
        return _alike(first, attempt().launch) and not later.changed_and_consulted()

    try:
        found = attempt()
        name = state.changed_argument() or state.changed()
        if name and (state.changed_argument() or not is_harmless(found.launch)):
            raise MustStep(f"the kernel changes {name}")
    except Exception as error:
        name = state.changed()
        state.restore()
        if name and not isinstance(error, MustStep):
            raise MustStep(f"the kernel changes {name}") from None
        raise
    return found


def _in_groups(
    call: Call, past: history.History, make: type[Count], first: Iterator[Lanes]
) -> Survey:
    found = Survey(launch := call.new_launch())
    collector = Collector(0)  # for programs that end up alone
    splits: dict[Line, None] = {}
    waiting, calls = [first], 0
    with Progress(f"counting {call.name}", launch.programs) as progress, StandIn() as ranges:
        while waiting:
            if (lanes := next(waiting[-1], None)) is None:
                waiting.pop()
                continue
            program = make(call, lanes, past)
            failure = _attempt(call, program)
            launch.effort += len(program.ops)
            if split := program.disagreement:
                if split.values.dtype != bool and ranges.offer(split.frame):
                    waiting.append(iter([lanes]))
                    continue
                # It is normal for some programs to go round a loop once more than the others.
                if not (split.of_steps and len(np.unique(split.values)) == 2):
                    splits[split.line] = None
                waiting.append(lanes.split(split.values))
                continue
            if failure:
                launch.fallbacks.append(f"{failure}, so they ran one at a time")
                waiting.append(lanes.singly())
                continue
            if program.lanes:
                launch.groups.append(Group(lanes.shape, lanes.ids, program.ops, _totals(program)))
            else:
                collector.add(program)
            calls += 1
            found.followed += program.followed
            launch.assumptions += program.assumptions
            progress.tick(lanes.programs)
    launch.groups += collector.groups()
    drop_idle_masks(launch)
    launch.assumptions = list(dict.fromkeys(launch.assumptions))
    launch.fallbacks += [
        f"the programs need different Python values at {line}, so they ran in "
        f"{units.plural(calls, 'group')}"
        for line in splits
    ]
    return found


def _attempt(call: Call, program: Count) -> str | None:
    """Run the body. If it could not cope with standing for several programs, say why."""
    try:
        call.run(program)
    except Abandoned:
        pass
    except Exception as error:
        if not (program.disagreement or program.must_step):
            if program.really_runs and program.followed:
                # What it read might have been changed by an earlier program's store.
                raise MustStep("an error followed the reading of an index") from None
            if isinstance(error, TileError) or not program.lanes:
                raise
            # Perhaps a bug, or perhaps code that insists on a real int. One at a time will tell.
            return f"running the programs together raised {type(error).__name__}: {error}"
    if program.must_step and not program.disagreement:
        raise MustStep(program.must_step)
    return None


def _totals(program: Count) -> list[int]:
    """Each op's useful work over all lanes. A loop gives the same objects at each step."""
    keys = [tuple(x if type(x) is int else -id(x) for x in factors) for factors in program.useful]
    each = dict(zip(keys, program.useful, strict=True))
    totals = {key: total(factors, program.lanes) for key, factors in each.items()}
    return [totals[key] for key in keys]


def _alike(one: Launch, other: Launch) -> bool:
    """Whether two counts recorded the same ops, down to their constants and addresses."""

    def values(op: Op) -> list[object]:
        parts = [*op.constants, *([op.access.mask, *op.access[0]] if op.access else [])]
        return [x.tobytes() if isinstance(x, np.ndarray) else x for x in parts]

    first, second = (
        [(op, values(op)) for group in launch.groups for op in group.written_ops]
        for launch in (one, other)
    )
    return first == second
