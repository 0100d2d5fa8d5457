"""Making a failing case smaller, so that its picture can be counted by eye."""

from tilelab.checks.attempt import Attempt


def tile_sides(run: Attempt) -> dict[str, int]:
    """The tile side used along each of the check's axes, where the kernel's accesses show one.

    The axes that have to keep their size are left out.
    """
    sides: dict[str, int] = {}
    for access, shape in run.seen.accesses.items():
        name = run.name_of(array := run.seen.arrays[access])
        if name and array.shape == run.arrays[name].shape:
            for axis, side in zip(run.task.axes[name], shape, strict=True):
                sides.setdefault(axis, side)
    free = set(run.task.sizes) - run.task.tied
    return {axis: side for axis, side in sides.items() if axis in free}


def shrink(run: Attempt) -> Attempt:
    """Drop whole tiles along each axis while the answer fails as it did.

    The ragged edge and at least two tiles always stay: with fewer, different bugs look alike.
    """
    for axis, side in tile_sides(run).items():
        size = run.trial.case[axis]
        edge = (size - 1) % side + 1
        for smaller in range(side + edge, min(size, 3 * side + edge), side):
            trying = run.on({**run.trial.case, axis: smaller})
            if not trying.right and _kind(trying) == _kind(run):
                run = trying
                break
    return run


def smallest(run: Attempt) -> Attempt:
    """One tile along each axis where it still fails. It tells little, but it is quick to run."""
    for axis, side in tile_sides(run).items():
        for size in (side, (run.trial.case[axis] - 1) % side + 1, 2 * side):
            trying = run.on({**run.trial.case, axis: size}) if size < run.trial.case[axis] else None
            if trying and not trying.right and _error(trying) == _error(run):
                run = trying
                break
    return run


def _kind(run: Attempt) -> object:
    """Its error, or else which of its loads and stores ran at all."""
    return _error(run) or set(run.seen.accesses)


def _error(run: Attempt) -> str | None:
    return run.error.kind if run.error else None
