"""Slips in lab 13."""

from slips.spellings import WINDOW

SECTORS = "len({(first + step * stride) * itemsize // 32 for step in range(count)})"
FIRST_TO_LAST = "(first + (count - 1) * stride) * itemsize // 32 - first * itemsize // 32 + 1"
ONE_BY_ONE = "tl.scatter_add(counts, (values,), 1, mask=values >= 0)"
AGAIN = "here, tl.load(x, (r + 1, j), (1, tn), mask=r + 1 < m)"
SUM_ON_CHIP = "tl.store(counts, (j,), tl.load(partial, (0, j), (copies, size)).sum(axis=0))"
SUM_BY_ATOMICS = """for copy in range(copies):
        tl.atomic_add(counts, j, tl.load(partial, (copy, j), (1, size))[0])"""

SLIPS = {
    "sectors_touched": [
        (SECTORS, "tl.cdiv(count * stride * itemsize, 32)", "wrong-result: start in mid-sector"),
        ("* itemsize // 32", "// 8", "wrong-result: they are small"),
        (SECTORS, FIRST_TO_LAST, "wrong-result: more than a sector apart"),
    ],
    "transpose": [
        ("16, 32", "8, 32", "over-budget: written to y, in tiles of 32×8 float16"),
        ("16, 32", "32, 8", "over-budget: read from x, in tiles of 32×8 float16"),
        ("16, 32", "32, 32", "over-footprint: 1 tile of 32×32"),
        ("(j, i)", "(i, j)", "swapped-indices: into y"),
    ],
    "smooth": [
        ("above = tl", WINDOW.replace("j * tn", "j"), "index-as-offset: Multiply the index"),
        ("here, below", AGAIN, "over-budget: x is read up to 3 times"),
        ("(0, j), (1, tn))", "(0, 0), (1, tn))", "wrong-index: second index into weights"),
        (
            "before * above + now * here + after",
            "after * above + now * here + before",
            "known-mistake: wrong order",
        ),
    ],
    "private_histogram": [
        (", fill=-1", "", "wrong-fill: With fill=-1"),
        ("counts.shape[0]", "size", "never-written: counts[16:"),
        ("tl.atomic_add", "tl.store", "split-k-stores: With tl.atomic_add"),
        (
            "tl.atomic_add(counts, (0,), hits.sum(axis=0))",
            ONE_BY_ONE,
            "over-budget: atomic reads",
        ),
    ],
    "spread_histogram": [
        ("i % copies", "0", "over-budget: share one queue"),
        (SUM_ON_CHIP, SUM_BY_ATOMICS, "over-budget: queues are added up"),
        ("scatter_add", "scatter", "split-k-stores: With tl.scatter_add"),
        (", mask=values >= 0", "", "error: give a mask"),
        (", fill=-1", "", "wrong-fill: With fill=-1"),
        ("np.zeros", "np.empty", "not-zeroed: np.empty"),
        ("tl.cdiv(len(counts), size)", "len(counts) // size", "short-grid: needs 17"),
    ],
}
