"""nbval never moves a control, so these tests move every one."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from support import matmul

import tilelab as tl


@tl.kernel
def add(a, b, out, tm, tn):
    at = tl.program_id(0), tl.program_id(1)
    tl.store(out, at, tl.load(a, at, (tm, tn)) + tl.load(b, at, (tm, tn)))


SMALL = dict(m=200, n=300, machine="toy")
EXPLORERS = {
    "matmul": lambda: tl.explore.matmul(k=100, tile=(24, 24, 24), **SMALL),
    "own matmul": lambda: tl.explore.matmul(matmul, k=100, tile=(24, 24, 24), **SMALL),
    "elementwise": lambda: tl.explore.elementwise(**SMALL),
    "own elementwise": lambda: tl.explore.elementwise(add, **SMALL),
}


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)))


@pytest.mark.parametrize("make", EXPLORERS.values(), ids=EXPLORERS)
def test_every_control_changes_the_picture(make):
    explorer = make()
    for name, control in explorer.controls.items():
        start = control.value
        if hasattr(control, "options"):
            last = len(control.options) - 1
            moves = [("index", at) for at in ({0, last} if last > 5 else range(last + 1))]
        else:
            moves = [("value", 1), ("value", 16384)]
        for trait, value in moves:
            before, changes = bytes(explorer.image.value), getattr(control, trait) != value
            setattr(control, trait, value)
            assert explorer.estimate is not None, explorer.sentence
            same_size = control.value == "bfloat16"  # as float16, which comes before it
            assert bytes(explorer.image.value) != before or not changes or same_size, (name, value)
        control.value = start


def test_a_frame_is_what_a_fresh_explorer_would_draw():
    moved = EXPLORERS["matmul"]()
    canvas = moved.canvas
    for value in (96, 16, 32):
        moved.controls["tm"].value = value
    fresh = tl.explore.matmul(k=100, tile=(32, 24, 24), **SMALL)
    assert moved.canvas is canvas  # the fixed parts were not drawn again
    assert moved.sentence == fresh.sentence
    tiles = np.s_[:, :370]  # the roofline differs, by its earlier points
    np.testing.assert_array_equal(
        pixels(moved.image.value)[tiles], pixels(fresh.image.value)[tiles]
    )
    assert len(moved._roofline.earlier.get_xdata()) == 3
    moved.controls["m"].value = 100
    assert len(moved._roofline.earlier.get_xdata()) == 0


def test_ones_own_kernel_gives_the_figures_of_the_formula():
    own, built_in = EXPLORERS["own matmul"](), EXPLORERS["matmul"]()
    for explorer in (own, built_in):
        explorer.controls["tn"].value = 48
    assert own.estimate.launches == built_in.estimate.launches


def test_a_launcher_or_a_grid_can_be_given():
    def launcher(a, b, c, tm, tn, tk):
        matmul[1, 2](a, b, c, tm, tn, tk)

    assert tl.explore.matmul(launcher, m=500, n=500, k=500).estimate.programs == 2
    by_grid = tl.explore.matmul(matmul, m=500, n=500, k=500, grid=lambda *sizes: (2, 2))
    assert by_grid.estimate.programs == 4


def test_an_overflow_says_which_memory_and_by_how_much():
    explorer = tl.explore.matmul(tile=(256, 384, 32))
    assert "384 KiB in registers overflows its 256 KiB by 128 KiB" in explorer.sentence


def test_past_its_limit_a_kernel_is_counted_on_a_smaller_problem_with_the_same_edges():
    explorer = tl.explore.matmul(matmul, m=16384, n=16381, k=16384, tile=(8, 8, 8))
    assert "all this is for 1024×1021×1024" in explorer.sentence

    @tl.kernel
    def branching(a, b, c, tm, tn, tk):
        str(tl.program_id(0)), str(tl.program_id(1))
        matmul.function(a, b, c, tm, tn, tk)

    assert "all this is for 64×64×64" in tl.explore.matmul(branching, tile=(8, 8, 8)).sentence


def test_a_kernel_that_fails_at_some_settings_says_so_and_recovers():
    @tl.kernel
    def fussy(a, b, out, tm, tn):
        assert tm != 8, "<b>no</b>"
        add.function(a, b, out, tm, tn)

    explorer = tl.explore.elementwise(fussy, **SMALL)
    explorer.controls["tm"].value = 8
    assert (explorer.estimate, explorer.image.layout.display) == (None, "none")
    assert "AssertionError: &lt;b&gt;no" in explorer.caption.value
    explorer.controls["tm"].value = 16
    assert (explorer.estimate.programs, explorer.image.layout.display) == (26, None)


def test_the_mime_bundle_has_a_still_picture():
    explorer = EXPLORERS["matmul"]()
    bundle = explorer._repr_mimebundle_()
    assert bundle["text/plain"] == explorer.sentence
    assert "application/vnd.jupyter.widget-view+json" in bundle
    live = pixels(explorer.image.value)
    np.testing.assert_array_equal(pixels(base64.b64decode(bundle["image/png"]))[: len(live)], live)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tl.explore.matmul(m=0), "1 or more"),
        (lambda: tl.explore.matmul(m=10**7), "sides up to 1,048,576"),
        (lambda: tl.explore.matmul(tile=(8, 8)), "three sides"),
        (lambda: tl.explore.matmul(machine="tpu"), "unknown machine"),
        (lambda: tl.explore.matmul(dtype="fp4"), "unknown dtype"),
        (lambda: tl.explore.matmul(1024), "expected a kernel"),
        (lambda: tl.explore.elementwise(tile=8), "two sides"),
        (lambda: tl.explore.elementwise(operation="a - b"), "unknown operation"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(tl.TileError, match=message):
        call()
