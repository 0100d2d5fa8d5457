"""Making sure that right values came from the student's own kernels, and from nothing else."""

from tilelab.checks.attempt import Attempt
from tilelab.checks.verdict import Finding
from tilelab.trace.ops import WRITES

OUTSIDE = "outside-language"


def not_own_work(run: Attempt) -> Finding | None:
    """What can be told from the launches alone."""
    if not run.trace.launches:
        return Finding(
            OUTSIDE, f"{run.task.name} launched no kernel, so nothing was computed in tiles."
        )
    if run.outcome.ready_made:
        advice = "Write the kernel yourself, with tl.load and tl.store."
        return Finding(OUTSIDE, f"This calls one of tilelab's ready-made operations. {advice}")
    for launch in run.trace.launches:
        if launch.counted_only:
            return Finding(OUTSIDE, "This launch is only counted, and writes nothing.", launch.line)
    return None


def changed_input(run: Attempt) -> Finding | None:
    for name, values in run.trial.inputs.items():
        if name not in run.task.outputs and values.tobytes() != run.arrays[name].tobytes():
            stores = (access for access in run.seen.accesses if not access.reads)
            line = next((access.line for access in stores if access.array == name), None)
            return Finding("changed-input", f"{name} is an input, and it was changed.", line)
    return None


def help_from_python(run: Attempt) -> Finding | None:
    """Whether Python did some of the work, on values that a kernel copied into a scratch array.

    The launches are recorded, with what Python wrote between them, and played back alone on new
    inputs. Whatever Python worked out from the old ones is then wrong.
    """
    leaks = any(
        nbytes and run.name_of(array) is None
        for launch in run.trace.launches
        for array, nbytes in zip(launch.arrays, launch.moved(WRITES), strict=True)
    )
    if not leaks:
        return None
    other = run.task.trial(run.trial.case, run.trial.draw, run.trial.seed + 1)
    replayed = run.replayed_on(other)
    if any(other.wrong(name, replayed[name]).any() for name in run.task.outputs):
        return Finding(
            OUTSIDE,
            "The values are right, but part of the work was done by Python between the launches: "
            "the same launches alone, on new inputs, give a wrong result.",
        )
    return None
