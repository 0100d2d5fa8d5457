"""The pipes' model against four runs on an Ascend A3: python benchmarks/pipes_error.py"""

import tilelab as tl

# From hw-native-sys/pto-isa 3186c38, kernels/manual/a2a3/gemm_performance/README.md: the size, the
# milliseconds, and the percentage of them for which each pipe was busy.
RUNS = [
    (1536, 0.0388, dict(MTE2=72.2, MTE1=42.2, M=54.5, FIX=7.7)),
    (3072, 0.2067, dict(MTE2=90.9, MTE1=62.0, M=79.0, FIX=5.8)),
    (6144, 1.5060, dict(MTE2=95.2, MTE1=68.1, M=86.7, FIX=3.1)),
    (7680, 3.1680, dict(MTE2=98.4, MTE1=63.0, M=80.6, FIX=2.4)),
]

for size, measured, shares in RUNS:
    a, b = (tl.placeholder((size, size), "float16") for _ in "ab")
    with tl.record("count") as trace:
        tl.cube_matmul(a, b, (128, 256, 64), panel=256, b_trans=True)
    model, busy = tl.estimate(trace), tl.timeline(trace).busy
    ms, running = 1e3 * model.seconds, model.terms["pipes"] / model.seconds
    cells = [f"{size}", f"{measured:.3g} ms", f"{ms:.3g} ms", f"{ms / measured - 1:+.1%}"]
    cells += [f"{shares[pipe]:.0f}% / {busy[pipe] * running:.0%}" for pipe in shares]
    print(f"| {' | '.join(cells)} |")
