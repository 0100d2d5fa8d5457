"""What is on the screen in JupyterLab: its figures, its words, and its size on a narrow page."""

import os

import browser
import launchers
import pytest
from launchers import add, counted, norm_and_relu, one_head
from playwright.sync_api import expect
from support import matmul, sweep

import tilelab as tl
from tilelab import units

pytestmark = pytest.mark.skipif(
    not browser.CHROMIUM and not os.getenv("CI"), reason="no Chromium on PATH"
)
expect.set_options(timeout=90_000)

CELLS = {
    "matmul": "tl.explore.matmul(matmul, m=100, n=90, k=1000, tile=(32, 32, 256), machine='toy')",
    "elementwise": "tl.explore.elementwise(add, m=100, n=90, tile=(32, 32), machine='toy')",
    "attention": "tl.explore.attention(one_head, heads=1, dtype='float32')",
    "kernel": "tl.explore.kernel(norm_and_relu, n=100, tm=[4, 8], tn=[256, 4096], dtype=FLOATS)",
    "endless": "tl.explore.kernel(endless, tm=[4, 8, 16])",
}
OPENING = f"""import sys; sys.path.append({os.path.dirname(launchers.__file__)!r})
from launchers import *; from support import matmul; FLOATS = ["float16", "float64"]"""
LABELS = {"tile m": "tm", "tile n": "tn", "tile k": "tk", "M": "m", "N": "n", "K": "k"}
LABELS |= {"length n": "n", "tile of queries": "tm", "tile of keys": "tn"}
WORDS = """e => [...e.querySelectorAll('img')]
    .map(image => image.checkVisibility({visibilityProperty: true}) ? image.alt : '')
    .concat(e.querySelector('[role=status]').innerText).join('\\n')"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """720 pixels wide with the file browser open, on a high-density screen."""
    browser.write_notebook(folder := tmp_path_factory.mktemp("jupyter"), OPENING, *CELLS.values())
    with (
        browser.server(folder) as details,
        browser.page_on(details, width=720, density=2, notebook="a.ipynb") as page,
    ):
        browser.run_all(page)
        yield page


def explorer_on(page, subject):
    found = browser.front(page).locator(".tilelab", has_text=subject)
    browser.scroll_to(page, found)
    expect(found.locator("[role=status]")).to_contain_text("Counted")
    return found


def product(tm, tn, tk, m, n, k, dtype):
    a, b = tl.placeholder((m, k), dtype), tl.placeholder((k, n), dtype)
    c = tl.placeholder((m, n), "float32" if dtype == "int8" else dtype)
    matmul[tl.cdiv(m, tm), tl.cdiv(n, tn)](a, b, c, tm, tn, tk)


def addition(tm, tn, m, n, dtype):
    add[tl.cdiv(m, tm), tl.cdiv(n, tn)](*(tl.placeholder((m, n), dtype) for _ in "abc"), tm, tn)


def head(n, tm, tn, d, dtype):
    one_head[tl.cdiv(n, tm)](*(tl.placeholder((n, d), dtype) for _ in "qkvo"), tm, tn)


def figures(launch, values):
    """The phrases that a full count of these values should put on the screen."""
    try:
        true = counted(launch, **values)
    except tl.TileError as error:
        return [f"No figures for these settings: {str(error).splitlines()[0]}"]
    chip = [
        f"{name}: {units.size(true.overflows.get(name, used))} o"  # "of", or "over"
        for name, used in true.on_chip.items()
    ]
    return [
        f"Counted: {units.plural(true.programs, 'program')} ",
        f"{units.size(true.l2_bytes)} at {units.number(true.intensity)} FLOPs per byte",
        f"with {units.percent(true.padding_waste)} of the FLOPs",
        f"L2, counted: {units.size(true.l2_bytes)} ",
        f"DRAM, modelled: {units.size(true.dram_bytes)} ",
        f"minimum, counted: {units.size(true.min_bytes)}",
        f"Roofline of {true.machine.name}",
        f"MFU {units.percent(true.mfu)}",
        *chip,
    ]


def wait_until_shown(explorer, phrases):
    browser.wait_for(lambda: all(x in explorer.evaluate(WORDS) for x in phrases), phrases)


def ends_of(control, first):
    """Move it to each end, and give each value. A box or a menu then goes back to its `first`."""
    if handle := control.get_by_role("slider").all():
        for key in ("Home", "End"):
            handle[0].press(key)
            yield int(handle[0].get_attribute("aria-valuetext"))
    elif box := control.get_by_role("spinbutton").all():
        for value in (1, int(box[0].get_attribute("max") or 30_000), first):
            box[0].fill(str(value))
            box[0].press("Enter")
            yield value
    else:
        options = control.locator("option").all_inner_texts()
        for label in (options[0], options[-1], str(first)):
            control.locator("select").select_option(label=label)
            yield int(label) if label.isdigit() else label


@pytest.mark.parametrize(
    ("subject", "launch", "values"),
    [
        ("kernel matmul", product, dict(tm=32, tn=32, tk=256, m=100, n=90, k=1000)),
        ("kernel add", addition, dict(tm=32, tn=32, m=100, n=90, dtype="float32")),
        ("one_head", head, dict(n=1024, tm=128, tn=128, d=64, dtype="float32", machine="a100")),
        ("norm_and_relu", norm_and_relu, dict(tm=4, tn=256, n=100, machine="h100")),
    ],
)
def test_the_figures_are_a_full_count_at_both_ends_of_every_control(page, subject, launch, values):
    explorer, values = explorer_on(page, subject), dict(dtype="float16", machine="toy") | values
    wait_until_shown(explorer, figures(launch, values))
    if subject in sweep(("kernel add", "one_head"), ()):  # the other two have each kind of control
        return
    unmoved = set(values)
    for control in explorer.locator(".widget-slider, .widget-text, .widget-dropdown").all():
        label = control.locator("label").text_content()
        if (name := LABELS.get(label, label)) in ("program", "launch"):
            continue
        unmoved.remove(name)
        for value in ends_of(control, values[name]):
            values[name] = value
            wait_until_shown(explorer, figures(launch, values))
    assert not unmoved


def test_both_ends_of_the_program_and_the_launch_are_drawn(page):
    explorer = explorer_on(page, "norm_and_relu")
    for name in ("tm", "tn"):
        explorer.get_by_role("slider", name=name).press("Home")
    program = explorer.get_by_role("slider", name="program")
    for launch, grid, ends in [(1, "2×8", ["(1, 7)", "(0, 0)"]), (0, "25", ["24", "0"])]:
        explorer.get_by_role("combobox", name="launch").select_option(index=launch)
        wait_until_shown(explorer, [["tiles of 4×256", "tiles of 64×512"][launch]])
        for key, ids in zip(("End", "Home"), ends, strict=True):
            program.press(key)
            wait_until_shown(explorer, [f", program {ids}"])
            expect(program).to_have_attribute("aria-valuetext", f"{ids} of {grid}")


def test_panels_wrap_at_their_full_size_and_are_sharp(page):
    explorer = explorer_on(page, "kernel add")
    boxes = [image.bounding_box() for image in explorer.locator("img").all()]
    assert [(box["width"], box["height"]) for box in boxes] == [(350, 420), (270, 420), (350, 420)]
    assert explorer.locator("img").first.evaluate("e => e.naturalWidth") == 700
    assert explorer.evaluate("e => e.scrollWidth <= e.clientWidth")


def test_slow_work_shows_a_notice_and_the_next_move_cancels_it(page):
    explorer = explorer_on(page, "function endless")
    slider = explorer.get_by_role("slider", name="tm")
    slider.press("ArrowRight")
    expect(explorer.get_by_text("Working, for up to")).to_be_visible()
    expect(explorer.locator("img").first).to_be_hidden()
    slider.press("ArrowRight")
    wait_until_shown(explorer, ["Counted: 4 programs", "tiles of 16×1024"])
