"""Finding a machine's file, by its name or its path, and loading it."""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import TypeAlias

from tilelab.errors import TileError, describe, unknown
from tilelab.hardware.machine import Machine
from tilelab.hardware.parsing import machine_from

FOLDER = Path(__file__).parent

MachineLike: TypeAlias = Machine | str | os.PathLike[str]


def machine_names() -> list[str]:
    """The machines that come with tilelab."""
    return list(_names())


@cache
def _names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in FOLDER.glob("*.toml")))


def host_file() -> Path:
    """Where the user's own computer is described, if it is."""
    return Path(os.environ.get("TILELAB_HOME") or Path.home() / ".tilelab") / "host.toml"


def load_machine(machine: MachineLike) -> Machine:
    """The `Machine` for a built-in name or for the path of a TOML file.

    >>> load_machine("h100").cores
    132
    """
    if isinstance(machine, Machine):
        return machine
    if isinstance(machine, str) and machine in _names():
        return _built_in(machine)
    return _read(machine_file(machine))


def machine_file(machine: object) -> Path:
    if isinstance(machine, os.PathLike) or (isinstance(machine, str) and Path(machine).suffix):
        return Path(machine).expanduser()
    if machine == "host":
        if not host_file().exists():
            raise TileError(
                f"the machine host is the file {host_file()}, and there is none. "
                "Run `tilelab calibrate` to make it."
            )
        return host_file()
    name = machine if isinstance(machine, str) else describe(machine)
    if name not in _names():
        raise unknown("machine", name, [*_names(), "host", "or the path of a .toml file"])
    return FOLDER / f"{name}.toml"


def machine_for(what: str, machine: MachineLike | None) -> Machine:
    if machine is None:
        raise TileError(f"{what} needs a machine; the choices are {', '.join(machine_names())}")
    return load_machine(machine)


@cache
def _built_in(name: str) -> Machine:
    return _read(machine_file(name))


def _read(path: Path) -> Machine:
    try:
        return machine_from(path.stem, tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, TileError) as error:
        raise TileError(f"cannot use the machine file {path}: {error}") from None
