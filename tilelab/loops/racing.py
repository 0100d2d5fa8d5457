"""`T.race`: compiled matmul nests against numpy, on this computer."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from tilelab import dtypes, units
from tilelab.errors import TileError
from tilelab.language.arguments import at_least_one
from tilelab.loops import native
from tilelab.loops.nest import Nest
from tilelab.tables import ShownAsTable, Table
from tilelab.threads import UNLIMITED, limit_threads

NUMPY = "a @ b"
ENOUGH_SECONDS = 1.0  # of runs of one nest
SETTLE_SECONDS = 0.15  # for which a library's idle threads may go on spinning


@dataclass(frozen=True, repr=False)
class Race(ShownAsTable):
    """`seconds` has a median for each nest, and for "a @ b". Without numba it has only that."""

    shape: tuple[int, int, int]
    threads: int
    seconds: dict[str, float]
    numpy_limited: bool = True  # to `threads`, as the nests are

    def table(self) -> Table:
        flops, base = 2 * int(np.prod(self.shape)), self.seconds[NUMPY]
        rows: list[tuple[str, ...]] = [
            (
                name,
                units.duration(x),
                units.decimal(flops / x, "FLOP/s"),
                f"{units.number(x / base)}× numpy's time",
            )
            for name, x in self.seconds.items()
        ]
        threads = units.plural(self.threads, "thread")
        title = f"{units.dims(self.shape)} on {threads} (measured)"
        notes = [] if native.available() else [native.GET_NUMBA]
        if not self.numpy_limited:
            title = f"{units.dims(self.shape)} (measured)"
            notes.append(f"Nests run on {threads}, but {UNLIMITED}.")
        return Table(title, rows, notes)


def _product_shape(nests: Mapping[str, Nest]) -> tuple[int, int, int]:
    named = isinstance(nests, Mapping) and all(isinstance(x, Nest) for x in nests.values())
    kinds = (
        {tuple((x.shape, x.dtype) for x in nest.params) for nest in nests.values()} if named else ()
    )
    match list(kinds):
        case [(((m, k), a), ((rows, n), b), (out, c))] if (rows, out) == (
            k,
            (m, n),
        ) and a == b == c:
            return m, n, k
    raise TileError(
        "race takes a dict of nests that all have the parameters A (m, k), B (k, n) and C (m, n)"
    )


@contextmanager
def _numba_threads(threads: int) -> Iterator[None]:
    if not native.available():
        yield
        return
    import numba

    if threads > (most := numba.config.NUMBA_NUM_THREADS):  # type: ignore[attr-defined]
        raise TileError(f"numba has {most} threads here, and not {threads}")
    before = numba.get_num_threads()
    numba.set_num_threads(threads)
    try:
        yield
    finally:
        numba.set_num_threads(before)


def race(nests: Mapping[str, Nest], *, threads: int = 1, repeats: int = 5) -> Race:
    """Compile each nest, check it against `a @ b`, and time them all in turns.

    >>> from tilelab import loops as T
    >>> race = T.race({"ikj": T.matmul(16, 16, 16).reorder("k", "j")}, repeats=1)
    >>> print(race)  # the times are this computer's
    16×16×16 ...(measured)
    ...a @ b ... 1× numpy's time...
    """
    (m, n, k), rng = _product_shape(nests), np.random.default_rng(0)
    threads, repeats = at_least_one(threads, "threads"), at_least_one(repeats, "repeats")
    dtype = dtypes.resolve(next(iter(nests.values())).params[0].dtype)
    a, b, c = (rng.integers(-3, 4, shape).astype(dtype) for shape in [(m, k), (k, n), (m, n)])
    runs: dict[str, Callable[[], object]] = {NUMPY: partial(np.matmul, a, b, out=c)}
    if native.available():
        runs |= {name: partial(nest.compile(), a, b, c) for name, nest in nests.items()}
    times: dict[str, list[float]] = {name: [] for name in runs}
    with _numba_threads(threads), limit_threads(threads) as limited:
        expected = a @ b
        for name, run in runs.items():
            c.fill(7)
            run()
            if not np.array_equal(c, expected):
                raise TileError(f"{name} does not compute a @ b")
        for name, run in list(runs.items()) * repeats:
            if sum(times[name]) < ENOUGH_SECONDS:
                time.sleep(SETTLE_SECONDS * (threads > 1))
                start = time.perf_counter()
                run()
                times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(x) for name, x in times.items()}
    return Race((m, n, k), threads, medians, limited)
