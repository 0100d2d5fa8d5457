"""The figures that a lab's prose states, beyond the predictions that it marks itself."""

import functools
import runpy
from types import SimpleNamespace
from unittest import mock

import pytest
from answers import LABS

import tilelab as tl


@functools.cache
def solved(number):
    """What the lab defines. Its pictures are left out."""
    with (
        mock.patch.object(tl, "explore", create=True),
        mock.patch.object(tl, "plots", create=True),
        mock.patch("tilelab.lab.verdicts", {}),
    ):
        return SimpleNamespace(**runpy.run_path(str(LABS[number])))


def test_a_transpose_moves_the_same_bytes_in_over_four_times_the_time():
    lab = solved("13")
    assert lab.turned.l2_bytes == lab.copied.l2_bytes
    assert 4 < lab.turned.seconds / lab.copied.seconds < 5


def test_a_transpose_wastes_no_sector_from_16_and_is_as_fast_as_a_copy_at_64():
    lab = solved("13")
    tiles = {side: lab.on_h100(lab.large_transpose, side, side) for side in (8, 16, 64)}
    assert [x.sector_bytes // x.l2_bytes for x in tiles.values()] == [2, 1, 1]
    assert set(tiles[16].penalties) == {"short rows", "programs"}
    x, y = (tl.placeholder((4096, 4096), "float16") for _ in "xy")
    copy = lab.on_h100(lab.copy_rows[4096, 4], x, y)
    assert tiles[64].seconds == pytest.approx(copy.seconds, rel=0.05)


def test_a_halo_makes_34_rows_of_6_sectors():
    lab = solved("13")
    assert lab.bare == 256**2 * 32 * 4 * 32
    assert lab.ringed == (256 * 34 - 2) * (256 * 6 - 2) * 32  # less what is outside the image
    assert round(100 * (34**2 / 32**2 - 1)) == 13


def test_a_black_picture_is_one_queue_and_counting_on_chip_moves_the_same_bytes():
    lab = solved("13")
    assert "65,536 turns" in lab.on_black.penalties["atomics"]
    assert lab.on_black.machine.costs.atomic_seconds == pytest.approx(2e-9)
    assert round(lab.on_black.terms["atomics"] / lab.on_noise.terms["atomics"]) == 8
    assert round(lab.on_black.seconds / lab.on_noise.seconds) == 7
    assert lab.on_noise.terms["atomics"] > 0.8 * lab.on_noise.seconds
    kernel = lab.private_histogram[256]
    noise, black = (lab.on_h100(kernel, x, lab.counts, 256) for x in (lab.noise, lab.black))
    assert lab.on_black.l2_bytes == lab.on_noise.l2_bytes == black.l2_bytes
    assert noise.seconds == black.seconds < lab.on_noise.seconds / 4


def test_copies_halve_the_queue_until_the_launches_and_the_sum_take_over():
    lab = solved("13")
    runs = {n: lab.on_h100(lab.grey_levels, "black", n) for n in (1, 2, 4, 128, 256)}
    assert {n * x.launches[0].work.queue for n, x in runs.items()} == {65_536}
    assert runs[128].bound == "launch"
    assert runs[256].seconds > runs[128].seconds


def test_a_gather_of_long_rows_wastes_nothing_and_one_of_single_numbers_moves_32_bytes_for_2():
    lab = solved("14")
    indices = 64 * 4
    assert lab.scattered == lab.together == indices + 64 * 32 * 32
    assert lab.turned - indices == pytest.approx(64 * 512 * 32, rel=0.05)  # a few share a sector


def test_token_by_token_moves_57_times_the_bytes_and_sorting_is_over_20_times_as_fast():
    lab = solved("14")
    assert round(lab.one_by_one.l2_bytes / lab.plain.l2_bytes) == 57
    stores = 2 * lab.y.size
    assert 64 < (lab.one_by_one.l2_bytes - stores) / (lab.plain.l2_bytes - stores) < 65
    assert lab.one_by_one.seconds > 20 * lab.by_expert.seconds


def test_the_example_of_sorted_tokens():
    order, spans = solved("14").sorted_by_numpy([2, 0, 2, 2, 0, 3, 2], 4)
    assert order.tolist() == [1, 4, 0, 2, 3, 6, 5]
    assert spans.tolist() == [[0, 2], [2, 2], [2, 6], [6, 7]]


def test_a_favourite_expert_costs_time_and_saves_a_few_bytes():
    lab = solved("14")
    even, uneven = (lab.on_h100(lab.moe_layer, 8, favourite) for favourite in (0, 100))
    assert 0.8 < uneven.l2_bytes / even.l2_bytes < 1
    assert uneven.seconds > 2 * even.seconds


def test_a_short_tile_cures_the_padding_of_64_experts_and_not_their_fetching():
    lab = solved("14")
    tall, short = (lab.on_h100(lab.moe_layer, 64, 0, tm) for tm in (128, 16))
    assert tall.useful_flops / tall.flops < 0.5 < short.useful_flops / short.flops
    assert short.bound == "DRAM"
    assert short.dram_bytes > 64 * 512 * 2048 * 2


def test_nearly_8_times_as_many_conversations_fit_in_pages():
    lab = solved("14")
    assert 7.5 < 4096 / lab.in_pages.mean() < 8
