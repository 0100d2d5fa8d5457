"""Slips in lab 02."""

from slips import INDENTED_STORE, K_LOOP, STORE

SLIPS = {
    "panel_matmul": [
        ("a.shape[1]", "a.shape[0]", "dropped-tail: missed k"),
        ("(0, j)", "(j, 0)", "swapped-indices: into b"),
        ("(i, 0)", "(i * tm, 0)", "offset-as-index: into a"),
    ],
    "tiled_matmul": [
        K_LOOP,
        ("b_tile, acc)", "b_tile)", "accumulator-overwritten: replaces the running one"),
        (
            "range(tl.cdiv(a.shape[1], tk))",
            "range(0, a.shape[1], tk)",
            "offset-as-index: into a",
        ),
        ("acc = tl.dot", "acc += tl.dot", "accumulator-twice: already includes acc"),
        (K_LOOP[0], "a.shape[1] // tk + 1", "error: is outside a"),
        (STORE, INDENTED_STORE, "over-budget: c is written 4 times"),
    ],
    "matmul_bt": [
        ("b_tile.T", "b_tile", "missing-transpose: loaded from b"),
        ("(j, k), (tn", "(k, j), (tn", "swapped-indices: into b"),
    ],
    "dense_layer": [
        ("tl.maximum(acc, 0)", "acc", "known-mistake: The activation is missing"),
        (
            "acc + tl.load(bias, (j,), (tn,))\n    tl.store(c, (i, j), tl.maximum(acc, 0))",
            "tl.maximum(acc, 0) + tl.load(bias, (j,), (tn,))\n    tl.store(c, (i, j), acc)",
            "known-mistake: after the activation",
        ),
        ("\n    acc = acc + ", "\n        acc = acc + ", "on-each-partial-sum: The add"),
        (
            "acc)\n",
            "acc)\n        acc = tl.maximum(acc, 0)\n",
            "on-each-partial-sum: The maximum",
        ),
    ],
    "batched_matmul": [
        ("a.shape[2]", "a.shape[1]", "dropped-tail: missed k = "),
        ("(s, i, k)", "(0, i, k)", "wrong-index: The first index into a"),
    ],
}
