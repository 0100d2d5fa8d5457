"""Attention for one new token of each sequence, whose keys and values lie in scattered pages."""

import math

import numpy as np

import tilelab as tl
from gallery.cases import Case, Launch, normal, zeros


@tl.kernel
def paged_decode(q, keys, values, tables, lengths, out, tn, d):
    """The caches have the axes (page, head, slot, d). `tables` lists each sequence's pages."""
    sequence, head = tl.program_id(0), tl.program_id(1)
    length, slots = tl.scalar(lengths, sequence), keys.shape[2]
    query = tl.load(q, (sequence, head, 0), (1, 1, d)).reshape(1, d) / math.sqrt(d)
    top, total, acc = tl.full((1, 1), -np.inf), tl.zeros((1, 1)), tl.zeros((1, d))
    for first in range(0, length, tn):
        positions = (first + tl.arange(tn))[:, None]
        held = positions < length
        pages = tl.gather(tables, (sequence, positions // slots), mask=held)
        where = pages, head, positions % slots, tl.arange(d)
        scores = (tl.gather(keys, where, mask=held) * query).sum(axis=1, keepdims=True)
        scores = tl.where(held, scores, -np.inf)
        new_top = tl.maximum(top, scores.max(axis=0, keepdims=True))
        weights, shrink = tl.exp(scores - new_top), tl.exp(top - new_top)
        total = total * shrink + weights.sum(axis=0, keepdims=True)
        weighted = weights * tl.gather(values, where, mask=held)
        acc = acc * shrink + weighted.sum(axis=0, keepdims=True)
        top = new_top
    tl.store(out, (sequence, head, 0), (acc / total)[None])


def case(large: bool) -> Case:
    batch, heads, d, slots, most, tn = (32, 8, 64, 16, 64, 128) if large else (3, 2, 8, 4, 6, 8)
    rng = np.random.default_rng(1)
    lengths = rng.integers(1, most * slots + 1, batch, "int32")
    tables = rng.permutation(batch * most).astype("int32").reshape(batch, most)
    q, keys, values = normal((batch, heads, d), *[(batch * most, heads, slots, d)] * 2)
    (out,) = zeros(q.shape)

    def in_numpy() -> list[np.ndarray]:
        result = np.empty_like(q)
        for sequence, length in enumerate(lengths):
            pages = tables[sequence, : tl.cdiv(length, slots)]
            k, v = (
                x[pages].swapaxes(0, 1).reshape(heads, -1, d)[:, :length] for x in (keys, values)
            )
            scores = q[sequence, :, None] @ k.mT / math.sqrt(d)
            weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
            result[sequence] = (weights @ v / weights.sum(axis=-1, keepdims=True))[:, 0]
        return [result]

    return Case(
        [Launch(paged_decode, (batch, heads), (q, keys, values, tables, lengths, out, tn, d))],
        [out],
        in_numpy,
        bytes_read=4 * heads * (batch * (d + 1) + int(lengths.sum()) * (2 * d + 1)),
        bytes_written=out.nbytes,
    )
