"""No label in an explorer leaves its picture or lies on another, wherever the controls stand."""

import random

import ipywidgets
import pytest
from launchers import norm_and_relu
from lettering import faults
from support import sweep

import tilelab as tl


def move(control, rng):
    if isinstance(control, ipywidgets.BoundedIntText | ipywidgets.IntText):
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


def two_launches():
    lists = dict(tm=[1, 8, 64], tn=[256, 4096], dtype=["float16", "float32"])
    return tl.explore.kernel(norm_and_relu, n=512, **lists)


MADE = {"player": attention_player, "kernel": two_launches}


@pytest.mark.parametrize("name", tl.explore.__all__)
def test_labels_stay_clear(name):
    explorer = MADE.get(name, getattr(tl.explore, name))()
    rng = random.Random(0)
    for _ in range(sweep(5, 30)):
        if explorer.pictures.layout.display != "none":
            assert faults(explorer.canvas) == [], explorer.values
        move(rng.choice(list(explorer.controls.values())), rng)


@pytest.mark.parametrize("side", [1, 3, 16])
def test_the_traffic_of_a_tiny_tile_has_room_for_its_ticks(side):
    explorer = tl.explore.matmul(m=2**16, n=2**16, k=2**16, tile=(side, side, 8))
    assert faults(explorer.canvas) == []


@pytest.mark.parametrize(
    "sides", [(1, 1, 1), (2**20, 2**20, 2**20), (1, 2**20, 1), (2**20, 1, 2**20)]
)
def test_so_do_those_at_the_ends_of_the_boxes_and_the_sliders(sides):
    sizes = dict(zip("mnk", sides, strict=True))
    explorer = tl.explore.matmul(**sizes, tile=(1, 1, 1), machine="ascend910b")
    assert faults(explorer.canvas) == []
    for name in ("tk", "tm", "tn"):
        explorer.controls[name].value = 512
        assert faults(explorer.canvas) == [], name
