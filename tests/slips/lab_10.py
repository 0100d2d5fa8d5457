"""Slips in lab 10."""

SLIPS = {
    "row_norms": [
        ('"SR"', '"SS"', "wrong-result: an S and an R axis"),
        ("T.float32(0)", "T.float32(1)", "wrong-result: gives other values"),
        ("with T.init():", "if False:", "wrong-result: no init"),
        ("@T.prim_func", "", "wrong-result: a function, and not a nest"),
        ("T.grid(m, n)", "T.grid(n, m)", "error: goes outside Y"),
    ],
    "tiled": [
        ('"k_0", "i_1", "j_1"', '"i_1", "k_0", "j_1"', "wrong-result: its loops are"),
        ("[None, tm]", "[tm, None]", "wrong-result: should be (2, 5, 3, 6, 4, 10)"),
    ],
    "cached": [
        ('("A_local", "k_0")', '("A_local", "j_0")', "wrong-result: A_local is in j_0"),
        ('.compute_at("B_local", "k_0")', "", "wrong-result: B_local is outside every loop"),
        ('("C_local", "j_0")', '("C_local", "i_0")', "wrong-result: in each program"),
        ('("C_local", "j_0")', '("C_local", "k_0")', "wrong-result: writes"),
    ],
    "mended_schedule": [
        ('parallel("i_0")', 'parallel("k")', "error: feeds the reduction axis"),
        ('decompose_reduction("C", "k")', 'decompose_reduction("C", "j_1")', "error: wipe out"),
        (
            'decompose_reduction("C", "k")',
            'decompose_reduction("C", "i_0")',
            "wrong-result: pass",
        ),
        ('.vectorize("j_1")', "", "wrong-result: 4, 8 vectorized)"),
    ],
    "split_k_schedule": [
        ('.rfactor("k_0", 0)', "", "error: there is no block"),
        (
            '.rfactor("k_0", 0)\n    return nest.parallel("C_rf.k_0")',
            "\n    return nest",
            "wrong-result: no partial sums",
        ),
        ("[splits, None]", "[None, splits]", "wrong-result: parallel loop"),
    ],
}
