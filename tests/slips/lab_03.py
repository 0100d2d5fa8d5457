"""Slips in lab 03."""

from slips import K_LOOP

SLIPS = {
    "matmul_reads": [
        (
            "elements * itemsize",
            "elements * 4",
            "wrong-result: wrong when the elements are float16",
        ),
        ("tl.cdiv(n, tn)", "n / tn", "wrong-result: wrong when tiles overhang"),
    ],
    "matmul_footprint": [
        ("tn * 4", "tn * itemsize", "wrong-result: wrong when the inputs are float16"),
        (" + tm * tn * 4", "", "wrong-result: returned 8192, and should have returned 12288"),
    ],
    "best_tile": [
        ("257", "256", "wrong-result: wrong when A has only a few rows"),
        ("<= capacity", "< capacity", "wrong-result: another tile reads"),
        ("for tn in sides", "for tn in [tm]", "wrong-result: wrong when A has only a few rows"),
        ("matmul_footprint(*tile, 4)", "tile[0] * tile[1] * 4", "wrong-result: does not fit"),
    ],
    "tall_matmul": [
        (
            "panel, whole_b",
            "panel, tl.load(b, (0, 0), b.shape)",
            "over-budget: b is read 16 times",
        ),
        (
            "tl.program_id(0), tl.cdiv(m, tm), workers",
            "tl.cdiv(m, tm)",
            "over-budget: a is read 3 times",
        ),
        ("tl.cdiv(m, tm)", "m // tm", "never-written: was never written"),
    ],
    "gated_matmul": [
        (
            "up_acc = tl.dot(a_tile,",
            "up_acc = tl.dot(tl.load(a, (i, k), (tm, tk)),",
            "over-budget: a is read 6 times",
        ),
        K_LOOP,
    ],
}
