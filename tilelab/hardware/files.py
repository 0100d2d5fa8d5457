"""Reading machine files. docs/machines.md describes the format."""

import math
import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from tilelab import dtypes
from tilelab.errors import TileError, describe, unknown
from tilelab.hardware.machine import ROLES, Machine, Space

FORMAT = 1
FOLDER = Path(__file__).parent

MachineLike: TypeAlias = Machine | str | os.PathLike[str]


def machine_names() -> list[str]:
    """The machines that come with tilelab."""
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def load_machine(machine: MachineLike) -> Machine:
    """The `Machine` for a built-in name or for the path of a TOML file.

    >>> load_machine("h100").cores
    132
    """
    if isinstance(machine, Machine):
        return machine
    if isinstance(machine, os.PathLike) or (isinstance(machine, str) and Path(machine).suffix):
        return _read(Path(machine))
    return _built_in(machine if isinstance(machine, str) else describe(machine))


@cache
def _built_in(name: str) -> Machine:
    if name not in machine_names():
        raise unknown("machine", name, [*machine_names(), "or the path of a .toml file"])
    return _read(FOLDER / f"{name}.toml")


def _read(path: Path) -> Machine:
    try:
        return _machine(path.stem, _Table(tomllib.loads(path.read_text("utf-8-sig"))))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, TileError) as error:
        raise TileError(f"cannot use the machine file {path}: {error}") from None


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
        if not isinstance(value, kind) or isinstance(value, bool):
            raise TileError(f"{self.prefix}{key} should be {expected}, got {describe(value)}")
        return value

    def table(self, key: str, default: Any = None) -> "_Table":
        return _Table(self.get(key, dict, "a table", default), f"{self.prefix}{key}.")

    def text(self, key: str, default: str | None = None) -> str:
        return str(self.get(key, str, "text", default))

    def positive(self, key: str, *, or_zero: bool = False) -> float:
        value = self.get(key, int | float, "a number")
        if not (0 < value < math.inf or (or_zero and value == 0)):
            raise TileError(f"{self.prefix}{key} should be a positive number, got {value}")
        return float(value)


def _machine(stem: str, file: _Table) -> Machine:
    if (version := file.get("format", int, f"the number {FORMAT}")) != FORMAT:
        raise TileError(f"it has format {version}, and this tilelab reads format {FORMAT}")
    file.allow(
        *("format", "name", "description", "accuracy", "cores", "launch_us", "vector_tflops"),
        *("matrix_tflops", "dram", "l2", "spaces", "sources"),
    )
    file.get("cores", int, "a whole number")
    matrix = file.table("matrix_tflops").allow(*dtypes.NAMES)
    dram, l2 = file.table("dram").allow("gb_per_s"), file.table("l2").allow("gb_per_s", "mib")
    spaces, sources = file.table("spaces"), file.table("sources", {})
    machine = Machine(
        name=file.text("name", stem),
        description=file.text("description", "a machine of your own"),
        cores=int(file.positive("cores")),
        matrix_peaks={dtype: 1e12 * matrix.positive(dtype) for dtype in matrix.values},
        vector_peak=1e12 * file.positive("vector_tflops"),
        dram_bandwidth=1e9 * dram.positive("gb_per_s"),
        l2_bandwidth=1e9 * l2.positive("gb_per_s"),
        l2_capacity=round(2**20 * l2.positive("mib")),
        launch_seconds=1e-6 * file.positive("launch_us", or_zero=True),
        spaces=tuple(_space(name, spaces.table(name)) for name in spaces.values),
        accuracy=file.text("accuracy", "unvalidated"),
        sources={key: sources.text(key) for key in sources.values},
    )
    for role in ROLES:
        if not any(role in space.holds for space in machine.spaces):
            raise TileError(f'no entry of spaces has "{role}" in its holds')
    return machine


def _space(name: str, table: _Table) -> Space:
    holds = table.allow("kib", "holds").get("holds", list, "a list of roles")
    for role in holds:
        if role not in ROLES:
            raise unknown(f"role in {table.prefix}holds:", role, ROLES)
    return Space(name, math.ceil(1024 * table.positive("kib")), tuple(holds))
