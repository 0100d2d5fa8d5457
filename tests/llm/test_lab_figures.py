"""The figures that lab 16's prose states, beyond the predictions that it marks itself."""

import functools
import inspect

import pytest
from answers import answers

import tilelab as tl
from tilelab import llm
from tilelab.llm.loading import FILES
from tilelab.trace.ops import READS

T4 = tl.load_machine("t4")


def engine(quantise=False, **options):
    model = llm.outline().quantised() if quantise else llm.outline()
    return llm.OnKernels(model, answers("16").names, **options)


@functools.cache
def token(quantise=False, fuse=False, tile=(1, 32, 256)):
    return engine(quantise, fuse=fuse, decode_tile=tile).profile(T4, cached=128)


def meets(profile):
    return (
        profile.estimate.l2_bytes <= 95e6,
        len(profile.launches) <= 46,
        profile.tokens_per_second >= 1150,
    )


def test_the_sizes_of_the_model_and_of_the_chip():
    model = llm.outline()
    assert (model.sizes.layers, model.sizes.width, model.sizes.vocabulary) == (6, 768, 50_257)
    assert (round(model.matrix_bytes / 1e6), round(sum(FILES.values()) / 1e6)) == (324, 354)
    assert model.layers[0].up.w.shape == (768, 4 * 768)
    assert (T4.dram_bandwidth, T4.cores, round(T4.launch_seconds * 1e6)) == (320e9, 40, 7)
    assert T4.spaces[0].capacity == 64 * 1024
    assert inspect.signature(llm.OnKernels).parameters["decode_tile"].default == (1, 32, 256)


def test_the_table_lists_the_58_launches_in_order():
    layer = ["norm", "qkv", "attention", "out", "add", "norm", "up", "down", "add"]
    assert token().names == ["embed", *layer * 6, "norm", "logits", "next token"]
    assert token().trace.launches[1].groups[0].ops[0].shape == (1, 1024)


def test_prefill_waits_for_arithmetic_and_decode_for_dram():
    prefill, decode = engine().profile(T4, new=128), token()
    assert round(prefill.estimate.useful_flops / decode.estimate.useful_flops, -1) == 70
    for step in ("qkv", "out", "up", "down"):
        assert (prefill.steps[step].bound, decode.steps[step].bound) == ("compute", "DRAM")
        assert prefill.steps[step].dram_intensity > T4.peak("float32") / T4.dram_bandwidth
        assert decode.steps[step].dram_intensity == pytest.approx(2 / 4, rel=0.01)
    assert {decode.steps[x].bound for x in ("embed", "norm", "add", "attention")} == {"launch"}


@pytest.mark.parametrize("chip", ["a100", "h100"])
def test_on_a_larger_chip_decode_waits_for_its_launches(chip):
    assert engine().profile(chip, cached=128).estimate.bound == "launch"


@pytest.mark.parametrize("tile", [(1, 16, 256), (1, 32, 256), (1, 64, 128), (64, 64, 64)])
def test_no_tile_fetches_a_weight_less_than_once(tile):
    assert token(tile=tile).estimate.dram_bytes > llm.outline().matrix_bytes
    assert token(tile=tile).tokens_per_second <= token().tokens_per_second


def test_with_int8_the_launches_are_two_fifths_and_x_is_an_eighth():
    lean = token(quantise=True).estimate
    assert lean.terms["launch"] / lean.seconds == pytest.approx(2 / 5, abs=0.02)
    for quantise, share in [(False, 0.03), (True, 0.125)]:
        x, w, *_ = token(quantise).trace.launches[2].moved(READS)
        assert x / w == pytest.approx(share, abs=0.002)


def test_the_budget_needs_all_three_changes_which_halve_the_time():
    best = token(True, True, (1, 64, 128))
    assert (meets(best), best.estimate.fits) == ((True, True, True), True)
    assert meets(token()) == (False, False, False)
    assert meets(token(True, True)) == (False, True, False)
    assert meets(token(True, False, (1, 64, 128))) == (True, False, False)
    assert best.tokens_per_second / token().tokens_per_second == pytest.approx(2, rel=0.05)
    assert token(tile=(1, 64, 128)).tokens_per_second < token().tokens_per_second


def test_other_right_kernels_meet_the_budget_too():
    lab = answers("16")
    for at in range(3):
        others = {
            name: lab.edited(name, each[at % len(each)]) for name, each in lab.spellings.items()
        }
        tuned = llm.OnKernels(
            llm.outline().quantised(), others, fuse=True, decode_tile=(1, 64, 128)
        )
        assert all(meets(tuned.profile(T4, cached=128)))
        assert llm.OnKernels(llm.tiny(), others).write("Tiles", 4) == llm.InNumpy(llm.tiny()).write(
            "Tiles", 4
        )
