"""From the contents of a machine file to a `Machine`. See docs/machine_files.md."""

import math
from dataclasses import fields, replace
from typing import Any

from tilelab import dtypes
from tilelab.errors import TileError, describe, unknown
from tilelab.hardware.costs import Costs
from tilelab.hardware.fits import KINDS, OF_THE_CHIP, Evidence, Fit
from tilelab.hardware.machine import Cache, Machine, Threads
from tilelab.hardware.spaces import GM, ROLES, Link, Space

FORMAT = 2  # format 1 has fewer keys, and each of them means the same here
SHARES = ("compute", "l2", "dram", "shared_loads", "part_lines")
LONGEST_LINE = 1024


class _Table:
    """A TOML table whose complaints name the key."""

    def __init__(self, values: dict[str, Any], prefix: str = "") -> None:
        self.values, self.prefix = values, prefix

    def allow(self, *keys: str) -> "_Table":
        for key in self.values:
            if key not in keys:
                raise unknown("key", self.prefix + key, keys)
        return self

    def get(self, key: str, kind: Any, expected: str, default: Any = None) -> Any:
        value = self.values.get(key, default)
        if value is None:
            raise TileError(f"{self.prefix}{key} is missing; it should be {expected}")
        if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
            raise TileError(f"{self.prefix}{key} should be {expected}, got {describe(value)}")
        return value

    def table(self, key: str, default: Any = None) -> "_Table":
        return _Table(self.get(key, dict, "a table", default), f"{self.prefix}{key}.")

    def text(self, key: str, default: str | None = None) -> str:
        return str(self.get(key, str, "text", default))

    def positive(self, key: str, *, or_zero: bool = False, default: float | None = None) -> float:
        value = self.get(key, int | float, "a number", default)
        if not (0 < value < math.inf or (or_zero and value == 0)):
            raise TileError(f"{self.prefix}{key} should be a positive number, got {value}")
        return float(value)

    def whole(self, key: str, default: int | None = None) -> int:
        value: int = self.get(key, int, "a whole number", default)
        if key in self.values:
            self.positive(key)
        return value

    def several(self, key: str, kind: Any, expected: str, count: int | None = None) -> Any:
        """A list of `count` values, or of any number, which may then be left out."""
        values = self.get(key, list, expected, None if count else [])
        if len(values) != (count or len(values)) or not all(
            isinstance(x, kind) and not isinstance(x, bool) for x in values
        ):
            raise TileError(f"{self.prefix}{key} should be {expected}, got {values}")
        return tuple(values)

    def tables(self, key: str, default: Any) -> list["_Table"]:
        entries = self.get(key, list, "a list of tables", default)
        return [_Table({f"{key}[{at}]": x}).table(f"{key}[{at}]") for at, x in enumerate(entries)]


def machine_from(stem: str, values: dict[str, Any]) -> Machine:
    file = _Table(values)
    if (version := file.get("format", int, f"the number {FORMAT}")) not in (1, FORMAT):
        raise TileError(f"it has format {version}, and this tilelab reads formats 1 and {FORMAT}")
    file.allow(
        *("format", "name", "description", "accuracy", "cores", "launch_us", "vector_tflops"),
        *("matrix_tflops", "dram", "l2", "spaces", "moves", "dot_ns", "threads", "costs"),
        *("fit", "fits", "evidence", "caches", "sources"),
    )
    matrix = file.table("matrix_tflops").allow(*dtypes.NAMES)
    dram = file.table("dram").allow("gb_per_s", "gib")
    l2 = file.table("l2").allow("gb_per_s", "mib")
    spaces, sources = file.table("spaces"), file.table("sources", {})
    fits, caches = file.table("fits", {}).allow(*matrix.values), file.table("caches", {})
    machine = Machine(
        name=file.text("name", stem),
        description=file.text("description", "a machine of your own"),
        cores=file.whole("cores"),
        matrix_peaks={dtype: 1e12 * matrix.positive(dtype) for dtype in matrix.values},
        vector_peak=1e12 * file.positive("vector_tflops"),
        dram_bandwidth=1e9 * dram.positive("gb_per_s"),
        l2_bandwidth=1e9 * l2.positive("gb_per_s"),
        l2_capacity=round(2**20 * l2.positive("mib")),
        launch_seconds=1e-6 * file.positive("launch_us", or_zero=True),
        spaces=tuple(_space(name, spaces.table(name)) for name in spaces.values),
        accuracy=file.text("accuracy", "unvalidated"),
        sources={key: sources.text(key) for key in sources.values},
        dot_seconds=1e-9 * file.positive("dot_ns", or_zero=True, default=0),
        threads=_threads(file.table("threads")) if "threads" in file.values else None,
        fits={dtype: _fit(fits.table(dtype), file) for dtype in fits.values},
        caches={level: _cache(caches.table(level)) for level in caches.values},
        dram_capacity=round(2**30 * dram.positive("gib")) if "gib" in dram.values else None,
        costs=_costs(file.table("costs")) if "costs" in file.values else None,
        evidence=tuple(map(_evidence, file.tables("evidence", []))),
    )
    for role in ROLES:
        if not machine.works_from(role):
            raise TileError(
                f'no entry of spaces has "{role}" in its holds list. Add it to a space '
                "that does not have staging = true."
            )
    names = [GM, *(name for one in machine.spaces for name in (one.name, one.alias) if name)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise TileError(
            f"the name {twice[0]} is used twice. Each space needs its own name and alias, "
            f"and {GM} already stands for global memory."
        )
    return replace(machine, links=_links(file, machine))


def _fit(table: _Table, file: _Table) -> Fit:
    """The constants of the whole chip are in `fit`. Without that, each dtype has its own."""
    keys = [field.name for field in fields(Fit) if field.name != "whole_chip"]
    of_the_chip = file.table("fit").allow(*OF_THE_CHIP) if "fit" in file.values else table
    table.allow(*(x for x in keys if of_the_chip is table or x not in (*OF_THE_CHIP, "launch_us")))
    launch = (table if of_the_chip is table else file).positive("launch_us", or_zero=True)
    read: dict[str, Any] = {"launch_us": launch, "rows": table.whole("rows", 0)}
    for key in (key for key in keys if key not in read):
        where = of_the_chip if key in OF_THE_CHIP else table
        if key in ("compute", "l2", "dram") or (key == "one_core" and key in where.values):
            read[key] = where.positive(key)
        elif key in ("data", "method"):
            read[key] = where.text(key, "")
        elif key in where.values:
            read[key] = where.positive(key, or_zero=True)
        if of_the_chip is not table and read.get(key) and key in SHARES and read[key] > 1:
            raise TileError(f"{where.prefix}{key} is a share, so it is at most 1, got {read[key]}")
    return Fit(**read, whole_chip=of_the_chip is not table)


def _costs(table: _Table) -> Costs:
    table.allow(
        *("sector_bytes", "line_bytes", "instructions", "program_ns", "atomic_ns"),
        *("spare_registers", "vector_share"),
    )
    sector = table.whole("sector_bytes", 1)
    line = table.whole("line_bytes", sector)
    if sector.bit_count() > 1 or line.bit_count() > 1 or not sector <= line <= LONGEST_LINE:
        raise TileError(
            f"costs.sector_bytes and line_bytes should be powers of two up to {LONGEST_LINE}, "
            f"with a line no shorter than a sector, got {sector} and {line}"
        )
    shapes = table.table("instructions", {}).allow(*dtypes.NAMES)
    instructions = {x: shapes.several(x, int, "[m, n, k]", 3) for x in shapes.values}
    for dtype, sides in instructions.items():
        if min(sides) < 1:
            raise TileError(f"{shapes.prefix}{dtype} should have sides of 1 or more, got {sides}")
    program, atomic, spare = (
        table.positive(key, or_zero=True, default=0)
        for key in ("program_ns", "atomic_ns", "spare_registers")
    )
    if spare >= 1:
        raise TileError(f"costs.spare_registers is a share, so it is below 1, got {spare}")
    if (vector := table.positive("vector_share", default=1)) > 1:
        raise TileError(f"costs.vector_share is a share, so it is at most 1, got {vector}")
    return Costs(sector, line, instructions, 1e-9 * program, 1e-9 * atomic, spare, vector)


def _evidence(table: _Table) -> Evidence:
    table.allow(*(field.name for field in fields(Evidence)))
    if (kind := table.text("kind")) not in KINDS:
        raise unknown(f"{table.prefix}kind", kind, KINDS)
    ranges = table.table("ranges", {})
    return Evidence(
        kind,
        table.several("dtypes", str, "a list of dtypes"),
        table.whole("rows"),
        table.positive("median_error", or_zero=True),
        table.positive("p90_error", or_zero=True),
        {x: ranges.several(x, int | float, "[least, most]", 2) for x in ranges.values},
        table.several("tiles", str, 'a list such as ["64×128"]'),
        table.text("data", ""),
    )


def _cache(table: _Table) -> Cache:
    table.allow("kib", "gb_per_s")
    return Cache(round(1024 * table.positive("kib")), 1e9 * table.positive("gb_per_s"))


def _threads(table: _Table) -> Threads:
    given = [x for x in Threads._fields if x in table.values or x not in Threads._field_defaults]
    return Threads(*map(table.allow(*Threads._fields).whole, given))


def _space(name: str, table: _Table) -> Space:
    table.allow("kib", "holds", "alias", "align", "staging", "fractal", "reserved_kib")
    holds = table.get("holds", list, "a list of roles")
    for role in holds:
        if role not in ROLES:
            raise unknown(f"role in {table.prefix}holds:", role, ROLES)
    fractal = table.table("fractal", {}).allow("height", "width", "height_bytes", "width_bytes")
    sides = []
    for side in ("height", "width"):
        if {side, f"{side}_bytes"} <= set(fractal.values):
            raise TileError(f"give {fractal.prefix}{side} or {side}_bytes, and not both")
        sides.append(fractal.whole(side, 0) or fractal.whole(f"{side}_bytes", 1))
    return Space(
        name,
        math.ceil(1024 * table.positive("kib")),
        tuple(holds),
        alias=table.text("alias", ""),
        align=table.whole("align", 1),
        staging=table.get("staging", bool, "true or false", False),
        fractal=(sides[0], sides[1]),
        in_bytes=("height_bytes" in fractal.values, "width_bytes" in fractal.values),
        reserved=round(1024 * table.positive("reserved_kib", or_zero=True, default=0)),
    )


def _links(file: _Table, machine: Machine) -> dict[tuple[str, str], Link]:
    """With no `moves`, every move is legal. Only those to and from GM then take time."""
    names = [GM, *(space.name for space in machine.spaces)]
    every = [{"from": a, "to": b} for a in names for b in names if (a, b) != (GM, GM)]
    links = {}
    for at, move in enumerate(file.tables("moves", every)):
        move.allow("from", "to", "pipe", "gb_per_s", "latency_ns")
        source, target = ends = move.text("from"), move.text("to")
        for end in ends:
            if end not in names:
                raise unknown(f"space in moves[{at}]:", end, names)
        share = machine.l2_bandwidth / machine.cores if GM in ends else math.inf
        links[ends] = Link(
            move.text("pipe", "load" if source == GM else "store" if target == GM else "move"),
            1e9 * move.positive("gb_per_s") if "gb_per_s" in move.values else share,
            1e-9 * move.positive("latency_ns", or_zero=True, default=0),
        )
    return links
