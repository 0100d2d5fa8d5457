"""Chips, as far as tiling is concerned. Each is described by one TOML file in this folder."""

from tilelab.hardware.files import MachineLike, load_machine, machine_names
from tilelab.hardware.machine import ROLES, Machine, Space

__all__ = ["ROLES", "Machine", "MachineLike", "Space", "load_machine", "machine_names"]
