"""What earlier launches would have written, had they not only been counted.

`count` never writes. So when a later launch needs such data for its indices, the recorded ops that
made it are run on copies of the arrays.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from tilelab.dtypes import Array
from tilelab.executors import block
from tilelab.executors.atomics import OrderLost
from tilelab.executors.call import Call
from tilelab.executors.interpreter import needed
from tilelab.language.handles import Handle
from tilelab.trace.hazards import find_hazards
from tilelab.trace.launch import Launch
from tilelab.trace.ops import READS, WRITES, ArrayInfo, Family
from tilelab.trace.regions import distinct_bytes

LARGEST = 2**24  # bytes, of an array that is followed through a counted launch


def checksum(handle: Handle) -> int | None:
    """By which we can tell later that Python has not changed an array."""
    if handle._values is None or handle.nbytes > LARGEST:
        return None
    return zlib.crc32(np.ascontiguousarray(handle._values).reshape(-1).view(np.uint8).data)


class History:
    def __init__(self, counted: Sequence[tuple[Launch, Call]]) -> None:
        self.counted = counted
        self.assumptions: list[str] = []
        self._found: dict[int, Array | str] = {}

    def values(self, handle: Handle) -> Array | str:
        """What an array would hold by now, or else why that is not known."""
        if handle.index not in self._found:
            self._found[handle.index] = self._replayed(handle)
        return self._found[handle.index]

    def _replayed(self, wanted: Handle) -> Array | str:
        handles, steps = [wanted], list[tuple[Launch, Call, set[int], set[int]]]()
        for launch, call in reversed(self.counted):
            written = {
                index
                for index, nbytes in enumerate(launch.moved(WRITES))
                if nbytes and any(launch.arrays[index].may_overlap(x.info) for x in handles)
            }
            if written:
                read = _read_for(launch, written)
                steps.insert(0, (launch, call, written, read))
                handles += [call.handles[index] for index in read | written]
        if not steps:
            return (
                f"{wanted.name}, which is a placeholder"
                if wanted._values is None
                else wanted._values
            )
        why = f"{wanted.name}, which has been written by a kernel that was only counted"
        if wanted.nbytes > LARGEST:
            return f"{why}, and is too large to follow"
        filled: list[ArrayInfo] = []
        for launch, call, written, read in steps:
            if obstacle := _obstacle(launch, call, written, read, filled):
                return f"{why}, and {obstacle}"
        if wanted._values is None and not _is_among(wanted.info, filled):
            return f"{wanted.name}, which is a placeholder that has been written only in part"
        copies = _copies(handles)
        for launch, call, written, _ in steps:
            on_copies = call.on([copies.get(array[1:]) for array in launch.arrays])
            try:
                block.Blocks(launch, only=written).run(on_copies)
            except OrderLost as error:
                return f"{why}, in which {error}"
            on_copies.commit()
        if sum(any(x.arrays[i].may_overlap(wanted.info) for i in w) for x, _, w, _ in steps) > 1:
            self.assumptions.append(
                f"{wanted.name} was written by several counted launches, and is taken not to have "
                "been reset by Python between them"
            )
        return copies[wanted.info[1:]]


def _read_for(launch: Launch, written: set[int]) -> set[int]:
    """The arrays that a launch reads in order to write these.

    If it also writes one that it reads, that one joins `written`.
    """
    read: set[int] = set()
    for ops in (group.written_ops for group in launch.groups):
        writes = [at for at, op in enumerate(ops) if op.family in WRITES and op.array in written]
        read |= {ops[at].array for at in needed(ops, writes) if ops[at].family in READS}
    moved = launch.moved(WRITES)
    more = {x for same in launch.aliases if read.intersection(same) for x in same if moved[x]}
    if more <= written:
        return read
    written |= more
    return _read_for(launch, written)


def _obstacle(
    launch: Launch, call: Call, written: set[int], read: set[int], filled: list[ArrayInfo]
) -> str | None:
    """Why a launch cannot be run again. The placeholders that it fills are added to `filled`."""
    if any(op.access and op.access.assumed for x in launch.groups for op in x.written_ops):
        return "which lacked data itself"
    for handle in (call.handles[index] for index in sorted(read | written)):
        if handle.nbytes > LARGEST:
            return f"which uses {handle.name}, an array too large to follow"
        if handle._values is not None and checksum(handle) != call.checksums[handle.index]:
            return f"Python has changed {handle.name} since"
        if handle._values is None and handle.index in read and not _is_among(handle.info, filled):
            return f"which reads the placeholder {handle.name}"
    if find_hazards(launch):
        return "which has a hazard"
    for index in written:
        if distinct_bytes(launch, [index], [Family.STORE]) == launch.arrays[index].nbytes:
            filled.append(launch.arrays[index])
    return None


def _is_among(array: ArrayInfo, placeholders: list[ArrayInfo]) -> bool:
    return any(array.bounds == other.bounds for other in placeholders)


def _copies(handles: list[Handle]) -> dict[tuple[object, ...], Array]:
    """A copy of each array, by its place in memory. Views that share memory still share it."""
    sets: list[list[Handle]] = []
    for handle in sorted(handles, key=lambda one: one.info.bounds):
        if not sets or handle.info.bounds[0] >= max(x.info.bounds[1] for x in sets[-1]):
            sets.append([])
        sets[-1].append(handle)
    copies: dict[tuple[object, ...], Array] = {}
    for views in sets:
        low, high = views[0].info.bounds[0], max(x.info.bounds[1] for x in views)
        memory = np.zeros(high - low, np.uint8)
        for view in views:
            _, shape, dtype, address, strides = view.info
            copy: Array = np.ndarray(shape, dtype, memory, address - low, strides)
            if view._values is not None:
                copy[...] = view._values
            copies[view.info[1:]] = copy
    return copies
