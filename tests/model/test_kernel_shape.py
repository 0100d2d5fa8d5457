import pytest

import tilelab as tl

GEMM, TILE = tl.Gemm(8192, 8192, 2048), (128, 128, 32)


def test_the_hytlass_example():
    shape = tl.KernelShape(TILE, warps=(2, 2, 1), instruction=(32, 32, 16), stage_in_registers=True)
    result = tl.can_implement(GEMM, shape, "a100")
    assert result
    assert (shape.warp_tile, result.threads, result.shared_bytes) == ((64, 64, 32), 128, 16 * 1024)
    # 128 of sums, 64 for two instructions' operands, and 32 for the stage
    assert (result.registers, result.blocks_per_core, result.limited_by) == (224, 2, "registers")


@pytest.mark.parametrize(
    ("tile", "settings", "blocks", "limit"),
    [
        (TILE, dict(stages=6), 1, "shared memory"),
        ((32, 32, 16), dict(warps=(2, 2, 1)), 16, "threads"),
        ((16, 16, 16), dict(warps=(1, 1, 1)), 32, "blocks"),
    ],
)
def test_each_limit_on_blocks(tile, settings, blocks, limit):
    result = tl.can_implement(GEMM, tl.KernelShape(tile, **settings), "a100")
    assert (result.blocks_per_core, result.limited_by, result.broken) == (blocks, limit, [])


@pytest.mark.parametrize(
    ("gemm", "tile", "settings", "rules"),
    [
        (GEMM, (128, 120, 32), {}, ["instruction"]),
        (GEMM, TILE, dict(warps=(3, 2, 4)), ["warps", "warps", "overflow"]),
        (GEMM, TILE, dict(stages=11), ["overflow"]),
        (GEMM, TILE, dict(stages=1, stage_in_registers=True), ["stages"]),
        (GEMM, TILE, dict(warps=(1, 2, 1)), ["registers"]),
        (GEMM, TILE, dict(warps=(8, 8, 1)), ["threads"]),
        (GEMM, TILE, dict(alignment=16), ["load-width"]),
        (tl.Gemm(100, 64, 64), TILE, {}, []),
        (tl.Gemm(100, 64, 64, layouts=("column", "row", "column")), TILE, {}, ["alignment"] * 2),
        (tl.Gemm(64, 100, 100), TILE, dict(alignment=4), []),
        (tl.Gemm(64, 64, 64, "int16"), TILE, {}, ["dtype"]),
        (
            tl.Gemm(64, 64, 63),
            (512, 512, 40),
            {},
            ["instruction", "alignment", "overflow", "registers"],
        ),
    ],
)
def test_every_broken_rule_is_listed(gemm, tile, settings, rules):
    result = tl.can_implement(gemm, tl.KernelShape(tile, **settings), "a100")
    assert ([one.rule for one in result.broken], bool(result)) == (rules, not rules)
    assert all(one.message in repr(result) for one in result.broken)


def test_a_machine_without_threads_has_only_its_memories():
    result = tl.can_implement(GEMM, tl.KernelShape((64, 64, 32), warps=(1, 1, 1)), "toy")
    assert (result.broken, result.blocks_per_core, result.limited_by) == ([], 2, "scratchpad")


@pytest.mark.parametrize("settings", [dict(warps=4), dict(stages=0), dict(alignment=0.5)])
def test_bad_input(settings):
    with pytest.raises(tl.TileError, match=next(iter(settings))):
        tl.KernelShape(TILE, **settings)


@pytest.mark.parametrize(
    ("tile", "warps", "dtype", "registers"),
    [
        (TILE, (2, 2, 1), "float16", 128),
        (TILE, (2, 1, 1), "float16", 256 + 96),  # no whole group of warps
        ((32, 128, 32), (2, 2, 1), "float16", 32 + 40),  # too few rows for one
        ((64, 64, 32), (2, 2, 1), "float32", 32 + 64),
    ],
)
def test_an_h100_takes_narrow_operands_from_shared_memory(tile, warps, dtype, registers):
    result = tl.can_implement(tl.Gemm(64, 64, 64, dtype), tl.KernelShape(tile, warps=warps), "h100")
    assert result.registers == registers


def test_the_addresses_of_a_deep_tile_make_it_spill():
    shallow, deep = (
        tl.can_implement(GEMM, tl.KernelShape((256, 64, k)), "a100") for k in (16, 128)
    )
    # 128 of sums and 80 of operands, and then 5 or 40 loads
    assert (shallow.likely_registers, shallow.spills) == (218, False)
    assert (deep.likely_registers, deep.spills, bool(deep)) == (288, True, True)
    assert "may spill" in repr(deep)
