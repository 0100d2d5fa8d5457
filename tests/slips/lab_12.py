"""Slips in lab 12."""

SLIPS = {
    "layer_gemms": [
        ("3 * hidden", "hidden", "wrong-result: should have returned"),
        ("(tokens, hidden, inner)", "(tokens, inner, hidden)", "wrong-result: the block is"),
    ],
    "ridge_tokens": [
        ("n * k + m * (n + k)", "n * k", "wrong-result: should have returned"),
        ("2 * m * n * k", "m * n * k", "wrong-result: should have returned"),
    ],
    "decode_choice": [
        ("max(8, 2 ** (m - 1).bit_length())", "128", "wrong-result: mostly through padding"),
        ("tm, 64, 64", "tm, 512, 64", "wrong-result: mostly through waves"),
        ("tm, 64, 64", "tm, 64, 4096", "wrong-result: does not fit"),
        (
            '(tm, 64, 64), "data_parallel"',
            "tl.estimate(tl.Gemm(m, n, k), machine).tile, None",
            "ready-made: estimate",
        ),
    ],
    "prefill_choice": [
        (
            '("data_parallel", "one_tile", "two_tile")',
            '["data_parallel"]',
            "wrong-result: through waves",
        ),
        ("(64, 128, 256)", "(32, 64)", "wrong-result: mostly through reuse"),
    ],
    "main_loss": [
        ('"padding" if padding > waves else "waves"', '"waves"', "wrong-result: 'padding'"),
        ("splits > 1", "False", "wrong-result: 'reduction'"),
    ],
}
