"""The sliders, boxes and menus that explorers share."""

from collections.abc import Iterable, Sequence
from typing import Any

import ipywidgets as widgets

from tilelab import dtypes, units
from tilelab.errors import TileError
from tilelab.hardware import MachineLike, load_machine, machine_names

SIDES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
LARGEST = 2**20  # elements along one side of a problem
DTYPES = ("float16", "bfloat16", "float32", "float64", "int8")
TILES = ((32, 32, 32), (64, 64, 32), (128, 64, 32), (128, 128, 32), (128, 256, 32), (256, 128, 32))
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16)
LABELS = {"description_width": "initial"}


def slider(label: str, value: int, sides: Iterable[int] = SIDES) -> Any:
    options = sorted({*sides, value})
    return widgets.SelectionSlider(
        description=label, options=options, value=value, style=LABELS, layout={"width": "235px"}
    )


def size_boxes(largest: int = LARGEST, **sides: int) -> dict[str, Any]:
    """A box to type in for each side of the problem."""
    looks = {"style": LABELS, "layout": {"width": "105px"}}
    for name, side in sides.items():
        if side > largest:
            raise TileError(
                f"an explorer takes sides up to {largest:,}, got {name.upper()} = {side:,}"
            )
    return {
        name: widgets.BoundedIntText(side, min=1, max=largest, description=name.upper(), **looks)
        for name, side in sides.items()
    }


class Menu(widgets.Dropdown):  # type: ignore[misc]
    """Its `value` can also be set to one of its labels, such as a machine's name."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "value" and isinstance(value, str | tuple) and value not in self._options_values:
            name, value = "label", value if isinstance(value, str) else units.dims(value)
        super().__setattr__(name, value)


def menu(label: str, options: Sequence[Any], value: Any) -> Any:
    return Menu(
        description=label, options=options, value=value, style=LABELS, layout={"width": "auto"}
    )


def chip_menus(dtype: Any, machine: MachineLike) -> dict[str, Any]:
    dtype, chosen = dtypes.resolve(dtype).name, load_machine(machine)
    machines = {name: load_machine(name) for name in machine_names()} | {chosen.name: chosen}
    return {
        "dtype": menu("dtype", list(dict.fromkeys([*DTYPES, dtype])), dtype),
        "machine": menu("machine", list(machines.items()), chosen),
    }


def tile_menu(tile: tuple[int, int, int]) -> Any:
    return menu("tile", [(units.dims(one), one) for one in sorted({*TILES, tile})], tile)


def range_slider(label: str, value: int, first: int, last: int) -> Any:
    return widgets.IntSlider(
        value, min=first, max=last, description=label, style=LABELS, layout={"width": "380px"}
    )
