"""Slips in lab 11."""

SLIPS = {
    "row_softmax": [
        (", fill=-np.inf", "", "wrong-fill: -np.inf"),
        (" - logits.max(axis=1, keepdims=True)", "", "known-mistake: overflows"),
        ("logits.max(axis=1, keepdims=True)", "logits.max()", "known-mistake: of its own"),
    ],
    "merged": [
        (" * np.exp(top_a - top)", "", "wrong-result: the second is larger"),
        ("np.exp(top_b - top)", "np.exp(top_b) / np.exp(top)", "wrong-result: huge"),
    ],
    "online_softmax": [
        (
            "tl.maximum(top, logits.max(axis=1, keepdims=True))",
            "logits.max(1, True)",
            "unknown: NaN",
        ),
        ("total * tl.exp(top - new_top)", "total", "known-mistake: `total`"),
        ("tl.full((tm, 1), -np.inf)", "tl.zeros((tm, 1))", "known-mistake: starts at 0"),
        (", fill=-np.inf", "", "wrong-fill: -np.inf"),
    ],
    "fused_attention": [
        (
            "tl.maximum(top, scores.max(axis=1, keepdims=True))",
            "scores.max(1, True)",
            "unknown: NaN",
        ),
        ("total * shrink", "total", "known-mistake: `total`"),
        ("acc * shrink", "acc", "known-mistake: `acc`"),
        ("< n, scores", "< n + tn, scores", "known-mistake: padding"),
        (" / d**0.5", "", "known-mistake: √d"),
        ("tl.full((tm, 1), -np.inf)", "tl.zeros((tm, 1))", "known-mistake: starts at 0"),
        ("tl.dot(queries,", "tl.dot(tl.load(q, (i, 0), (tm, d)),", "over-budget: q is read"),
    ],
    "causal_attention": [
        ("<= rows", "< rows", "known-mistake: its own key"),
        ("i * tm + ", "", "known-mistake: start of the tile"),
        ("scores, -np.inf)", "scores, 0)", "known-mistake: masked score"),
    ],
    "steps_needed": [
        ("tm, n)", "tm, n - 1)", "wrong-result: ragged"),
        ("min((i + 1) * tm, n)", "(i + 1) * tm", "wrong-result: ragged"),
        ("tl.cdiv(min((i + 1) * tm, n), tn)", "i + 1", "wrong-result: tall"),
    ],
}
