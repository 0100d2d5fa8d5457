"""What an export needs in order to run as a script: a grid, data, results and tiles to time."""

import contextlib
import inspect
import io
import math
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import ml_dtypes
import numpy as np

from tilelab import dtypes
from tilelab.dtypes import DType
from tilelab.errors import TileError
from tilelab.export import samples
from tilelab.export.translating import Argument, Translation, apart, is_array
from tilelab.export.values import Number, code_of, mapped, substituted, tl, words

Shape = tuple[int, ...]
MOST_VALUES = 2048  # of an integer array that is copied into the script
MOST_ELEMENTS, LONGEST_SIDE = 2**20, 256  # beyond the first, the check cuts sides to the second
MATMUL_SIDES = (1024, 2048, 4096)
MATMUL_TILES = [(32, 32, 32), (64, 64, 32), (64, 64, 64), (64, 128, 32), (128, 64, 32)]
MATMUL_TILES += [(128, 128, 32), (128, 128, 64), (128, 256, 32)]


def tolerance(translation: Translation, dtype: DType) -> float:
    """Sums are added in another order, and a last bit may then round the other way.

    So floats may be off by 256 steps of a wide dtype, or by 4 of the narrowest that was used.
    """
    if not dtypes.is_float(dtype):
        return 0.0
    used = filter(dtypes.is_float, {dtype, *translation.module.roundings})
    steps = {1: 1, 2: 4}
    return max(float(ml_dtypes.finfo(x).eps) * steps.get(x.itemsize, 256) for x in used)


def data_for(translation: Translation, array: Argument) -> tuple[Any, ...]:
    """How `samples.draw` makes data like the example's."""
    example, module = array.example, translation.module
    kinds = {x.kind for x in module.accesses if x.array == array.value.name}
    is_float = dtypes.is_float(example.dtype)
    if not isinstance(example, np.ndarray):
        if "load" not in kinds:
            return ("values", 0)
        small = ("integers", 0, 1 if example.dtype == bool else 15)
        return ("floats", -1, 1) if is_float else small if example.itemsize == 1 else ("values", 0)
    if not example.size or kinds <= {"store"}:
        return ("values", 0)
    values = example.astype("float32") if example.itemsize < 4 and is_float else example
    low, high = values.min().item(), values.max().item()
    if not is_float and low != high:
        whole = example.size <= MOST_VALUES
        return ("values", *values.ravel().tolist()) if whole else ("integers", low, high)
    if low == high and (not is_float or "load" not in kinds):
        return ("values", low)
    if not (math.isfinite(high - low) and low < high):  # np.zeros and np.ones would prove little
        return ("floats", 0.5, 1.5) if low > 0 else ("floats", -1, 1)
    return ("floats", float(f"{low:.3g}"), float(f"{high:.3g}"))


def drawn(array: Argument, shape: Shape, data: Any, seed: int) -> Any:
    return samples.draw(shape, data, seed).astype(array.example.dtype)


def launched(translation: Translation, grid: Any, arrays: list[Any], executor: str) -> Any:
    """Run the student's kernel on these arrays in place of the example's, and give its trace."""
    remaining = iter(arrays)
    given = mapped(translation.original, lambda x, _: next(remaining) if is_array(x) else x)
    signature = inspect.signature(translation.function, follow_wrapped=False)
    bound = inspect.BoundArguments(signature, given)

    def job() -> Any:
        with tl.record(executor) as trace, contextlib.redirect_stdout(io.StringIO()):
            tl.kernel(translation.function)[grid](*bound.args, **bound.kwargs)
        return trace

    return apart(job)


def inferred_grid(translation: Translation) -> list[str] | None:
    """One program for each tile of an array whose tiles the kernel numbers by its ids."""
    module, formulas = translation.module, []
    for axis in range(module.plan.axes):
        if not (found := [x for x in module.tilings if x.axis == axis]):
            return None
        best = min(found, key=lambda x: x.is_read)
        formulas.append(
            best.extent if best.step == "1" else f"triton.cdiv({best.extent}, {best.step})"
        )
    return formulas or ["1"]


@dataclass(frozen=True)
class Script:
    translation: Translation
    grid: list[str] | None  # a formula in the kernel's parameters for each axis
    problem: str = ""  # why it cannot check itself
    check_shapes: tuple[Shape, ...] = ()
    expected: tuple[tuple[int, list[float], float], ...] = ()  # array, summary and tolerance
    dot: tuple[str, ...] = ()  # a matmul's tile

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(tuple(one.example.shape) for one in self.translation.arrays)

    @property
    def data(self) -> list[tuple[Any, ...]]:
        return [data_for(self.translation, one) for one in self.translation.arrays]

    @property
    def follows_sizes(self) -> bool:
        """Whether the grid is a formula, and so suits other sizes and tiles too."""
        return not self.translation.module.plan.axes or any(map(words, self.grid or ()))

    @property
    def tile(self) -> dict[str, int]:
        """The parameters that are sides of tiles."""
        module = self.translation.module
        free = module.sides.keys() - {x for key in module.settled for x in words(key)}
        return {x.value.key: x.example for x in self.translation.numbers if x.value.key in free}

    @property
    def tiles(self) -> list[Shape]:
        """The example's first, then the usual ones for a matmul, or else halves and doubles."""
        first = tuple(self.tile.values())
        others = [
            (*first[:at], y, *first[at + 1 :])
            for at, x in enumerate(first)
            for y in (x // 2, x * 2)
        ]
        others += [tuple(factor * side for side in first) for factor in (2, 4)]
        if self.dot and sorted(self.dot) == sorted(self.tile):
            others = [tuple(one[self.dot.index(x)] for x in self.tile) for one in MATMUL_TILES]
        return list(dict.fromkeys([first, *filter(all, others if self.follows_sizes else ())]))

    @property
    def timed_shapes(self) -> list[tuple[Shape, ...]]:
        fixed = self.translation.module.sizes & fixed_parameters(self.translation)
        if not self.dot or fixed or not self.follows_sizes:
            return [self.shapes]
        squares = [((side, side),) * 3 for side in MATMUL_SIDES]
        large = sum(map(math.prod, self.shapes)) > MOST_ELEMENTS and self.shapes not in squares
        return [self.shapes] * large + squares

    def formula(self, key: str) -> str:
        """A key as code in the script, where only the arrays and the tile are variables."""
        translation = self.translation
        known = {x.value.key: code_of(x.example) for x in translation.numbers}
        known = {name: code for name, code in known.items() if name not in self.tile}
        for one in translation.arrays:
            known |= {
                x.key: f"{one.value.name}.shape[{at}]" for at, x in enumerate(one.value.sizes)
            }
        return substituted(key, known)

    @property
    def values(self) -> dict[str, Any]:
        """The arguments, as the script passes them to `launch`."""

        def passed(leaf: Any, _: str) -> Any:
            return leaf.example if isinstance(leaf, Number) and leaf.key not in self.tile else leaf

        return mapped(self.translation.values, passed)  # type: ignore[no-any-return]


def fixed_parameters(translation: Translation) -> set[str]:
    """Those that the kernel's tiles, or `launch`'s conditions, depend on."""
    return {
        x for key in (*translation.module.sides, *translation.module.settled) for x in words(key)
    }


def quick_arrays(translation: Translation, *, cut: bool = True) -> list[Any]:
    """Arrays like the example's, with data. Large ones are `cut`, and equal sides stay equal."""
    arrays, fixed, kept = translation.arrays, fixed_parameters(translation), set()
    shapes, data = [x.example.shape for x in arrays], [data_for(translation, x) for x in arrays]
    if cut and sum(map(math.prod, shapes)) > MOST_ELEMENTS:
        for one, (kind, *details) in zip(arrays, data, strict=True):
            copied = kind == "values" and len(details) > 1
            kept |= {size.example for size in one.value.sizes if copied or size.key in fixed}
        shapes = [
            tuple(n if n <= LONGEST_SIDE or n in kept else LONGEST_SIDE - 3 - n % 61 for n in shape)
            for shape in shapes
        ]
    if sum(map(math.prod, shapes)) > 16 * MOST_ELEMENTS:
        raise TileError("the example is too large to run. Export it for smaller arrays")
    return [drawn(*row, seed) for seed, row in enumerate(zip(arrays, shapes, data, strict=True))]


def _is_matmul(translation: Translation, before: list[Any], after: list[Any]) -> bool:
    """By what it does: it has one `dot`, and makes its third array the product of the others."""
    if len(translation.module.dots) != 1 or [x.ndim for x in before] != [2, 2, 2]:
        return False
    a, b, c = (x.astype("float64") for x in (*before[:2], after[2]))
    if (*a.shape, b.shape[1]) != (c.shape[0], b.shape[0], c.shape[1]) or not c.any():
        return False
    return bool(samples.agrees(c, a @ b, tolerance(translation, after[2].dtype)).all())


def script_for(translation: Translation, grid: list[str]) -> Script:
    """Run the kernel here, so that the script has results to hold its own against."""
    script = Script(translation, grid or inferred_grid(translation))
    if script.grid is None:
        return replace(script, problem="its grid is not known. Export it again with grid=")
    quick = _checked(script, script.grid, cut=script.follows_sizes)
    if quick.problem and script.follows_sizes:  # one array's values may be indices into another
        return _checked(script, script.grid, cut=False)
    return quick


def _checked(script: Script, grid: list[str], *, cut: bool) -> Script:
    translation = script.translation
    try:
        before = quick_arrays(translation, cut=cut)
    except TileError as error:
        return replace(script, problem=str(error))
    shapes, arrays = tuple(one.shape for one in before), translation.arrays
    after = [one.copy() for one in before]
    names = {one.value.name: array for one, array in zip(arrays, after, strict=True)}
    names |= {"triton": SimpleNamespace(cdiv=tl.cdiv), "math": math, **script.tile}
    try:
        sides = tuple(eval(script.formula(x), names) for x in grid)
        hazards = launched(translation, sides, after, "fast").hazards
    except Exception as error:  # the student's own kernel may raise anything
        text = f"on random data of shapes {shapes}, tilelab said: {str(error).splitlines()[0]}"
        return replace(script, problem=text)
    if hazards:
        return replace(script, problem=f"on a grid of {sides}, its programs have a hazard")
    expected = tuple(
        (at, samples.summary(array).tolist(), tolerance(translation, array.dtype) or 1e-12)
        for at, array in enumerate(after)
        if arrays[at].value.name in translation.module.plan.written
    )
    dot = min(translation.module.dots) if _is_matmul(translation, before, after) else ()
    return replace(script, check_shapes=shapes, expected=expected, dot=dot)  # type: ignore[arg-type]
