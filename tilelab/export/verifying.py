"""`tl.verify_triton`: the export under Triton's interpreter, against `step`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from tilelab import units
from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.export import samples
from tilelab.export.jobs import Job, job_for, need_triton, run_jobs
from tilelab.export.script import data_for, drawn, launched, tolerance
from tilelab.export.translating import Translation, fixed_grid, translate
from tilelab.limits import need_memory
from tilelab.tables import ShownAsTable, Table

MOST_ELEMENTS = 2**22
ALIGNMENT = 16


class View(NamedTuple):
    """An array, as part of a block of memory. The strides and the offset count elements."""

    block: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def of(self, blocks: list[Array]) -> Array:
        size = np.dtype(self.dtype).itemsize
        strides = [size * stride for stride in self.strides]
        return np.ndarray(self.shape, self.dtype, blocks[self.block], size * self.offset, strides)


def copied(arrays: list[Array]) -> tuple[list[Array], list[View]]:
    """Copies that have the arrays' strides, and that overlap where the arrays do."""
    arrays = [  # torch has no negative strides, and none that split an element
        x.copy() if any(s < 0 or s % x.itemsize for s in x.strides) or not x.flags.aligned else x
        for x in arrays
    ]
    spans: list[list[int]] = []
    for low, high in sorted(map(byte_bounds, arrays)):
        if spans and low < spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], high)
        else:
            spans.append([low - low % ALIGNMENT, max(high, low + 1)])
    need_memory(4 * sum(high - low for low, high in spans), "copying the arrays")
    blocks = [
        np.zeros((high - low) // ALIGNMENT * ALIGNMENT + ALIGNMENT, "uint8") for low, high in spans
    ]
    views = []
    for array in arrays:
        low = byte_bounds(array)[0]
        at = next(at for at, (start, end) in enumerate(spans) if start <= low < end)
        strides = tuple(stride // array.itemsize for stride in array.strides)
        offset = (low - spans[at][0]) // array.itemsize
        views.append(View(at, array.dtype.name, array.shape, strides, offset))
        views[-1].of(blocks)[...] = array
    return blocks, views


class Compared(NamedTuple):
    array: str
    elements: int
    differing: int  # by more than the tolerance
    largest_difference: float
    tolerance: float
    first: str  # the first element that differs


@dataclass(frozen=True, repr=False)
class Verification(ShownAsTable):
    """It is true if the export left every array as `step` did, within rounding."""

    kernel: str
    arrays: tuple[Compared, ...]
    hazards: int

    def __bool__(self) -> bool:
        return not self.hazards and not any(one.differing for one in self.arrays)

    def table(self) -> Table:
        rows = [("array", "elements that differ", "largest difference", "relative tolerance")]
        rows += [
            (
                x.array,
                f"{x.differing:,} of {x.elements:,}",
                f"{x.largest_difference:.2g}",
                f"{x.tolerance:.2g}",
            )
            for x in self.arrays
        ]
        notes = [one.first for one in self.arrays if one.differing]
        verdict = "differs from step" if notes else "agrees with step"
        if self.hazards:
            verdict = "cannot be trusted"
            notes.append(
                f"The launch has {units.plural(self.hazards, 'hazard')}, so on a GPU its result "
                "depends on the order of the programs. See trace.hazards."
            )
        title = f"{self.kernel} in Triton {verdict} (interpreted on the CPU, not run on a GPU)"
        return Table(title, list(rows), notes)


class Trial:
    """One launch that has been stepped, and that waits for the interpreter's result."""

    def __init__(self, translation: Translation, grid: tuple[int, ...]) -> None:
        self.translation = translation
        if (elements := sum(one.example.size for one in translation.arrays)) > MOST_ELEMENTS:
            raise TileError(
                f"Triton's interpreter is slow, so the arrays may have {MOST_ELEMENTS:,} elements "
                f"in all, and these have {elements:,}. Small sizes that are not multiples of the "
                "tile make the best test."
            )
        arrays = [
            one.example
            if isinstance(one.example, np.ndarray)
            else drawn(one, one.example.shape, data_for(translation, one), seed)
            for seed, one in enumerate(translation.arrays)
        ]
        blocks, self.views = copied(arrays)
        self.job: Job = job_for(translation, grid)
        self.job |= {"blocks": blocks, "views": list(map(tuple, self.views))}
        stepped = [block.copy() for block in blocks]
        self.wanted = [view.of(stepped) for view in self.views]
        self.hazards = len(launched(translation, grid, self.wanted, "step").hazards)

    def judge(self, result: Any) -> Verification:
        translation, compared = self.translation, []
        if isinstance(result, str):
            raise TileError(
                f"Triton's interpreter could not run {translation.module.name}: {result}"
            )
        for one, view, wanted in zip(translation.arrays, self.views, self.wanted, strict=True):
            got, limit = view.of(result), tolerance(translation, wanted.dtype)
            wrong = np.argwhere(~np.asarray(samples.agrees(got, wanted, limit)))
            if not len(wrong) and one.value.name not in translation.module.plan.written:
                continue
            with np.errstate(invalid="ignore"):
                gaps = np.abs(got.astype("float64") - wanted.astype("float64"))
            first = ""
            if len(wrong):
                at = tuple(wrong[0].tolist())
                first = f"{one.path}{list(at)} is {got[at]} in Triton, and {wanted[at]} under step."
            largest = float(np.nanmax(gaps, initial=0))
            compared.append(Compared(one.path, wanted.size, len(wrong), largest, limit, first))
        return Verification(translation.function.__name__, tuple(compared), self.hazards)


def verify_triton(kernel: Any, grid: Any, /, *args: Any, **kwargs: Any) -> Verification:
    """Run `kernel[grid](*args)` under `step` and under Triton's interpreter, and compare.

    Both work on copies. A placeholder is given random data. This needs the `triton` extra.

    >>> import numpy as np, tilelab as tl
    >>> @tl.kernel
    ... def halve(x, y):
    ...     tl.store(y, (0,), tl.load(x, (0,), (8,)) // 2)
    >>> x = np.array([-3, -2, 5])
    >>> tl.verify_triton(halve, 1, x, np.zeros_like(x))
    halve in Triton agrees with step (interpreted on the CPU, not run on a GPU)
      array  elements that differ  largest difference  relative tolerance
      y      0 of 3                0                   0
    """
    need_triton("tl.verify_triton")
    grid = fixed_grid(grid)
    trial = Trial(translate(kernel, args, kwargs, len(grid)), grid)
    return trial.judge(*run_jobs([trial.job], interpret=True))
