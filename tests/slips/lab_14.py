"""Slips in lab 14."""

ROW_0 = ("(rows, columns), mask=(rows >= 0) & ", "(tl.maximum(rows, 0), columns), mask=")
NO_ORDER = ("tl.gather(order, (places,), mask=mine)", "places")
ALL_AT_ONCE = "size = len(choices)\n    expert, steps ="

SLIPS = {
    "embedding_bag": [
        (", fill=-1", "", "over-budget: 2,268 bytes of table are read, and 1,764 are enough"),
        ("(rows >= 0) & ", "", "error: index -1 is outside axis 0 of table"),
        (" & (columns < table.shape[1])", "", "error: outside axis 1 of table"),
        ("j * tn + ", "", "never-read: table[:, 8:13]"),
        ("total +=", "total =", "accumulator-overwritten: only the last is used"),
        (*ROW_0, "known-mistake: adds row 0"),
        (" & ", " and ", "error: (p) & (q)"),
    ],
    "sort_tokens": [
        (", fill=spans.shape[0]", "", 'wrong-fill: With fill=np.iinfo("int32").max'),
        (", fill=-1", "", "wrong-fill: With fill=-1"),
        (" - 1", "", "error: index 21 is outside axis 0 of order"),
        ("i * size + ", "", "known-mistake: position in its tile"),
        ("        stop = stop + mine.sum(axis=0)\n", "", "never-written: part of order"),
        ("stop = start", "stop = 0 * start", "order-dependent: both store to order"),
        ("stop[None]", "(stop - start)[None]", "known-mistake: not where they stop"),
        ("expert, steps =", ALL_AT_ONCE, "over-footprint: of 144 int32"),
    ],
    "expert_matmul": [
        ("places < stop", "places < len(x)", "order-dependent: both store to y"),
        ("acc, mask=mine & ", "acc, mask=", "order-dependent: Does its mask leave out the padding"),
        ("depth), mask=mine & ", "depth), mask=", "over-budget: bytes of x are read"),
        ("(rows, columns)", "(places, columns)", "known-mistake: The results go to places"),
        ("(rows, depth)", "(places, depth)", "known-mistake: The rows of x are picked by places"),
        (*NO_ORDER, "known-mistake: numbers in `order` are not used"),
        ("(e, k, j)", "(0, k, j)", "wrong-index: first index into weights"),
        ("range(start, stop, tm)", "[start]", "never-written: part of y"),
        ("k * tk + ", "", "never-read: x[:, 4:7]"),
    ],
    "chosen_tiles": [
        ("i, j = ", "j, i = ", "never-read: q[8:16, :]"),
        ("(i, k)", "(i * tm, k)", "offset-as-index: into q"),
        ("tl.cdiv(q.shape[1], tk)", "q.shape[1] // tk", "never-read: q[:, 4:7]"),
        ("tl.scalar(chosen, (p, 0))", "tl.load(chosen, (p, 0), (1, 1))", "error: use tl.scalar"),
    ],
    "paged_sum": [
        ("tl.cdiv(length, slots)", "length // slots", "never-read: weights["),
        ("tl.cdiv(length, slots)", "tables.shape[1]", "over-budget: 80 bytes of tables are read"),
        ("(page, 0)", "(p, 0)", "never-read: pool["),
        ("(page, 0)", "(page * slots, 0)", "offset-as-index: into pool"),
        (", mask=used[:, None]", "", "over-budget: bytes of pool are read"),
        ("used[:, None]", "used", "error: write mask[:, None]"),
        ("< length", "< weights.shape[1]", "known-mistake: whole of the last page"),
        ("values, total)", "values)", "accumulator-overwritten: replaces the running one"),
    ],
}
