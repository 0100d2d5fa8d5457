"""Checks and diagnoses of kernels with masks, indices and atomics."""

import dataclasses

import numpy as np
import pytest
from answers import answers
from checks.answers import defined

import tilelab as tl
from tilelab.checks import KernelCheck
from tilelab.checks.diagnosis import mends

LOOK_UP = KernelCheck(
    "look_up",
    inputs={"wanted": "n", "table": "words"},
    outputs={"y": "n"},
    dtype={"wanted": "int32"},
    data={"wanted": lambda rng, n, table: rng.integers(0, len(table), n)},
    spec=lambda table, wanted: table[wanted],
    cases=[dict(words=9, n=21, size=8)],
    grid=lambda n, size: tl.cdiv(n, size),
)


def verdict_on(exercise, *edits):
    """On a lab's solution with those edits, and with its source kept for the mends."""
    number, name = exercise.split()
    text = answers(number).cells[name]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return answers(number).checks[name].run(defined(text)[name])


def test_indices_are_drawn_from_the_seed_and_keep_their_place_among_the_inputs():
    (first,), (again,), (other,) = (dataclasses.replace(LOOK_UP).trials(x) for x in (1, 1, 2))
    assert list(first.inputs) == ["wanted", "table"]
    wanted = first.inputs["wanted"]
    assert wanted.dtype == "int32"
    assert 0 <= wanted.min() < wanted.max() < 9
    assert wanted.tolist() == again.inputs["wanted"].tolist() != other.inputs["wanted"].tolist()


def test_data_that_does_not_suit_the_inputs_is_the_authors_error():
    with pytest.raises(tl.TileError, match="unknown input 'y'"):
        dataclasses.replace(LOOK_UP, data={"y": lambda n: np.zeros(n)})
    with pytest.raises(tl.TileError, match=r"gave wanted the shape \(3,\)"):
        list(dataclasses.replace(LOOK_UP, data={"wanted": lambda: np.zeros(3)}).trials(0))


def test_indices_that_were_never_loaded_are_named_at_the_cases_own_size():
    @tl.kernel
    def first_tile_only(wanted, table, y, size):
        tl.store(y, tl.program_id(0), tl.gather(table, (tl.view(wanted, size, 0),)))

    verdict = LOOK_UP.run(first_tile_only)
    assert verdict.case == "words=9, n=21, size=8"
    assert verdict.message.startswith("wanted[8:21] was never loaded")


def test_atomics_of_two_kinds_depend_on_the_order():
    @tl.kernel
    def mixed(x, y):
        tl.atomic_add(y, 0, tl.load(x, tl.program_id(0), 1))
        tl.atomic_max(y, 0, tl.full(1, -99))

    check = KernelCheck(
        "total", inputs={"x": "n"}, outputs={"y": "1"}, spec=lambda x: [x.sum()],
        cases=[dict(n=3)], grid=lambda n: n, zeroed=True,
    )  # fmt: skip
    assert "different kinds" in check.run(mixed).message


def test_copies_that_share_a_cache_line_do_not_shorten_the_queue():
    verdict = verdict_on(
        "13 spread_histogram",
        *("(i % copies, values)", "(values, i % copies)"),
        *("(0, j), (copies, size)).sum(axis=0)", "(j, 0), (size, copies)).sum(axis=1)"),
        *("(copies, len(counts))", "(len(counts), copies)"),
    )
    assert "turns on one cache line is over the budget of 39" in verdict.message
    assert "partial, of shape 270×4" in verdict.message


# The exercise, old and new text, the cause, and words of the verdict.
MENDED = [
    ("13 spread_histogram", ", mask=values >= 0", "", "wrong-mask", "1, mask=values >= 0)"),
    ("13 spread_histogram", ">= 0", "> 0", "wrong-mask", "`>` is used where `>=` belongs"),
    ("13 private_histogram", "s, (0,)", "s, (tl.program_id(0),)", "wrong-index", "where 0 belongs"),
]


@pytest.mark.parametrize(("exercise", "old", "new", "cause", "words"), MENDED)
def test_a_slip_in_a_mask_or_an_index_is_mended(exercise, old, new, cause, words, monkeypatch):
    monkeypatch.setattr(mends, "SECONDS", 60)
    verdict = verdict_on(exercise, old, new)
    assert verdict.cause == cause, verdict
    assert words in verdict.message
