"""Slips in lab 09."""

SLIPS = {
    "stalls_at": [
        ("2**bits", "2 ** (bits - 1)", "wrong-result: exactly 1/2 times"),
        ("term * ", "", "wrong-result: the term is large"),
    ],
    "rounded_sum": [
        (
            "float(np.float16(acc + sum(terms[first : first + tk])))",
            "np.float16(acc) + sum(terms[first : first + tk])",
            "wrong-result: own sum does not fit",
        ),
        ("len(terms), tk", "len(terms) - tk + 1, tk", "wrong-result: the last step is short"),
    ],
    "quantised_matmul": [
        ('"int32"', '"int8"', "narrow-accumulator: wraps round past 127"),
        ('"int32"', '"float32"', "narrow-accumulator: above 16,777,216"),
        (
            "(tm, tk)), tl.load(b, (k, j), (tk, tn))",
            '(tm, tk)).astype("int32"), tl.load(b, (k, j), (tk, tn)).astype("int32")',
            "over-footprint: int32",
        ),
        ("(j,)", "(i,)", "wrong-index: "),
    ],
    "possible_sums": [
        ("map(np.float32, partials)", "partials", "wrong-result: a small term can be lost"),
        ("(*arrivals, last)", "(last, *arrivals)", "wrong-result: only three"),
        (
            "float(total)",
            "float(np.sum([first, *arrivals, last]))",
            "wrong-result: there are eight",
        ),
    ],
    "unstable_partials": [
        ("2**40", "2**24", "wrong-result: the gap is 2"),
        ("2**40", "gap * 2**24", "wrong-result: the gap is 999"),
        ("gap, -big, 0", "-big, 0, gap", "wrong-result: the runs give 1.0"),
    ],
}
