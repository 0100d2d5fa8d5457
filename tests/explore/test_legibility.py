"""No label in an explorer leaves its picture or lies on another, wherever the controls stand."""

import itertools
import random

import ipywidgets
import pytest
from matplotlib.text import Text

import tilelab as tl

SLACK = 2  # pixels; a label's box is a little larger than its letters


def labels(figure):
    """The text that is drawn, with its box. An axis keeps ticks that are out of its range."""
    hidden = set()
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            shown = [x.label1 for x in axis.get_major_ticks() if low <= x.get_loc() <= high]
            hidden |= set(axis.findobj(Text)) - ({axis.label, *shown} if ax.axison else set())
    texts = [x for x in figure.findobj(Text) if x.get_visible() and x.get_text().strip()]
    return [(x.get_text(), x.get_window_extent().padded(-SLACK)) for x in texts if x not in hidden]


def faults(figure):
    found = labels(figure)
    clipped = [text for text, box in found if figure.bbox.count_contains(box.corners()) < 4]
    pairs = itertools.combinations(found, 2)
    return clipped + [(a, b) for (a, one), (b, other) in pairs if one.overlaps(other)]


def move(control, rng):
    if isinstance(control, ipywidgets.BoundedIntText):
        control.value = rng.choice([1, 40, 1000, 4096, 8192])
    elif isinstance(control, ipywidgets.IntSlider):
        control.value = rng.randint(control.min, control.max)
    else:
        control.index = rng.randrange(len(control.options))


def attention_player():
    q = tl.placeholder((2, 40, 8), "float32")
    with tl.record("count") as trace:
        tl.attention(q, q, q, (16, 16), fused=False)
    return tl.explore.player(trace)


@pytest.mark.parametrize("name", tl.explore.__all__)
def test_labels_stay_clear(name):
    explorer = attention_player() if name == "player" else getattr(tl.explore, name)()
    rng = random.Random(0)
    for _ in range(12):
        if explorer.image.layout.display != "none":
            assert faults(explorer.canvas.figure) == [], explorer.values
        move(rng.choice(list(explorer.controls.values())), rng)


@pytest.mark.parametrize("side", [1, 3, 16])
def test_the_traffic_of_a_tiny_tile_has_room_for_its_ticks(side):
    explorer = tl.explore.matmul(m=2**16, n=2**16, k=2**16, tile=(side, side, 8))
    assert faults(explorer.canvas.figure) == []
