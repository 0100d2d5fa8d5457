"""The tiny model on lab 16's kernels, against numpy; and the profile of the real one's outline."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from answers import answers

import tilelab as tl
from tilelab import llm

PROMPT = "A prompt that is longer than one tile of queries, and of keys too, once it has grown"


@pytest.fixture(scope="module")
def kernels():
    return answers("16").names


def run(engine, prompt=PROMPT, count=5):
    tokens, logits = zip(*engine.steps(prompt, count), strict=True)
    return tokens, np.array(logits)


@pytest.mark.parametrize("prompt", ["T", PROMPT])
@pytest.mark.parametrize(
    ("quantise", "options"),
    [(False, {}), (True, {}), (True, dict(fuse=True, decode_tile=(2, 7, 20)))],
)
def test_the_kernels_give_numpys_logits_with_no_fallback(kernels, prompt, quantise, options):
    model = llm.tiny().quantised() if quantise else llm.tiny()
    with tl.record("fast") as trace:
        tokens, logits = run(llm.OnKernels(model, kernels, **options), prompt)
    wanted = run(llm.InNumpy(model), prompt)
    assert (tokens, trace.fallbacks) == (wanted[0], [])
    np.testing.assert_allclose(logits, wanted[1], atol=1e-3)


def test_step_writes_the_same_and_a_function_may_stand_for_a_kernel(kernels):
    def next_token(logits, tokens, tn):
        kernels["next_token"][len(tokens)](logits, tokens, 16)

    engine = llm.OnKernels(llm.tiny(), kernels | {"next_token": next_token})
    with tl.record("step"):
        assert engine.write("Tiles", 3) == llm.InNumpy(llm.tiny()).write("Tiles", 3)


def test_the_cache_gives_what_reading_the_whole_text_again_would():
    engine = llm.InNumpy(llm.tiny(seed=3))
    again = run(engine, engine.write("Tiles", 4), 1)[1][0]
    np.testing.assert_allclose(run(engine, "Tiles", 5)[1][-1], again, atol=1e-4)


@pytest.mark.parametrize("fuse", [False, True])
def test_nothing_is_worked_out_between_the_launches(monkeypatch, kernels, fuse):
    """The same launches alone, with other weights, give the logits for those weights."""
    model, made, dealt = llm.tiny().quantised(), [], type(kernels["embed"]).__getitem__

    def noting(kernel, grid):
        def launch(*args, **named):
            made.append(lambda: dealt(kernel, grid)(*args, **named))
            made[-1]()

        return launch

    with monkeypatch.context() as patch:
        patch.setattr(type(kernels["embed"]), "__getitem__", noting)
        steps = list(llm.OnKernels(model, kernels, fuse=fuse).steps("Tiles", 3))
    model.positions[...] *= -1
    with tl.record("fast"):
        for launch in made:
            launch()
    wanted = run(llm.InNumpy(model), "Tiles", 3)[1]
    np.testing.assert_allclose([step.logits for step in steps], wanted, atol=1e-3)


@pytest.mark.parametrize(("bits", "per_column"), [(8, True), (8, False), (4, True), (2, True)])
def test_a_quantised_weight_is_within_half_a_step(bits, per_column):
    model = llm.tiny()
    model.layers[0].up.w[:, 3] = 0
    for exact, (w, _, scales) in zip(
        model.linears, model.quantised(bits, per_column).linears, strict=True
    ):
        assert (w.dtype, scales.dtype, abs(w).max()) == ("int8", "float32", 2 ** (bits - 1) - 1)
        assert (abs(w * scales - exact.w) <= 0.501 * scales).all()
        assert (len(set(scales)) > 1) == per_column


def test_a_profile_is_the_trace_of_a_real_pass(kernels):
    engine = llm.OnKernels(llm.tiny(), kernels)
    steps = engine.steps("Tiles are", 2)
    for profile in (engine.profile("t4", new=9), engine.profile("t4", cached=9)):
        with tl.record("fast") as real:
            next(steps)
        assert (profile.trace.traffic, profile.trace.flops) == (real.traffic, real.flops)
        assert (len(profile.launches), len(profile.every_launch().rows)) == (22, 23)
        for parts in (profile.launches, profile.steps.values()):
            assert sum(x.seconds for x in parts) == pytest.approx(profile.estimate.seconds)
        assert profile.tokens_per_second == profile.new / profile.estimate.seconds


def test_the_table_and_the_picture_name_each_step(kernels):
    profile = llm.OnKernels(llm.outline(), kernels, decode_tile=(1, 256, 256)).profile("t4")
    assert [row[:2] for row in profile.table().rows[1:3]] == [("embed", "1"), ("norm", "13")]
    assert "(modelled, unvalidated)" in profile.table().title
    assert "Does not fit" in repr(profile)
    plt.switch_backend("agg")
    (ax,) = tl.plots.launches({"Decode": profile.launches})
    marks = {one.get_label(): len(one.get_offsets()) for one in ax.collections}
    assert marks == {name: len(step.launches) for name, step in profile.steps.items()}
    plt.close("all")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda _: llm.InNumpy(llm.tiny()).write(""), "at least one token"),
        (lambda _: llm.InNumpy(llm.tiny()).write("café"), "no token for 'é'"),
        (lambda _: llm.InNumpy(llm.tiny()).write("x" * 120, 10), "128 tokens, and this needs 129"),
        (lambda _: llm.InNumpy(llm.tiny()).write("x", -1), "count of tokens"),
        (lambda _: llm.InNumpy(llm.outline()).write("x"), "outline has no weights"),
        (lambda _: llm.tiny().quantised(9), "2 to 8 bits"),
        (lambda _: llm.tiny().quantised().quantised(), "quantised already"),
        (lambda k: llm.OnKernels(llm.tiny(), k, fuse=True), "needs model.quantised"),
        (lambda k: llm.OnKernels(llm.tiny(), k, decode_tile=(1, 8)), r"is \(tm, tn, tk\)"),
        (lambda k: llm.OnKernels(llm.tiny(), k).profile("t4", cached=10**9), "can read 128"),
        (lambda _: tl.plots.launches({"None": []}), "some estimates"),
    ],
)
def test_a_mistake_is_named(kernels, mistake, words):
    with pytest.raises(tl.TileError, match=words):
        mistake(kernels)


def test_the_last_position_can_be_used(kernels):
    assert len(llm.OnKernels(llm.tiny(), kernels).write("x" * 127, 2)) == 129
