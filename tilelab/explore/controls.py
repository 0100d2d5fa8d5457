"""The sliders, boxes and menus that explorers share."""

from collections.abc import Iterable, Sequence
from typing import Any

import ipywidgets as widgets

from tilelab.errors import TileError

SIDES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
LARGEST = 2**20  # elements along one side of a problem
LABELS = {"description_width": "initial"}


def slider(label: str, value: int, sides: Iterable[int] = SIDES) -> Any:
    options = sorted({*sides, value})
    return widgets.SelectionSlider(
        description=label, options=options, value=value, style=LABELS, layout={"width": "250px"}
    )


def size_box(label: str, value: int, largest: int = LARGEST) -> Any:
    if value > largest:
        raise TileError(f"an explorer takes sides up to {largest:,}, got {label} = {value:,}")
    return widgets.BoundedIntText(
        value, min=1, max=largest, description=label, style=LABELS, layout={"width": "125px"}
    )


def menu(label: str, options: Sequence[Any], value: Any) -> Any:
    return widgets.Dropdown(
        description=label, options=options, value=value, style=LABELS, layout={"width": "auto"}
    )
