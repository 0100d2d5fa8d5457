"""`tl.can_implement` and the model against Triton's compiler: python benchmarks/compiler.py

It reads compiler.csv. With --compile, and the `triton` extra, it first makes that file again.
"""

import csv
import itertools
import random
import sys
from pathlib import Path

import tilelab as tl
from tilelab.export.compiling import Request
from tilelab.export.jobs import run_jobs
from tilelab.export.translating import translate
from tilelab.kernels.attention import fused_tiles

FILE, SIZE = Path(__file__).with_suffix(".csv"), 4096
SETS, CHIPS, WARPS = ("mending", "held out"), ("a100", "h100"), (4, 8, 16)
FIGURES = ("shared_bytes", "registers", "spill_bytes", "instruction")
SIDES = (32, 64, 128, 256)
DTYPES = {  # the matmul tiles to draw for each set and chip: how many, their depths, the most sums
    "float16": (13, (16, 32, 64, 128), 256 * 256),
    "int8": (4, (32, 64, 128), 256 * 256),
    "float32": (3, (16, 32), 128 * 128),
}
OTHER_TILES = {  # for attention: queries, keys and the size of a head
    "attention": [
        *((64, 64, 64), (128, 64, 64), (128, 64, 128), (128, 128, 64), (128, 128, 128)),
        *((64, 64, 256), (128, 64, 256), (256, 64, 128), (256, 128, 64)),
    ],
    "softmax": [
        (1, 8192, 0),
        (4, 4096, 0),
        (1, 16384, 0),
        (1, 32768, 0),
        (8, 4096, 0),
        (1, 65536, 0),
    ],
}


@tl.kernel
def matmul(a, b, c, tm, tn, tk):
    i, j = tl.program_id(0), tl.program_id(1)
    acc = None
    for k in range(tl.cdiv(a.shape[1], tk)):
        acc = tl.dot(tl.load(a, (i, k), (tm, tk)), tl.load(b, (k, j), (tk, tn)), acc)
    tl.store(c, (i, j), acc)


@tl.kernel
def softmax(x, y, tm, tn):
    rows = tl.load(x, (tl.program_id(0), 0), (tm, tn), fill=float("-inf"))
    terms = tl.exp(rows - rows.max(axis=1, keepdims=True))
    tl.store(y, (tl.program_id(0), 0), terms / terms.sum(axis=1, keepdims=True))


def configurations():
    """Each tile is compiled with each number of warps. A matmul's tile and stages are drawn."""
    draw, found = random.Random(0), []
    for chip, (dtype, (count, depths, most)) in itertools.product(CHIPS, DTYPES.items()):
        tiles = [
            x for x in itertools.product(SIDES, SIDES, depths) if 64 * 64 <= x[0] * x[1] <= most
        ]
        for at, tile in enumerate(draw.sample(tiles, len(SETS) * count)):
            found.append(("matmul", SETS[at % 2], chip, dtype, *tile, draw.randint(2, 5)))
    for chip, (kernel, tiles) in itertools.product(CHIPS, OTHER_TILES.items()):
        dtype = "float16" if kernel == "attention" else "float32"
        found += [(kernel, SETS[0], chip, dtype, *tile, 2) for tile in tiles]
    names = ("kernel", "set", "machine", "dtype", "tile_m", "tile_n", "tile_k", "stages", "warps")
    return [dict(zip(names, (*x, warps), strict=True)) for x in found for warps in WARPS]


def tile_of(row):
    return row["tile_m"], row["tile_n"], row["tile_k"]


def launch_of(row):
    """The kernel and its arguments. The matrix units want an int8 B stored column by column."""
    (tm, tn, tk), dtype = tile_of(row), row["dtype"]
    if row["kernel"] == "attention":
        return fused_tiles, (*[tl.placeholder((SIZE, tk), dtype)] * 4, tm, tn, True)
    if row["kernel"] == "softmax":
        return softmax, (*[tl.placeholder((SIZE, tn), dtype)] * 2, tm, tn)
    a = tl.placeholder((SIZE, SIZE), dtype)
    b, c = (a.T, tl.placeholder(a.shape, "int32")) if dtype == "int8" else (a, a)
    return matmul, (a, b, c, tm, tn, tk)


def compile_all():
    """Where NVIDIA's assembler has too few registers to go on, the figures are left empty."""
    rows = configurations()
    jobs = [
        Request(translate(*launch_of(x), {}), x["machine"], x["stages"], x["warps"]).job
        for x in rows
    ]
    for row, result in zip(rows, run_jobs(jobs, interpret=False), strict=True):
        if isinstance(result, dict):
            row |= {x: result[x] for x in FIGURES}
        elif "Insufficient registers" not in result:
            sys.exit(f"{row}: {result}")
    with FILE.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*configurations()[0], *FIGURES], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def compiled_rows():
    with FILE.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [{name: int(x) if x.isdigit() else x for name, x in row.items()} for row in rows]


def feasibility(row):
    """Triton shares a tile among the warps as squarely as it can. Unless groups of warps read
    shared memory directly, it keeps one K step fewer there than its `num_stages`."""
    (tm, tn, _), warps = tile_of(row), row["warps"]
    down = min((x for x in (16, 8, 4, 2, 1) if x <= warps), key=lambda x: tm / x + tn * x / warps)
    in_groups = row["machine"] == "h100" and row["dtype"] != "float32" and tm >= 64
    shape = tl.KernelShape(
        tile_of(row),
        warps=(down, warps // down, 1),
        instruction=(16, 8, 32 if row["dtype"] == "int8" else 16),
        stages=row["stages"] - (not in_groups),
    )
    return tl.can_implement(tl.Gemm(SIZE, SIZE, SIZE, row["dtype"]), shape, row["machine"])


def spilled(row):
    return row["spill_bytes"] != 0


def shape_agreement(rows):
    """For each claim of `can_implement`: how often the compiler agrees, and out of how many."""
    pairs = [(feasibility(x), x) for x in rows if x["registers"]]

    def fits(ours, nbytes):
        return nbytes <= ours.machine.space("shared").capacity

    claims = {
        "shared bytes are equal": [x.shared_bytes == y["shared_bytes"] for x, y in pairs],
        "shared memory fits, or does not": [
            fits(x, x.shared_bytes) == fits(x, y["shared_bytes"]) for x, y in pairs
        ],
        "`registers` or more are used, or it spills": [
            x.registers <= y["registers"] or spilled(y) for x, y in pairs
        ],
        "`spills`, where the compiler does": [x.spills for x, y in pairs if spilled(y)],
        "no `spills`, where it does not": [not x.spills for x, y in pairs if not spilled(y)],
    }
    return {claim: (sum(each), len(each)) for claim, each in claims.items()}


def model_spills(row):
    kernel, arguments = launch_of(row)
    with tl.record("count") as trace:
        kernel[1, 1](*arguments)
    estimate = tl.estimate(trace, row["machine"])
    return "spills" in estimate.penalties or "registers" in estimate.overflows


def spill_agreement(rows):
    """The model knows no warps. It should charge for the tiles that spill with each of `WARPS`."""
    tiles = [rows[at : at + len(WARPS)] for at in range(0, len(rows), len(WARPS))]
    pairs = [(model_spills(each[0]), all(map(spilled, each))) for each in tiles]
    claims = {
        "spills, where the compiler does": [ours for ours, theirs in pairs if theirs],
        "none, where it does not": [not ours for ours, theirs in pairs if not theirs],
    }
    return {claim: (sum(each), len(each)) for claim, each in claims.items()}


def tables():
    """As the manual has them."""
    rows = compiled_rows()
    matmuls = [x for x in rows if x["kernel"] == "matmul"]
    by_set = [shape_agreement([x for x in matmuls if x["set"] == name]) for name in SETS]
    kernels = ("matmul", *OTHER_TILES)
    by_kernel = [spill_agreement([x for x in rows if x["kernel"] == name]) for name in kernels]
    for heading, columns in (
        (("`tl.can_implement` says", "Used for mending", "Held out"), by_set),
        (("The model charges", *map(str.capitalize, kernels)), by_kernel),
    ):
        lines = [[x, *("{} of {}".format(*one[x]) for one in columns)] for x in columns[0]]
        text = [f"| {' | '.join(line)} |" for line in (heading, *lines)]
        yield "\n".join([text[0], "|---" * len(heading) + "|", *text[1:]])


if __name__ == "__main__":
    if "--compile" in sys.argv:
        compile_all()
    print(*tables(), sep="\n\n")
