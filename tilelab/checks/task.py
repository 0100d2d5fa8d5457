"""What a kernel exercise asks for, and its trials: inputs with their right outputs."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np

from tilelab import dtypes
from tilelab.dtypes import Array, DType
from tilelab.errors import TileError, unknown
from tilelab.hardware import MachineLike
from tilelab.trace.ops import Shape

Case = Mapping[str, Any]
Draw = Callable[..., Any]  # of a generator and a shape, and of the array's `name` if it asks
Shares = Mapping[str, int] | Callable[..., Mapping[str, int]]  # a budget, array by array
Budget = int | Callable[..., int] | None
KEPT_SEEDS = 4  # the notebook's and the class's, and the next of each, on which a mend is tried


def normal(rng: np.random.Generator, shape: Shape) -> Any:
    return rng.standard_normal(shape)


def negative(rng: np.random.Generator, shape: Shape) -> Any:
    """Below zero throughout, so that padding with 0 shows under a max."""
    return -2 - 2 * rng.random(shape)


def positive(rng: np.random.Generator, shape: Shape) -> Any:
    return 2 + 2 * rng.random(shape)


def by_name(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Call `function` with those of `values` that it has parameters for."""
    parameters = inspect.signature(function).parameters
    missing = [n for n, p in parameters.items() if n not in values and p.default is p.empty]
    if missing:
        raise TileError(
            f"a check's function asks for {missing[0]}, and there is only {', '.join(values)}"
        )
    return function(**{name: values[name] for name in parameters if name in values})


@dataclass(frozen=True)
class Trial:
    """One case with one set of inputs."""

    case: Case
    draw: Draw
    seed: int
    inputs: dict[str, Array]
    expected: dict[str, Array]  # in float64, or in int64
    tolerance: dict[str, Array]  # per element
    allowed: dict[str, Any] = field(default_factory=dict)  # the budgets worked out so far, by field

    def __str__(self) -> str:
        sizes = ", ".join(f"{name}={value}" for name, value in self.case.items())
        signs: dict[Draw, str] = {
            negative: " and negative inputs",
            positive: " and positive inputs",
        }
        return sizes + signs.get(self.draw, "")

    def wrong(self, name: str, got: Array, roundings: float = 1) -> Array:
        """Where `got` is further from the right output than that many roundings of it go."""
        expected = self.expected[name]
        got = got.astype(expected.dtype)
        with np.errstate(invalid="ignore"):
            close = (got == expected) | (
                abs(got - expected) <= self.tolerance[name] * roundings**0.5
            )
        return np.asarray(~(close | (np.isnan(got) & np.isnan(expected))))


@dataclass(frozen=True)
class Task:
    """The declaration of a `KernelCheck`, which describes these fields."""

    name: str
    _: KW_ONLY
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    spec: Callable[..., Any]
    cases: Sequence[Case]
    grid: Callable[..., Any] | None = None
    dtype: Any = "float32"
    data: Draw | Mapping[str, Callable[..., Any]] | None = None
    zeroed: bool = False
    max_bytes_read: Budget | Shares = None
    max_bytes_written: Budget | Shares = None
    max_footprint: Budget = None
    machine: MachineLike | None = None
    must_place: str | None = None  # "spaces" or "addresses"
    must_export: bool = False  # whether tl.to_triton has to accept every launch
    max_seconds: float | Callable[..., float] | None = None
    points: float = 1
    max_program_flops: Budget = None
    max_bytes_fetched: Budget = None  # from DRAM, in a replay of the machine's L2
    slack: float = 1  # times the usual tolerance
    mistakes: Mapping[str, Callable[..., Any]] | None = None  # a message, and its wrong spec
    max_sector_bytes: Budget = None  # read and written
    max_queue: Budget = None  # the turns that atomics take on the busiest cache line

    def __post_init__(self) -> None:
        if not self.cases or not self.outputs:
            raise TileError(f"the check of {self.name} needs at least one case and one output")
        if self.must_place not in (None, "spaces", "addresses"):
            raise unknown("must_place", self.must_place, ("spaces", "addresses"))
        if self.max_seconds is not None and not self.must_place:
            raise TileError(f"the check of {self.name} has max_seconds, which needs must_place")
        if self.max_bytes_fetched is not None and self.machine is None:
            raise TileError(
                f"the check of {self.name} has max_bytes_fetched, which needs a machine"
            )
        for array in self.recipes:
            if array not in self.inputs:
                raise unknown("input", array, self.inputs)
        for array, axes in self.axes.items():
            self.dtype_of(array)
            for case in self.cases:
                if missing := [axis for axis in axes if axis not in case and not axis.isdigit()]:
                    raise TileError(
                        f"in the check of {self.name}, {array} has an axis {missing[0]}, "
                        f"and the case {dict(case)} gives it no size"
                    )

    @property
    def axes(self) -> dict[str, list[str]]:
        """Each array's axis names, in the order in which the answer receives the arrays."""
        return {name: axes.split() for name, axes in {**self.inputs, **self.outputs}.items()}

    @property
    def sizes(self) -> list[str]:
        return [axis for axis in dict.fromkeys(chain(*self.axes.values())) if not axis.isdigit()]

    @property
    def reduced(self) -> list[str]:
        """The axes that no output has, such as a matmul's k."""
        kept = {axis for name in self.outputs for axis in self.axes[name]}
        return [axis for axis in self.sizes if axis not in kept]

    @property
    def recipes(self) -> Mapping[str, Callable[..., Any]]:
        """The inputs that have a function of their own, such as indices, in the order of making."""
        return self.data if isinstance(self.data, Mapping) else {}

    @property
    def has_indices(self) -> bool:
        """Whether the data may decide which elements are needed."""
        return any(self.dtype_of(name).kind in "iu" for name in self.recipes)

    @cached_property
    def tied(self) -> set[str]:
        """The values of a case that those inputs depend on. One cannot be changed by itself."""
        asked = (inspect.signature(recipe).parameters for recipe in self.recipes.values())
        return set(chain(*asked, *(self.axes[name] for name in self.recipes)))

    def arguments(self, case: Case) -> dict[str, Any]:
        """The values of a case that are no array's size: the answer receives them last."""
        return {name: value for name, value in case.items() if name not in self.sizes}

    def dtype_of(self, array: str) -> DType:
        each = isinstance(self.dtype, Mapping)
        return dtypes.resolve(self.dtype.get(array, "float32") if each else self.dtype)

    def shape_of(self, array: str, case: Case) -> Shape:
        return tuple(int(axis) if axis.isdigit() else case[axis] for axis in self.axes[array])

    def trials(self, seed: int) -> Iterator[Trial]:
        """A whole class meets the same ones, so those of the last few seeds are kept."""
        usual = self.data if callable(self.data) else normal
        plans = [(case, usual, seed + n) for n, case in enumerate(self.cases)]
        plans += [] if self.data else [(self.cases[0], draw, seed) for draw in (negative, positive)]
        kept = self._kept(seed)
        for number, plan in enumerate(plans):
            if number not in kept:
                kept[number] = self.trial(*plan)
            yield kept[number]

    @cached_property
    def _kept(self) -> Callable[[int], dict[int, Trial]]:
        return lru_cache(KEPT_SEEDS)(lambda seed: {})

    def trial(self, case: Case, draw: Draw, seed: int) -> Trial:
        rng = np.random.default_rng(seed)
        inputs, others = self._draw(case, draw, rng), self._draw(case, draw, rng)
        expected, typical = self.solve(inputs, case), self.solve(others, case)
        for name, values in expected.items():
            if values.shape != self.shape_of(name, case):
                raise TileError(
                    f"the spec of {self.name} gave {name} the shape {values.shape}, "
                    f"and its outputs say {self.shape_of(name, case)}"
                )
        tolerance = {
            name: self._tolerance(name, case, expected[name], typical[name]) for name in expected
        }
        return Trial(case, draw, seed, inputs, expected, tolerance)

    def _draw(self, case: Case, draw: Draw, rng: np.random.Generator) -> dict[str, Array]:
        inputs: dict[str, Array] = {}
        named = "name" in inspect.signature(draw).parameters
        for name in [*(name for name in self.inputs if name not in self.recipes), *self.recipes]:
            shape = self.shape_of(name, case)
            if name in self.recipes:
                drawn = by_name(self.recipes[name], {**case, **inputs, "rng": rng, "shape": shape})
            else:
                drawn = draw(rng, shape, **{"name": name} if named else {})
            values, dtype = np.asarray(drawn), self.dtype_of(name)
            if name in self.recipes and values.shape != shape:
                raise TileError(
                    f"the data of {self.name} gave {name} the shape {values.shape}, "
                    f"and its inputs say {shape}"
                )
            if not dtypes.is_float(dtype) and dtypes.is_float(values.dtype):
                values = np.rint(3 * (values if dtype.kind == "i" else abs(values)))
            inputs[name] = np.asarray(values).astype(dtype)
        return {name: inputs[name] for name in self.inputs}

    def solve(self, inputs: Mapping[str, Array], case: Case) -> dict[str, Array]:
        """The spec's outputs, worked out in 64 bits."""
        wide = {n: x.astype(float if dtypes.is_float(x.dtype) else int) for n, x in inputs.items()}
        with np.errstate(all="ignore"):
            results = by_name(self.spec, {**case, **wide})
        results = results if len(self.outputs) > 1 else [results]
        return {
            name: np.asarray(values, float if dtypes.is_float(self.dtype_of(name)) else int)
            for name, values in zip(self.outputs, results, strict=True)
        }

    def _tolerance(self, name: str, case: Case, expected: Array, typical: Array) -> Array:
        """Room for a few roundings to the narrowest dtype, and for a long sum in a wide one."""
        dtype = self.dtype_of(name)
        if not dtypes.is_float(dtype):
            return np.zeros(())
        narrow = max(dtypes.epsilon(self.dtype_of(array)) for array in (name, *self.inputs))
        wide = min(narrow, dtypes.epsilon(dtypes.FLOAT32))
        terms = math.prod(case[axis] for axis in self.reduced)
        # A result near 0 is the difference of larger terms, and is no more exact than they are.
        size = np.where(np.isfinite(expected), abs(expected), 0)
        size = size + 1.5 * max(_rms(expected), _rms(typical))
        return np.asarray(
            self.slack * size * ((1 if self.reduced else 4) * narrow + 32 * math.sqrt(terms) * wide)
        )


def _rms(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(np.sqrt(np.mean(finite**2))) if finite.size else 0.0
