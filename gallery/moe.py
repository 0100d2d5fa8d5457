"""A mixture-of-experts layer: each token goes through the one matrix that a router picks for it.

Three launches route the tokens, list each expert's tokens, and multiply them.
"""

import numpy as np

import tilelab as tl
from gallery.cases import Case, Launch, normal, zeros


@tl.kernel
def route(x, router, choices, gates, tm, te, tk):
    """Each token's best expert, and that expert's share of the softmax."""
    i = tl.program_id(0)
    scores = tl.zeros((tm, te))
    for k in range(tl.cdiv(x.shape[1], tk)):
        scores = tl.dot(tl.load(x, (i, k), (tm, tk)), tl.load(router, (k, 0), (tk, te)), scores)
    scores = tl.where(tl.arange(te) < router.shape[1], scores, -np.inf)
    tl.store(choices, i, scores.argmax(axis=1))
    tl.store(gates, i, 1 / tl.exp(scores - scores.max(axis=1, keepdims=True)).sum(axis=1))


@tl.kernel
def dispatch(choices, lists, counts, size):
    """Each expert lists its own tokens. A running count gives each token its place."""
    expert = tl.program_id(0)
    count = tl.zeros(1, "int32")
    for i in range(tl.cdiv(len(choices), size)):
        mine = tl.load(choices, i, size, fill=-1) == expert
        places = count + mine.cumsum(axis=0) - 1
        tl.scatter(lists, (expert, places), i * size + tl.arange(size), mask=mine)
        count += mine.sum(axis=0, keepdims=True)
    tl.store(counts, expert, count)


@tl.kernel
def experts(x, weights, lists, counts, gates, y, tm, tn, tk):
    """A matmul on gathered rows. The grid allows for one expert getting every token."""
    expert, i, j = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    count = tl.scalar(counts, expert)
    if i * tm < count:
        listed = (i * tm + tl.arange(tm) < count)[:, None]
        rows = tl.gather(lists, (expert, (i * tm + tl.arange(tm))[:, None]), mask=listed)
        acc = tl.zeros((tm, tn))
        for k in range(tl.cdiv(x.shape[1], tk)):
            depth = k * tk + tl.arange(tk)
            tokens = tl.gather(x, (rows, depth), mask=listed & (depth < x.shape[1]))
            acc = tl.dot(tokens, tl.load(weights, (expert, k, j), (1, tk, tn)).reshape(tk, tn), acc)
        columns = j * tn + tl.arange(tn)
        gated = acc * tl.gather(gates, (rows,), mask=listed)
        tl.scatter(y, (rows, columns), gated, mask=listed & (columns < y.shape[1]))


def case(large: bool) -> Case:
    m, k, n, e, tm, tn, tk = (
        (4096, 512, 1024, 8, 64, 128, 64) if large else (45, 20, 24, 3, *[16] * 3)
    )
    (x, router, weights), (gates, y) = normal((m, k), (k, e), (e, k, n)), zeros(m, (m, n))
    router /= np.sqrt(k)
    choices, lists, counts = (np.zeros(shape, "int32") for shape in (m, (e, m), e))
    down, across = tl.cdiv(m, tm), tl.cdiv(n, tn)

    def in_numpy() -> list[np.ndarray]:
        scores, result = x @ router, np.empty_like(y)
        best, gate = scores.argmax(axis=1), 1 / np.exp(scores - scores.max(1)[:, None]).sum(1)
        for expert in range(e):
            mine = np.flatnonzero(best == expert)
            result[mine] = gate[mine, None] * (x[mine] @ weights[expert])
        return [result]

    tiles = sum(tl.cdiv(int(count), tm) for count in np.bincount((x @ router).argmax(axis=1)))
    routing = m * k + down * k * e
    multiplying = e * down * across + across * m * (k + 2) + tiles * k * n
    return Case(
        [
            Launch(route, down, (x, router, choices, gates, tm, 16, tk)),
            Launch(dispatch, e, (choices, lists, counts, 16 * tm if large else tm)),
            Launch(experts, (e, down, across), (x, weights, lists, counts, gates, y, tm, tn, tk)),
        ],
        [y],
        in_numpy,
        bytes_read=4 * (routing + e * m + multiplying),
        bytes_written=4 * (2 * m + m + e + m * n),
    )
