"""Causal attention, forward and backward. No matrix of scores is ever stored.

A query sees only the keys up to its own position, so each loop skips the tiles that are all masked.
"""

import math

import numpy as np

import tilelab as tl
from gallery.cases import Case, Launch, normal, zeros


def rows_of(x, head, i, side, d):
    return tl.load(x, (head, i, 0), (1, side, d)).reshape(side, d)


def scores_of(queries, keys, i, j, side, d):
    """For tile i of the queries and tile j of the keys."""
    seen = (i * side + tl.arange(side))[:, None] >= j * side + tl.arange(side)
    return tl.where(seen, tl.dot(queries, keys.T) / math.sqrt(d), -np.inf)


@tl.kernel
def forward(q, k, v, out, log_sums, side, d):
    """It also keeps the log of each row's sum, from which the backward pass remakes the weights."""
    head, i = tl.program_id(0), tl.program_id(1)
    queries = rows_of(q, head, i, side, d)
    top, total, acc = tl.full((side, 1), -np.inf), tl.zeros((side, 1)), tl.zeros((side, d))
    for j in range(i + 1):
        scores = scores_of(queries, rows_of(k, head, j, side, d), i, j, side, d)
        new_top = tl.maximum(top, scores.max(axis=1, keepdims=True))
        weights, shrink = tl.exp(scores - new_top), tl.exp(top - new_top)
        total = total * shrink + weights.sum(axis=1, keepdims=True)
        acc = tl.dot(weights, rows_of(v, head, j, side, d), acc * shrink)
        top = new_top
    tl.store(out, (head, i, 0), (acc / total)[None])
    tl.store(log_sums, (head, i, 0), (top + tl.log(total))[None])


@tl.kernel
def backward(q, k, v, out, log_sums, dout, dq, dk, dv, side, d):
    """A program owns a tile of keys and values. Many add to a tile of dq, so that is atomic."""
    head, j = tl.program_id(0), tl.program_id(1)
    keys, values = rows_of(k, head, j, side, d), rows_of(v, head, j, side, d)
    key_grads, value_grads = tl.zeros((side, d)), tl.zeros((side, d))
    for i in range(j, tl.num_programs(1)):
        queries, grads = rows_of(q, head, i, side, d), rows_of(dout, head, i, side, d)
        scores = scores_of(queries, keys, i, j, side, d)
        weights = tl.exp(scores - rows_of(log_sums, head, i, side, 1))
        mean = (grads * rows_of(out, head, i, side, d)).sum(axis=1, keepdims=True)
        score_grads = weights * (tl.dot(grads, values.T) - mean) / math.sqrt(d)
        value_grads = tl.dot(weights.T, grads, value_grads)
        key_grads = tl.dot(score_grads.T, queries, key_grads)
        tl.atomic_add(dq, (head, i, 0), tl.dot(score_grads, keys)[None])
    tl.store(dk, (head, j, 0), key_grads[None])
    tl.store(dv, (head, j, 0), value_grads[None])


def _sizes(large: bool) -> tuple[int, int, int, int]:
    """Heads, tokens, the size of a head, and a tile's side."""
    return (8, 1024, 64, 64) if large else (2, 37, 16, 16)


def _weights(q: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """And the log of each row's sum."""
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    scores = np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)
    top = scores.max(axis=-1, keepdims=True)
    weights = np.exp(scores - top)
    total = weights.sum(axis=-1, keepdims=True)
    return weights / total, top + np.log(total)


def forward_case(large: bool) -> Case:
    heads, n, d, side = _sizes(large)
    (q, k, v), outputs = normal(*[(heads, n, d)] * 3), zeros((heads, n, d), (heads, n, 1))
    keys_seen = sum(min(n, top + side) for top in range(0, n, side))

    def in_numpy() -> list[np.ndarray]:
        weights, log_sums = _weights(q, k)
        return [weights @ v, log_sums]

    return Case(
        [Launch(forward, (heads, tl.cdiv(n, side)), (q, k, v, *outputs, side, d))],
        outputs,
        in_numpy,
        bytes_read=4 * heads * d * (n + 2 * keys_seen),
        bytes_written=4 * heads * n * (d + 1),
    )


def backward_case(large: bool) -> Case:
    heads, n, d, side = _sizes(large)
    (q, k, v, dout), outputs = normal(*[(heads, n, d)] * 4), zeros(*[(heads, n, d)] * 3)
    weights, log_sums = _weights(q, k)
    saved = weights @ v, log_sums
    queries_seen = sum(n - top for top in range(0, n, side))

    def in_numpy() -> list[np.ndarray]:
        weights = _weights(q, k)[0]
        grads = dout @ v.mT
        grads = weights * (grads - (grads * weights).sum(axis=-1, keepdims=True)) / math.sqrt(d)
        return [grads @ k, grads.mT @ q, weights.mT @ dout]

    return Case(
        [Launch(backward, (heads, tl.cdiv(n, side)), (q, k, v, *saved, dout, *outputs, side, d))],
        outputs,
        in_numpy,
        bytes_read=4 * heads * (2 * n * d + queries_seen * (4 * d + 1)),
        bytes_written=4 * heads * d * (2 * n + queries_seen),
    )
