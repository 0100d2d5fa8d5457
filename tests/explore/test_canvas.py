"""A frame takes shorter ways than matplotlib does, and has to look the same."""

import gc
import io

import numpy as np
import pytest
from matplotlib.colors import to_rgba
from matplotlib.text import Text
from PIL import Image, ImageFilter
from support import matmul, sweep

import tilelab as tl
from tilelab.explore.canvas import DENSITY, png
from tilelab.plots import style


def blurred(pixels):
    image = Image.fromarray(np.asarray(pixels)).convert("RGB")
    return np.asarray(image.filter(ImageFilter.BoxBlur(4 * DENSITY)), int)


@pytest.mark.parametrize(
    "name", ["matmul", "elementwise", "buffers", "schedulers", "tile_order", "loops"]
)
@pytest.mark.parametrize("kind", [Text, style.Boxes])
def test_a_frame_is_what_matplotlib_would_draw(name, kind):
    """Labels and boxes are compared apart, or the boxes' ink would hide a missing label."""
    canvas = getattr(tl.explore, name)().canvas
    artists = [artist for panel in canvas.panels for artist in panel.moving]
    for artist in artists:
        artist.set_visible(artist.get_visible() and isinstance(artist, kind))
    ours = np.hstack([Image.open(io.BytesIO(sheet)).convert("RGB") for sheet in canvas.frame()])
    canvas.agg.restore_region(canvas.background)
    empty = blurred(canvas.pixels)
    for artist in artists:
        canvas.figure.draw_artist(artist)
    ink = abs(empty - blurred(canvas.pixels))
    wrong = abs(blurred(ours) - blurred(canvas.pixels))[ink > 0]
    assert wrong.sum() < 0.4 * ink.sum()


def test_the_palette_keeps_the_styles_colours_exactly():
    names = ["READ", "READ_LIGHT", "WRITTEN", "EDGE", "WRONG", "ACCENT", "INK", "TILE", "PAPER"]
    colours = (255 * np.array([[to_rgba(getattr(style, x)) for x in names]])).round().astype("B")
    np.testing.assert_array_equal(Image.open(io.BytesIO(png(colours))).convert("RGBA"), colours)


def test_another_tile_does_not_build_the_figure_again():
    explorer = tl.explore.matmul(matmul, tile=(48, 96, 32))
    canvas, explorer.controls["tm"].value = explorer.canvas, 24
    assert explorer.estimate.programs == 171 * 43
    assert explorer.canvas is canvas


def test_the_sheets_side_by_side_are_the_whole_picture_at_twice_the_density():
    explorer = tl.explore.matmul()
    sheets = [np.asarray(Image.open(io.BytesIO(sheet.value))) for sheet in explorer.sheets]
    assert [sheet.shape for sheet in sheets] == [(840, 700), (840, 540), (840, 700)]
    np.testing.assert_array_equal(np.hstack(sheets), Image.open(io.BytesIO(explorer.image.value)))


def test_moving_a_slider_keeps_no_objects():
    explorer, held, moves = tl.explore.matmul(), [], [32, 48, 64, 128] * sweep(5, 15)
    for _ in range(3):
        for side in moves:
            explorer.controls["tm"].value = side
        gc.collect()
        held.append(len(gc.get_objects()))
    assert held[2] - held[1] < len(moves)
