"""Slips in lab 15."""

SLIPS = {
    "translated": [
        (", fill=np.inf", "", "wrong-fill: fill"),
        ("tl.full((tn,), np.inf)", "tl.zeros((tn,))", "wrong-start: "),
        ("range(tl.cdiv(x.shape[0], tm))", "range(0, x.shape[0], tm)", "offset-as-index: "),
        ("(p + q[:, None])", "p", "known-mistake: w is not added"),
    ],
    "row_variances": [
        ("tl.arange(tn) < n", "tl.arange(tn) < tn", "known-mistake: from the padding too"),
        (
            "program_id(0), x.shape[1]",
            "program_id(0), tn",
            "known-mistake: with their padding",
        ),
        ("x.shape[1]\n", "x.shape[1]\n    tn = n\n", "unexportable: 12 is not. Use 16"),
    ],
    "recent_means": [
        ("- back", "+ back", "known-mistake: the two elements after"),
        ("total / 3", "total", "known-mistake: not their mean"),
        (
            "(size,), (i * size - back,))",
            "4 * size, i * size - 2)[back : back + size]",
            "unexportable: cannot take a slice",
        ),
        (
            "(size,), (i * size - back,))",
            "2 * size, i * size - back).reshape(2, size)[0]",
            "unexportable: or an element of a tile",
        ),
    ],
    "good_warps": [
        (" and each * threads <= 65536", "", "wrong-result: wrong when the tile is 256 × 256"),
        ("each <= 255", "each <= 256", "wrong-result: a thread needs 256 registers"),
        ("each * threads <=", "tm * tn + spare <=", "wrong-result: many spare registers each"),
    ],
    "most_stages": [
        (" + 1", "", "wrong-result: on a100"),
        ("163 * 1024 // step + 1", "tl.cdiv(163 * 1024, step)", "wrong-result: 16 × 16 × 16"),
        ("2 * (tm", "4 * (tm", "wrong-result: on h100"),
        ("227 * 1024", "227 * 1000", "wrong-result: on h100"),
    ],
}
