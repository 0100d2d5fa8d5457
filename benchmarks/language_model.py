"""A decoded token on lab 16's kernels, against numpy: python benchmarks/language_model.py

The weights are random, in distilgpt2's shapes, so nothing is downloaded.
"""

import sys
from pathlib import Path

import numpy as np
from common import against, header, medians, row, thread_counts

from tilelab import llm
from tilelab.llm.weights import assembled

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from answers import answers

PROMPT, TOKENS = 32, 32


def seeded():
    rng = np.random.default_rng(0)

    def array(name, shape):
        is_gain = len(shape) == 1 and name.endswith("weight")
        return is_gain + 0.05 * rng.standard_normal(shape, "float32")

    return assembled("seeded", llm.outline().sizes, array, lambda text: list(text.encode()), str)


def token_times(model, **options):
    engines = llm.OnKernels(model, answers("16").names, **options), llm.InNumpy(model)
    ours, theirs = (one.steps("x" * PROMPT, TOKENS + 3) for one in engines)
    next(ours), next(theirs)  # prefill
    times = medians(ours.__next__, theirs.__next__, repeats=TOKENS)
    np.testing.assert_allclose(next(ours).logits, next(theirs).logits, atol=1e-3)
    return times


def main():
    model = seeded()
    rows = [
        ("float32, 58 launches", model, {}),
        ("int8 and fused, 46", model.quantised(), dict(fuse=True, decode_tile=(1, 64, 128))),
    ]
    for _ in thread_counts():
        for label, weights, options in rows:
            ours, theirs = token_times(weights, **options)
            row(label, ours / theirs, "×", 3, against(ours, theirs))


if __name__ == "__main__":
    header()
    main()
