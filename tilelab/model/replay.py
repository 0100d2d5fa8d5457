"""`tl.replay_l2`: a trace's loads, one by one, through a cache that keeps the most recent tiles."""

import heapq
from collections import Counter, OrderedDict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tilelab import units
from tilelab.dtypes import Array
from tilelab.errors import TileError, describe
from tilelab.hardware import Machine, MachineLike
from tilelab.hardware.files import machine_for
from tilelab.language.arguments import integer
from tilelab.tables import ShownAsTable, Table
from tilelab.trace.launch import Group, Launch
from tilelab.trace.ops import WRITES, Family, Op
from tilelab.trace.pieces import pieces
from tilelab.trace.regions import distinct_bytes
from tilelab.trace.summary import Trace

MOST_LOADS = 5_000_000  # in one launch
TILE_READS = (Family.LOAD, Family.ATOMIC)


class Loads(NamedTuple):
    """Columns, in the order in which L2 sees the loads."""

    array: Array
    tile: Array  # equal for loads of the same bytes
    nbytes: Array


def _dealt(launch: Launch, lengths: Array, cores: int) -> tuple[Array, Array]:
    """Each program's worker, and the loads that this worker has made before it.

    A schedule names the workers. Otherwise the next program goes to the first core that is free.
    """
    worker, begins = launch.workers_of(np.arange(launch.programs), cores), np.empty_like(lengths)
    if launch.units is None and len(np.unique(lengths)) > 1:
        free = [(0, core) for core in range(launch.workers or cores)]
        for number, length in enumerate(lengths.tolist()):
            begins[number], worker[number] = time, core = free[0]
            heapq.heapreplace(free, (time + length, core))
        return worker, begins
    queue = np.argsort(worker, kind="stable")
    before = np.cumsum(lengths[queue]) - lengths[queue]
    begins[queue] = before - before[np.searchsorted(worker[queue], worker[queue])]
    return worker, begins


def _loads(launch: Launch, cores: int) -> Loads:
    """All workers make their first load, then all their second, and so on."""
    reads = [[op for op in group.written_ops if op.family in TILE_READS] for group in launch.groups]
    _at_most(launch, sum(g.programs * len(x) for g, x in zip(launch.groups, reads, strict=True)))
    lengths = np.zeros(launch.programs, np.int64)
    for group, mine in zip(launch.groups, reads, strict=True):
        lengths[launch.numbers(group)] = len(mine)
    worker, begins = _dealt(launch, lengths, cores)

    parts, total = [np.zeros((6, 0), np.int64)], 0
    forms: dict[object, int] = {}
    for group, mine in zip(launch.groups, reads, strict=True):
        numbers = launch.numbers(group)
        for turn, op in enumerate(mine):
            lane, address, nbytes = _tiles(launch, group, op)
            _at_most(launch, total := total + len(address))
            # A tile of x.T is the same bytes as the transposed tile of x.
            strides = launch.arrays[op.array].strides
            steps = sorted(x for x in zip(strides, op.shape, strict=False) if x[1] > 1)
            form = -nbytes if op.is_irregular else forms.setdefault(tuple(steps), len(forms))
            program = numbers[lane]
            parts.append(part := np.empty((6, len(address)), np.int64))
            part[0], part[1], part[2] = begins[program] + turn, worker[program], op.array
            part[3], part[4], part[5] = address, form, nbytes
    columns = np.concatenate(parts, axis=1)
    _, _, array, address, form, nbytes = columns[:, np.lexsort(columns[1::-1])]
    place = np.unique(address, return_inverse=True)[1]
    return Loads(array, place + len(place) * form, nbytes)


def _at_most(launch: Launch, loads: int) -> None:
    if max(loads, launch.programs) > MOST_LOADS:
        raise TileError(
            f"a replay of L2 takes up to {MOST_LOADS:,} loads in a launch, and {launch.kernel} has "
            f"{loads:,}, in {launch.programs:,} programs. Use larger tiles, or estimate a Gemm."
        )


def _tiles(launch: Launch, group: Group, op: Op) -> tuple[Array | slice, Array, Array]:
    """The lane, address and bytes of what an op loads. Each piece of a gather is a tile to L2."""
    info = launch.arrays[op.array]
    if op.is_irregular:
        found = pieces(op, group.lanes, info.shape)
        address = info.address + found.start @ np.array(info.strides, np.int64)
        return found.lane, address, found.sizes * info.dtype.itemsize
    address, nbytes = (np.full(group.programs, x) for x in (info.address, info.dtype.itemsize))
    sides = zip(map(group.column, op.start), op.shape, info.shape, info.strides, strict=True)
    for first, side, extent, stride in sides:
        address += np.maximum(first, 0) * stride
        nbytes *= np.minimum(first + side, extent) - np.maximum(first, 0)
    return slice(None), address, nbytes


def _misses(loads: Loads, capacity: int) -> Array:
    held: OrderedDict[int, int] = OrderedDict()  # bytes by tile, the least recently used first
    missed = np.zeros(len(loads.tile), bool)
    for at, (tile, nbytes) in enumerate(
        zip(loads.tile.tolist(), loads.nbytes.tolist(), strict=True)
    ):
        if tile in held:
            held.move_to_end(tile)
            continue
        missed[at], held[tile] = True, nbytes
        capacity -= nbytes
        while capacity < 0:
            capacity += held.popitem(last=False)[1]
    return missed


def fetched_in_replay(launch: Launch, cores: int, capacity: int) -> int:
    loads = _loads(launch, cores)
    return int(loads.nbytes[_misses(loads, capacity)].sum())


@dataclass(frozen=True, repr=False)
class Replay(ShownAsTable):
    """`loaded` and `fetched` are bytes by array: what the cores asked for, and what DRAM gave."""

    machine: Machine
    capacity: int
    loads: int
    hits: int
    loaded: dict[str, int]
    fetched: dict[str, int]
    bytes_written: int

    @property
    def hit_rate(self) -> float:
        """The share of the loaded bytes that were in L2 already."""
        loaded = sum(self.loaded.values())
        return 1 - self.bytes_fetched / loaded if loaded else 0.0

    @property
    def bytes_fetched(self) -> int:
        return sum(self.fetched.values())

    @property
    def dram_bytes(self) -> int:
        return self.bytes_fetched + self.bytes_written

    def table(self) -> Table:
        def by_array(label: str, moved: dict[str, int]) -> tuple[str, ...]:
            each = ", ".join(f"{name} {units.size(nbytes)}" for name, nbytes in moved.items())
            return label, units.size(sum(moved.values())), each

        rows = [
            by_array("loaded from L2", self.loaded),
            by_array("fetched from DRAM", self.fetched),
            ("hit rate", units.percent(self.hit_rate), f"{self.hits:,} of {self.loads:,} loads"),
            ("bytes through DRAM", units.size(self.dram_bytes), "fetched and written"),
        ]
        return Table(
            f"L2 of {units.size(self.capacity)} on {self.machine.name} (modelled)", rows, []
        )


def replay_l2(
    trace: Trace, machine: MachineLike | None = None, *, capacity: int | None = None
) -> Replay:
    """Play a trace's loads, in wave order, through the machine's L2 or one of `capacity` bytes.

    >>> import tilelab as tl
    >>> a, b = (tl.placeholder((64, 64), "float32") for _ in "ab")
    >>> with tl.record("count", "toy") as trace:
    ...     _ = tl.matmul(a, b, tile=(16, 16, 16))
    >>> tl.replay_l2(trace).hit_rate, tl.replay_l2(trace, capacity=8192).hit_rate
    (0.75, 0.375)
    """
    if not isinstance(trace, Trace):
        raise TileError(f"replay_l2 needs a trace, from tl.record, got {describe(trace)}")
    chip = machine_for("replay_l2", machine or trace.machine)
    capacity = chip.l2_capacity if capacity is None else integer(capacity, "the capacity")
    if capacity < 0:
        raise TileError(f"the capacity must be 0 or more, got {capacity}")
    loaded: Counter[str] = Counter()
    fetched: Counter[str] = Counter()
    count = hits = written = 0
    for launch in trace.launches:
        loads = _loads(launch, chip.cores)
        missed = _misses(loads, capacity)
        count, hits = count + len(missed), hits + int((~missed).sum())
        for index in np.unique(loads.array):
            name, mine = launch.arrays[index].name, loads.array == index
            loaded[name] += int(loads.nbytes[mine].sum())
            fetched[name] += int(loads.nbytes[mine & missed].sum())
        written += sum(distinct_bytes(launch, arrays, WRITES) for arrays in launch.aliases)
    return Replay(chip, capacity, count, hits, dict(loaded), dict(fetched), written)
