"""Fitting the time model's constants to measured rows, and finding its error on rows left out."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tilelab.dtypes import Array
from tilelab.errors import TileError
from tilelab.hardware import Fit, Machine
from tilelab.measuring.timings import Measured
from tilelab.model import candidates
from tilelab.model.estimate import fitting_tiles
from tilelab.model.gemm import gemm_work
from tilelab.model.timing import TURNOVER_TILE, Demands, demands, fitted_terms, in_turn, overlapped

FEWEST_ROWS, FOLDS = 12, 4
# A constant's first guess, its least and its most
RANGES = {
    "compute": (0.8, 0.01, 1.0),
    "l2": (1.0, 0.01, 8.0),
    "dram": (0.85, 0.01, 1.0),
    "launch_us": (5.0, 0.1, 1e4),
    "turnover_us": (1.0, 1e-3, 1e3),
    "step_bytes": (32.0, 0.01, 1024.0),
    "throttle": (0.3, 1e-3, 5.0),
}
SMOOTH = 0.05  # log errors below this count as squares, and larger ones only by their size
PRIOR = 0.02  # the pull towards the first guess, which settles what the rows leave open
WORTH_A_CONSTANT = 0.97  # the loss with a throttle, as a share of the loss without
METHOD = (
    "robust least squares on the logarithm of time; "
    "the errors are from {folds}-fold cross-validation by {groups}"
)


def tiles_for(row: Measured, machine: Machine) -> list[Any]:
    """The row's own tile, or those among which the model chooses what the row leaves out."""
    if not row.tile:
        return fitting_tiles(row.gemm, machine, candidates.sides(row.gemm, machine))
    return [(*row.tile[:2], tk) for tk in row.tile[2:] or candidates.depths(row.gemm)]


class Table(NamedTuple):
    """What each row asks of the chip, worked out once, so that trying constants is quick.

    `asked` is (demand, row, candidate tile). A row with fewer candidates repeats them.
    """

    asked: Array
    seconds: Array
    most_turnover_us: float  # rows with a long K cannot tell turnover from a lower peak

    @classmethod
    def of(cls, rows: Sequence[Measured], machine: Machine, tick: Callable[[], None]) -> "Table":
        machine = replace(machine, fits={rows[0].gemm.dtype: Fit(1, 1, 1, 0)})  # for its tile order
        asked = []
        for row in rows:
            tiles = tiles_for(row, machine)
            schedules = (
                candidates.scheduled(row.gemm, x, machine, splits=row.splits) for x in tiles
            )
            asked.append([demands(gemm_work(one, machine), machine) for one in schedules])
            tick()
        widest = max(map(len, asked))
        table = np.array([np.resize(one, (widest, len(Demands._fields))) for one in asked])
        to_dram = 1e6 * 4 * TURNOVER_TILE * machine.cores / machine.dram_bandwidth  # in float32
        seconds = np.array([row.seconds for row in rows])
        return cls(np.moveaxis(table, 2, 0).copy(), seconds, max(to_dram, 0.01))

    def take(self, rows: Array) -> "Table":
        return Table(self.asked[:, rows], self.seconds[rows], self.most_turnover_us)

    def modelled(self, fit: Fit) -> Array:
        terms = fitted_terms(Demands(*self.asked), fit)
        return (overlapped(terms) + in_turn(terms)).min(axis=1) + 1e-6 * fit.host_us  # type: ignore[no-any-return]


def _minimise(
    table: Table, names: list[str], start: dict[str, float], fixed: Fit
) -> tuple[float, Fit]:
    """Levenberg and Marquardt's method on the constants' logarithms, with reweighted rows."""
    guess, low, high = np.log([RANGES[name] for name in names]).T
    high[names.index("turnover_us")] = np.log(table.most_turnover_us)

    def made(x: Array) -> Fit:
        return replace(fixed, **dict(zip(names, np.exp(x).tolist(), strict=True)))

    def residuals(x: Array) -> Array:
        return np.append(np.log(table.modelled(made(x)) / table.seconds), PRIOR * (x - guess))

    def loss(errors: Array) -> float:
        return float((np.hypot(errors, SMOOTH) - SMOOTH).sum())

    x = np.log([start.get(name, RANGES[name][0]) for name in names]).clip(low, high)
    errors, damping, axes = residuals(x), 0.01, np.eye(len(names))
    for _ in range(60):
        slopes = np.stack([(residuals(x + 1e-4 * axis) - errors) / 1e-4 for axis in axes])
        weighted = slopes / np.hypot(errors, SMOOTH)
        downhill = -weighted @ errors
        free = ~(((x >= high) & (downhill > 0)) | ((x <= low) & (downhill < 0)))
        curvature = weighted @ slopes.T * np.outer(free, free)
        while damping < 1e6:
            step = np.linalg.solve(curvature + damping * len(errors) * axes, downhill * free)
            nearer = np.clip(x + step.clip(-1, 1), low, high)
            if (gain := loss(errors) - loss(after := residuals(nearer))) > 0:
                x, errors, damping = nearer, after, damping / 5
                break
            damping *= 4
        if gain < 1e-5 * loss(errors):
            break
    return loss(errors), made(x)


def _best(table: Table, steps_vary: bool, fixed: Fit) -> Fit:
    """Five constants, and a sixth where the rows call for one."""

    def tried(*extra: str) -> tuple[float, Fit]:
        names = [*list(RANGES)[:5], *extra]
        # The choice of tile makes the loss bumpy in l2, so start from both sides.
        return min(
            (_minimise(table, names, {"l2": x}, fixed) for x in (0.5, 3)), key=lambda x: x[0]
        )

    if steps_vary:
        return tried("step_bytes")[1]
    (without, plain), (loss, throttled) = tried(), tried("throttle")
    return throttled if loss < WORTH_A_CONSTANT * without else plain


def _folds(rows: Sequence[Measured]) -> tuple[Array, str]:
    """Rows of one layer stay together, so that the model is judged on shapes that are new to it."""
    keys: dict[str, Callable[[Measured], object]] = {
        "layer shape (n, k)": lambda row: (row.gemm.n, row.gemm.k),
        "problem": lambda row: (row.gemm.batch, row.gemm.m, row.gemm.n, row.gemm.k),
        "row": lambda row: row.row,
    }
    name = next(name for name, key in keys.items() if len(set(map(key, rows))) >= FOLDS)
    groups = [repr(keys[name](row)) for row in rows]
    shuffled = sorted(set(groups), key=lambda group: (zlib.crc32(group.encode()), group))
    fold = {group: at % FOLDS for at, group in enumerate(shuffled)}
    return np.array([fold[group] for group in groups]), name


def fit_rows(
    rows: Sequence[Measured],
    machine: Machine,
    host_us: float | None = 0.0,
    tick: Callable[[], None] = lambda: None,
) -> tuple[Fit, Array]:
    """The fit to all the rows, which have one dtype, and each row's time from a fit without it.

    With `host_us=None` the launch keeps the machine's own figure, and the rest of the fixed time
    is put down to the host.
    """
    if len(rows) < FEWEST_ROWS:
        dtype = rows[0].gemm.dtype
        raise TileError(f"a fit needs {FEWEST_ROWS} rows or more, and {dtype} has {len(rows)}")
    table, (fold, groups) = Table.of(rows, machine, tick), _folds(rows)
    steps_vary = len({row.tile[2] for row in rows if len(row.tile) == 3}) > 1
    fixed, held_out = Fit(1, 1, 1, 0, host_us=host_us or 0.0), np.zeros(len(rows))
    for one in range(FOLDS):
        fit = _best(table.take(fold != one), steps_vary, fixed)
        held_out[fold == one] = table.take(fold == one).modelled(fit)
    fit = _best(table, steps_vary, fixed)
    if host_us is None:
        launch = min(fit.launch_us, 1e6 * machine.launch_seconds)
        fit = replace(fit, launch_us=launch, host_us=fit.launch_us - launch)
    median, p90 = np.percentile(abs(held_out / table.seconds - 1), [50, 90]).tolist()
    method = METHOD.format(folds=FOLDS, groups=groups)
    return replace(fit, method=method, rows=len(rows), median_error=median, p90_error=p90), held_out
