"""Slips in lab 04."""

SLIPS = {
    "least_seconds": [
        (
            "max(flops / peak, nbytes / bandwidth)",
            "flops / peak + nbytes / bandwidth",
            "wrong-result: neither",
        ),
        ("max(", "min(", "wrong-result: the memory would have to run at 160 times"),
    ],
    "momentum_step": [
        (
            "rate * velocity",
            "rate * tl.load(v, (i,), (size,))",
            "over-budget: v is read 2 times",
        ),
        ("    tl.store(v, (i,), velocity)\n", "", "never-written: v was never written"),
        (
            "    tl.store(v, (i,), velocity)\n",
            "    old = tl.load(v, i, size)\n    tl.store(v, i, velocity)\n    velocity = old\n",
            "known-mistake: the old velocity",
        ),
    ],
    "rms_norm": [
        ("/ x.shape[1]", "/ tn", "known-mistake: The mean counts the padding"),
        (
            "rows / tl.sqrt",
            "tl.load(x, (i, 0), (tm, tn)) / tl.sqrt",
            "over-budget: x is read 2 times",
        ),
    ],
    "ridge_tile": [
        (" * itemsize", "", "wrong-result: a tile of 10 is still memory bound"),
        ("np.ceil", "np.floor", "wrong-result: a tile of 224 is still memory bound"),
        (" * itemsize", " * itemsize * 2", "wrong-result: smaller than 80 would do"),
    ],
    "mfu_ceiling": [
        (
            "m * n / (",
            "tl.cdiv(m, tm) * tl.cdiv(n, tn) * tm * tn / (",
            "wrong-result: wrong when edge tiles",
        ),
        (
            "waves * 4",
            "tl.cdiv(m, tm) * tl.cdiv(n, tn)",
            "wrong-result: wrong when the last wave",
        ),
        ("return m", "return 100 * m", "wrong-result: exactly 100 times"),
    ],
}
