"""nbval never moves a control, so these tests move every one."""

import base64
import io
import re
from html import escape

import numpy as np
import pytest
from launchers import add, counted, one_head
from PIL import Image
from support import matmul, sweep

import tilelab as tl
from tilelab import units
from tilelab.hardware.files import machine_file
from tilelab.model.figures import Estimate

SMALL = dict(m=200, n=300, machine="toy")
EXPLORERS = {
    "matmul": lambda: tl.explore.matmul(k=100, tile=(24, 24, 24), **SMALL),
    "own matmul": lambda: tl.explore.matmul(matmul, k=100, tile=(24, 24, 24), **SMALL),
    "elementwise": lambda: tl.explore.elementwise(**SMALL),
    "own elementwise": lambda: tl.explore.elementwise(add, **SMALL),
}


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)))


@pytest.mark.parametrize("kind", sweep(["matmul", "elementwise"], EXPLORERS))
def test_every_control_changes_the_picture(kind):
    explorer = EXPLORERS[kind]()
    for name, control in explorer.controls.items():
        start = control.value
        if name == "program":
            moves = [("value", 0), ("value", control.max)]
        elif hasattr(control, "options"):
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
    tiles = np.s_[:, :700]  # the roofline differs, by its earlier points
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


@pytest.mark.parametrize(
    ("tile", "moved"),
    [((32, 32, 32), "248 MiB"), ((32, 32, 1), "248 MiB"), ((1, 1, 32), "7.45 GiB")],
)
def test_the_figures_are_those_of_the_problem_in_the_boxes(tile, moved):
    sizes = dict(m=1000, n=1000, k=1000, tile=tile, dtype="float32", machine="toy")
    explorer = tl.explore.matmul(matmul, **sizes)
    assert f"move {moved} at" in explorer.sentence
    assert f"L2, counted: {moved}" in explorer.sheets[1].tooltip
    assert "c  1000×1000" in explorer.sheets[0].tooltip


def test_an_add_in_small_tiles_is_counted_in_full():
    explorer = tl.explore.elementwise(m=1024, n=1024, tile=(1, 4), machine="toy")
    assert (explorer.estimate.programs, explorer.estimate.l2_bytes) == (2**18, 12 * 2**20)


@pytest.mark.parametrize(
    ("make", "subject"),
    [
        (lambda: tl.explore.matmul(None, **SMALL), "The built-in matmul"),
        (lambda: tl.explore.matmul(matmul, **SMALL), "Your kernel matmul"),
        (lambda: tl.explore.matmul(add, **SMALL), "Your kernel add"),  # which fails here
        (lambda: tl.explore.elementwise(**SMALL), "The built-in operations"),
        (lambda: tl.explore.elementwise(lambda *_: None), "Your function <lambda>"),
        (lambda: tl.explore.attention(n=128), "The built-in fused attention, on 32 heads"),
        (lambda: tl.explore.attention(one_head, heads=1), "Your kernel one_head, on 1 head"),
        (lambda: tl.explore.tile_order(), "The built-in orders"),
        (lambda: tl.explore.schedulers(), "The built-in schedulers"),
    ],
)
def test_it_says_whose_kernel_it_shows(make, subject):
    explorer = make()
    assert explorer.sentence.startswith(f"{subject}. ")
    assert explorer.children[0].value.startswith(f"<b>{escape(subject)}</b>")


@pytest.mark.parametrize(
    "name", ["matmul", "attention", "buffers", "tile_order", "waves", "schedulers"]
)
def test_every_note_of_every_estimate_is_shown(name, monkeypatch):
    usual, noted = Estimate.notes, set()

    def notes(self):
        noted.add(note := f"It takes {self.seconds} s.")
        return [*usual(self), note]

    monkeypatch.setattr(Estimate, "notes", notes)
    explorer = getattr(tl.explore, name)()
    assert len(noted) >= dict(attention=2, waves=2, schedulers=3).get(name, 1)
    assert all(escape(note) in explorer.caption.value for note in noted)


def test_attention_counts_ones_own_kernel_for_every_head():
    def heads(fused):
        for _ in range(3):
            q, k, v, out = (tl.placeholder((1000, 64), "float32") for _ in range(4))
            if fused:
                one_head[8](q, k, v, out, 128, 64)
            else:
                tl.attention(q, k, v, (128, 64), fused=False)

    explorer = tl.explore.attention(one_head, n=1000, heads=3, tile=(128, 64))
    assert explorer.controls["dtype"].value == "float32"  # the only one that this kernel takes
    for shown, fused in ((explorer.fused, True), (explorer.unfused, False)):
        true = counted(heads, "a100", fused=fused)
        assert (shown.l2_bytes, shown.flops) == (true.l2_bytes, true.flops)
        assert shown.seconds == pytest.approx(true.seconds)
    assert f"unfused, L2, counted: {units.size(true.l2_bytes)}" in explorer.sheets[1].tooltip


@pytest.mark.parametrize("kernel", [None, one_head])
@pytest.mark.parametrize("name", ["tm", "tn"])
def test_each_of_attentions_sliders_reaches_a_tile_that_does_not_fit(kernel, name):
    explorer = tl.explore.attention(kernel, heads=1, tile=(64, 64))
    assert explorer.fused.fits
    explorer.controls[name].value = explorer.controls[name].options[-1]
    assert "This tile does not fit a100" in explorer.sentence


@pytest.mark.parametrize("name", ["matmul", "attention"])
def test_a_machine_suggests_only_dtypes_that_the_menu_has(name):
    explorer = getattr(tl.explore, name)(machine="tpu_v5e", n=128)
    suggested = set(re.findall(r"\w*(?:float|int)\d+", explorer.sentence.split(";")[1]))
    assert {"bfloat16"} <= suggested <= set(explorer.controls["dtype"].options)
    explorer.controls["dtype"].value = "bfloat16"
    assert explorer.estimate.machine.name == "tpu_v5e"


def test_host_is_in_the_menu_once_it_has_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TILELAB_HOME", str(tmp_path))
    (tmp_path / "host.toml").write_text("damaged")
    assert "host" not in dict(tl.explore.matmul().controls["machine"].options)
    (tmp_path / "host.toml").write_bytes(machine_file("toy").read_bytes())
    explorer = tl.explore.matmul()
    explorer.controls["machine"].value = "host"
    assert explorer.estimate.machine.name == "host"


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
