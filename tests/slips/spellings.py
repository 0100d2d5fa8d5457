"""Other right answers, each made by editing a solution: pairs of its text and what replaces it."""

LOG2_E = "1.4426950408889634"
TOP = "logits.max(axis=1, keepdims=True)"
LOWEST = 'np.finfo("float32").min'
FROM_MINUS_INFINITY = (LOWEST, "-np.inf")
IN_BASE_2 = ("tl.exp(", "tl.exp2(")
WHILE = (
    "for k in range(tl.cdiv(a.shape[1], tk)):",
    "k = -1\n    while (k := k + 1) * tk < a.shape[1]:",
)
FRACTIONS = "from fractions import Fraction\n    "


def softmaxes(logits, terms):
    top, quotient = (
        f"{logits}.max(axis=1, keepdims=True)",
        f"{terms} / {terms}.sum(axis=1, keepdims=True)",
    )
    logarithm = f"tl.log({terms}.sum(axis=1, keepdims=True))"
    return [
        [(quotient, f"tl.exp({logits} - ({top} + {logarithm}))")],
        [(quotient, f"tl.exp({logits} - {top} - {logarithm})")],
        [(quotient, f"{terms} * (1 / {terms}.sum(axis=1, keepdims=True))")],
        [IN_BASE_2, ("fill=-np.inf)", f"fill=-np.inf) * {LOG2_E}")],
        [(f"tl.exp({logits} - {top})", f"tl.exp2({logits} * {LOG2_E} - {top} * {LOG2_E})")],
        [("-np.inf", LOWEST)],
        [("-np.inf", "-1e30")],
    ]


LAST_PASS = "tl.exp(tl.load(x, (i, j), (tm, tn)) - top) / total"
PRESCALED = [IN_BASE_2, ("-np.inf)\n        new", f"-np.inf) * {LOG2_E}\n        new")]
ATTENTION = [
    [FROM_MINUS_INFINITY],
    [(LOWEST, "-1e30"), ("-np.inf", "-1e9")],
    [IN_BASE_2, ("/ d**0.5", f"* ({LOG2_E} / d**0.5)")],
    [IN_BASE_2, (" / d**0.5", ""), ("0), (tm, d))", f"0), (tm, d)) * ({LOG2_E} / d**0.5)")],
    [(" / d**0.5", ""), ("0), (tm, d))", "0), (tm, d)) * d**-0.5")],
    [("acc / total", "acc * tl.exp(top - (top + tl.log(total)))")],
    [  # as the first FlashAttention does, with `acc` divided at every step
        ("total = total * shrink +", "old = total * shrink\n        total = old +"),
        ("tl.dot(terms,", "tl.dot(terms / total,"),
        ("acc * shrink", "acc * (old / total)"),
        ("acc / total", "acc"),
    ],
]

WINDOW = """window = tl.view(x, (tm + 2, tn), (top - 1, j * tn))
    total = before * window[:-2] + now * window[1:-1] + after * window[2:]
    return tl.store(y, (tl.program_id(0), j), total)
    above = tl"""
IN_ONE_ROW = [
    ("(copies, len(counts))", "copies * 512"),
    ("(i % copies, values)", "(i % copies * 512 + values,)"),
    (
        "tl.load(partial, (0, j), (copies, size)).sum(axis=0)",
        "sum(tl.view(partial, size, copy * 512 + j * size) for copy in range(copies))",
    ),
]
WHOLE_BAGS = "    bag = tl.load(bags, (i, 0), (tm, bags.shape[1]), fill=-1)\n    for slot"
BY_GATHER = "tl.gather(pool, (page * slots + tl.arange(slots)[:, None], tl.arange(d)),"

SPELLINGS = {
    "01": {
        "wasted_fraction": [
            [("return 1 - m * n / covered", f"{FRACTIONS}return 1 - Fraction(m * n, covered)")],
            [("1 - m * n / covered", "(covered - m * n) / covered")],
            [("m * n / covered", "(1 / covered) * m * n")],
            [("tl.cdiv(m, tm)", "np.ceil(m / tm)")],
        ],
        "squared_error": [[("difference * difference", "difference**2")]],
        "row_maxima": [[("-np.inf", LOWEST)]],
    },
    "02": {
        "tiled_matmul": [
            [WHILE],
            [("tl.dot(a_tile, b_tile, acc)", "acc + tl.dot(a_tile, b_tile)")],
        ],
        "dense_layer": [[("tl.maximum(acc, 0)", "tl.where(acc > 0, acc, 0)")]],
    },
    "03": {
        "matmul_reads": [
            [
                (
                    "m * k * tl.cdiv(n, tn) + k * n * tl.cdiv(m, tm)",
                    "m * n * k * (tl.cdiv(n, tn) / n + tl.cdiv(m, tm) / m)",
                )
            ]
        ],
        "best_tile": [
            [("in sides]", "in sides][::-1]")],
            [("return min", "return list(min"), ("4))", "4)))")],
        ],
        "gated_matmul": [[WHILE]],
    },
    "04": {
        "least_seconds": [
            [("return max(flops / peak", f"{FRACTIONS}return max(Fraction(flops) / Fraction(peak)")]
        ],
        "momentum_step": [[("0.9 * tl.load(v, (i,), (size,))", "tl.load(v, i, size) * 9 / 10")]],
        "rms_norm": [[("rows / tl.sqrt(mean_square)", "rows * mean_square**-0.5")]],
        "ridge_tile": [
            [("int(np.ceil(peak / bandwidth * itemsize))", "-(-peak * itemsize // bandwidth)")],
            [("return int(np.ceil(", f"{FRACTIONS}return Fraction(np.ceil(")],
        ],
        "mfu_ceiling": [[("return m * n / (", f"{FRACTIONS}return Fraction(m * n, ")]],
    },
    "05": {
        "mended_softmax": softmaxes("rows", "weights"),
        "mended_half_matmul": [[WHILE]],
    },
    "06": {"best_legal_tile": [[("for t in tiles if", "for t in tiles[::-1] if")]]},
    "07": {
        "grouped_order": [
            [("min(group, rows - first_row)", "len(range(rows)[first_row:][:group])")]
        ],
        "best_group": [[("range(1, cores + 1)", "range(cores, 0, -1)")]],
    },
    "08": {
        "wave_efficiency": [[("return tiles / (", f"{FRACTIONS}return Fraction(tiles, ")]],
        "stream_k_lists": [[("return lists", "return map(iter, lists)")]],
        "stream_k_wins": [[("2048", "8192")]],
    },
    "09": {
        "stalls_at": [[("return term", f"{FRACTIONS}return Fraction(term)")]],
        "unstable_partials": [[("2**40", "gap * 2**26")], [("2**40", "1e20")]],
    },
    "11": {
        "row_softmax": [*softmaxes("logits", "terms"), [("-np.inf", "-1e9")]],
        "merged": [
            [("    if top == -np.inf:  # both are empty\n        return top, 0.0\n", "")],
            [("np.exp(", "2 ** (1 / np.log(2) * ("), ("- top)", "- top))")],
        ],
        "online_softmax": [
            [FROM_MINUS_INFINITY],
            [(LAST_PASS, "tl.exp(tl.load(x, (i, j), (tm, tn)) - (top + tl.log(total)))")],
            [*PRESCALED, ("tn)) - top)", f"tn)) * {LOG2_E} - top)")],
            [
                *PRESCALED,
                ("tn)) - top) / total", f"tn)) * {LOG2_E} - (top + tl.log(total) * {LOG2_E}))"),
            ],
            [  # each tile measured from its own maximum, and then merged
                (
                    "tl.exp(logits - new_top).sum(axis=1, keepdims=True)",
                    f"tl.exp(logits - {TOP}).sum(axis=1, keepdims=True) * tl.exp({TOP} - new_top)",
                )
            ],
        ],
        "fused_attention": ATTENTION,
        "causal_attention": [
            *ATTENTION,
            [("tl.cdiv(n, tn)", "tl.cdiv(min((i + 1) * tm, n), tn)")],
        ],
    },
    "12": {
        "decode_choice": [[("(tm, 64, 64)", "(32, 64, 64)")]],
        "ridge_tokens": [
            [
                (
                    "    for m in",
                    "    return -(-n * k // (n * k * bandwidth / peak - n - k))\n    for m in",
                )
            ]
        ],
    },
    "13": {
        "sectors_touched": [[("len({", "np.unique(["), ("})", "]).size")]],
        "transpose": [
            [("16, 32", "16, 16")],
            [("16, 32", "32, 16"), (".T)", ".transpose(1, 0))")],
            [("tl.store(y, (j, i), ", "tl.assemble("), (".T)", ".T, (j * tn, i * tm), y)")],
        ],
        "smooth": [
            [("above = tl", WINDOW)],
            [("top + tm)", "min(top + tm, m))"), (", mask=r < m", "")],
            [("(1, tn), mask=top > 0)", "(1, tn)) if top else 0")],
        ],
        "private_histogram": [
            [("fill=-1", "fill=len(counts)"), ("hits.sum", "tl.where(hits, 1, 0).sum")],
            [("atomic_add(counts, (0,)", "scatter_add(counts, (tl.arange(len(counts)),)")],
            [("hits.sum(axis=0))", "hits.sum(axis=0), mask=hits.sum(axis=0) > 0)")],
        ],
        "spread_histogram": [
            [("i % copies", "tl.arange(size) % copies")],
            [("i % copies", "i * copies // tl.num_programs(0)")],
            [(", fill=-1", ""), ("values >= 0", "i * size + tl.arange(size) < len(x)")],
            [("tl.store(counts", "tl.atomic_add(counts")],
            IN_ONE_ROW,
        ],
    },
    "14": {
        "embedding_bag": [
            [("rows >= 0", "rows != -1")],
            [
                ("    for slot", WHOLE_BAGS),
                ("tl.load(bags, (i, slot), (tm, 1), fill=-1)", "bag[:, slot, None]"),
            ],
            [
                (", fill=-1", ""),
                ("(rows >= 0)", "(rows >= 0) & (i * tm + tl.arange(tm) < len(y))[:, None]"),
            ],
        ],
        "sort_tokens": [
            [("fill=spans.shape[0]", "fill=999"), ("fill=-1", "fill=999")],
            [("stop + mine.cumsum(axis=0) - 1", "stop + (mine.cumsum(axis=0) - mine)")],
            [
                ("    tl.store(spans, (expert, 0), start[None])\n", ""),
                ("(expert, 1), stop[None]", "(expert, 0), tl.concatenate([start, stop], 0)[None]"),
            ],
        ],
        "expert_matmul": [
            [
                (
                    "tl.gather(order, (places,), mask=mine)",
                    "tl.view(order, tm, first, mask=mine[:, 0])[:, None]",
                )
            ],
            [("(1, tk, tn)).reshape(tk, tn)", "(1, tk, tn))[0]")],
            [("mask=mine)", "mask=mine, fill=-1)"), ("mask=mine & ", "mask=(rows >= 0) & ")],
        ],
        "chosen_tiles": [
            [("acc[None]", "acc.reshape(1, tm, tn)")],
            [("tl.load(q, (i, k), (tm, tk))", "tl.view(q, (tm, tk), (i * tm, k * tk))")],
        ],
        "paged_sum": [
            [("tl.dot(shares, values, total)", "total + (shares.T * values).sum(axis=0)")],
            [("tl.load(pool, (page, 0), (slots, d),", BY_GATHER)],
            [
                (
                    "tl.cdiv(length, slots)):",
                    "tables.shape[1]):\n        if p * slots >= length: break",
                )
            ],
        ],
    },
    "15": {
        "translated": [
            [
                ("np.inf", 'float("inf")'),
                ("q[:, None]).min(axis=0", "q.reshape(tm, 1)).T.min(-1"),
            ],
            [(", fill=np.inf)", ")"), ("(i,), (tm,))", "i, tm, fill=1e30)")],
            [
                ("range(tl.cdiv(x.shape[0], tm))", "range(0, len(w), tm)"),
                ("tl.load(x, (i, j), (tm, tn),", "tl.view(x, (tm, tn), (i, j * tn),"),
                ("(w, (i,),", "(w, (i // tm,),"),
            ],
        ],
        "row_variances": [
            [("tl.where(tl.arange(tn) < n, centred, 0)", "centred * (tl.arange(tn)[None, :] < n)")],
            [("(centred * centred).sum(axis=1) / n", "(centred**2).sum(-1) * (1 / n)")],
            [("(centred * centred).sum(axis=1)", "((rows * rows).sum(1) - rows.sum(1) ** 2 / n)")],
        ],
        "recent_means": [
            [
                ("total / 3", "sum(tl.view(x, size, i * size - k) for k in (0, 1, 2)) / 3.0"),
                ("range(3)", "()"),
            ],
            [
                (
                    "tl.view(x, (size,), (i * size - back,))",
                    "tl.gather(x, (at,), (at >= 0) & (at < len(x)))",
                ),
                ("total +=", "at = i * size + tl.arange(size) - back\n        total +="),
            ],
        ],
        "good_warps": [
            [("return good", "return tuple(good)"), ("// threads", "/ threads")],
            [("(4, 8, 16)", "np.array([4, 8, 16])"), ("return good", "return np.array(good)")],
        ],
        "most_stages": [[("227 * 1024 // step", "np.floor(227 / (step / 1024))")]],
    },
    "16": {
        "embed": [
            [
                (
                    "tl.load(positions, (start + i, 0), (1, tn))",
                    "tl.view(positions, (1, tn), (i + start, 0))",
                )
            ],
            [
                ("    row = ", "    c = tl.arange(tn)\n    row = "),
                (
                    "tl.load(table, (tl.scalar(tokens, i), 0), (1, tn))",
                    "tl.gather(table, (tl.load(tokens, i, 1)[:, None], c), c < x.shape[1])",
                ),
            ],
        ],
        "layer_norm": [
            [("/ tl.sqrt(", "* tl.rsqrt(")],
            [
                (
                    "tl.where(tl.arange(tn)[None, :] < n, centred, 0.0)",
                    "centred * (tl.arange(tn) < n)",
                )
            ],
            [  # the mean of the squares, less the square of the mean
                (
                    "(centred * centred).sum(axis=1, keepdims=True) / n",
                    "(rows**2).sum(axis=1)[:, None] / n - (rows.sum(axis=1)[:, None] / n) ** 2",
                )
            ],
        ],
        "linear": [
            [
                (
                    "acc = tl.zeros((tm, tn))",
                    "acc = tl.zeros((tm, tn)) + tl.load(bias, j, tn)[None, :]",
                ),
                ("acc + tl.load(bias, j, tn)", "acc"),
            ],
            [("acc = tl.dot(", "acc += tl.dot("), (", acc)", ")")],
            [("gelu(z)", "z * tl.sigmoid(1.5957691 * (z + 0.044715 * z**3))")],
        ],
        "cached_attention": [
            [("-np.inf)\n    total", f"{LOWEST})\n    total")],
            [("-np.inf", "-1e30")],
            [IN_BASE_2, ("/ d**0.5", f"* {LOG2_E} / d**0.5")],
            [("tl.cdiv(n, tn)", "tl.cdiv(min(n - m + (i + 1) * tm, n), tn)")],
        ],
        "next_token": [
            [("-np.inf", LOWEST)],
            [("tl.maximum(top, high)", "tl.where(high > top, high, top)")],
            [("tile.argmax(axis=1)", "tl.where(tile == high, tl.arange(tn), tn).min(axis=1)")],
            [
                (
                    "range(tl.cdiv(logits.shape[1], tn))",
                    "range(tl.cdiv(logits.shape[1], tn))[::-1]",
                ),
                (" > ", " >= "),
            ],
        ],
        "lean_linear": [
            [  # each tile of weights is scaled
                (" * tl.load(scales, j, tn)", ""),
                ("    for k in", "    scale = tl.load(scales, j, tn)\n    for k in"),
                ('.astype("float32")', '.astype("float32") * scale'),
            ],
            [("z = z + tl.load(y, (i, j), (tm, tn))", "return tl.atomic_add(y, (i, j), z)")],
        ],
    },
}
