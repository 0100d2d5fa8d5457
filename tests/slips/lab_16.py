"""Slips in lab 16."""

from slips import K_LOOP

ALONG_K = (K_LOOP[0].replace("a.", "x."), K_LOOP[1].replace("a.", "x."), K_LOOP[2])

SLIPS = {
    "embed": [
        ("start + i", "i", "known-mistake: The positions count from 0"),
        ("tl.scalar(tokens, i)", "i", "known-mistake: whatever the token is"),
        ("start + i", "start", "known-mistake: the same position"),
        ("tl.scalar(tokens, i)", "tl.load(tokens, i, 1)", "error: use tl.scalar"),
    ],
    "layer_norm": [
        ("< n, centred, 0.0", "< tn, centred, 0.0", "known-mistake: The padding counts"),
        (
            "keepdims=True) / n\n    normed",
            "keepdims=True) / tn\n    normed",
            "known-mistake: by tn",
        ),
        ("1e-5", "10e-5", "known-mistake: ten times too much"),
        ("variance + 1e-5", "variance", "known-mistake: 1e-5 is missing"),
        ("tl.sqrt(variance + 1e-5)", "(tl.sqrt(variance) + 1e-5)", "known-mistake: under the root"),
        ("tl.sqrt(variance + 1e-5)", "(variance + 1e-5)", "known-mistake: root is missing"),
        (
            "rows.sum(axis=1, keepdims=True) / n",
            "rows.sum(axis=1, keepdims=True) / tn",
            "known-mistake: The mean is divided by tn",
        ),
    ],
    "linear": [
        ALONG_K,
        ("z = gelu(z)", "gelu(z)", "known-mistake: never applied"),
        ("if activate:", "if True:", "known-mistake: even when"),
        ("z = gelu(z)", "z = gelu(acc) + tl.load(bias, j, tn)", "known-mistake: after GELU"),
        (
            "acc)\n    z = acc + tl.load(bias, j, tn)",
            "acc) + tl.load(bias, j, tn)\n    z = acc",
            "known-mistake: at each step",
        ),
        ("(bias, j, tn)", "(bias, 0, tn)", "wrong-index: The index into bias"),
    ],
    "cached_attention": [
        ("n - m + i * tm", "i * tm", "known-mistake: as if nothing were cached"),
        ("<= rows", "< rows", "known-mistake: hides each query's own key"),
        ("<= rows", "< n", "known-mistake: hides none of the future"),
        ("(j, h)", "(j, 0)", "known-mistake: of head 0"),
        ("d**0.5", "k.shape[1] ** 0.5", "known-mistake: the whole width"),
        (" / d**0.5", "", "known-mistake: not divided"),
        ("d**0.5", "d", "known-mistake: divided by d,"),
        ("acc * shrink", "acc", "known-mistake: measured from the old one"),
        ("tl.cdiv(n, tn)", "tl.cdiv(min((i + 1) * tm, n), tn)", "dropped-tail: was never loaded"),
    ],
    "next_token": [
        ("j * tn + ", "", "known-mistake: within a tile"),
        ("high > top", "high >= top", "known-mistake: takes the later"),
        (", fill=-np.inf", "", "wrong-fill: fill=-np.inf"),
        ("tl.full((1,), -np.inf)", "tl.zeros((1,))", "known-mistake: below 0"),
        ("tl.maximum(top, high)", "high", "known-mistake: the one before it"),
        ("tl.maximum(top, high)", "top", "known-mistake: last tile always wins"),
    ],
    "lean_linear": [
        (
            "acc * tl.load(scales, j, tn) + tl.load(bias, j, tn)",
            "(acc + tl.load(bias, j, tn)) * tl.load(scales, j, tn)",
            "known-mistake: bias is scaled",
        ),
        (" * tl.load(scales, j, tn)", "", "known-mistake: never used"),
        ("if add:", "if False:", "known-mistake: is lost"),
        ("if add:", "if True:", "known-mistake: even when `add` is false"),
        ('.astype("float32")', "", "error: convert with .astype"),
        (
            "weights, acc)\n    z = acc * tl.load(scales, j, tn)",
            "weights * tl.load(scales, j, tn), acc)\n    z = acc",
            "over-budget: scales is read",
        ),
        (
            "if add:\n        z = z + tl.load(y, (i, j), (tm, tn))",
            "z = z + add * tl.load(y, (i, j), (tm, tn))",
            "over-budget: bytes read",
        ),
    ],
}
