"""Layer norm and RMS norm, forward and backward. A tile holds `tm` whole rows."""

import numpy as np

import tilelab as tl
from gallery.cases import Case, Launch, normal, zeros

EPSILON = 1e-5


@tl.kernel
def layer_norm(x, weight, bias, y, tm, tn):
    i, n = tl.program_id(0), x.shape[1]
    rows = tl.load(x, (i, 0), (tm, tn))
    mean = rows.sum(axis=1, keepdims=True) / n
    centred = tl.where(tl.arange(tn) < n, rows - mean, 0.0)  # or the padding would have a variance
    scale = tl.rsqrt((centred * centred).sum(axis=1, keepdims=True) / n + EPSILON)
    tl.store(y, (i, 0), centred * scale * tl.load(weight, 0, tn) + tl.load(bias, 0, tn))


@tl.kernel
def layer_norm_backward(x, weight, dy, dx, dweight, dbias, tm, tn):
    """Working the mean and the scale out again moves fewer bytes than keeping them would."""
    i, n = tl.program_id(0), x.shape[1]
    rows, grads = tl.load(x, (i, 0), (tm, tn)), tl.load(dy, (i, 0), (tm, tn))
    mean = rows.sum(axis=1, keepdims=True) / n
    centred = tl.where(tl.arange(tn) < n, rows - mean, 0.0)
    scale = tl.rsqrt((centred * centred).sum(axis=1, keepdims=True) / n + EPSILON)
    normed, weighted = centred * scale, grads * tl.load(weight, 0, tn)
    shift = weighted.sum(axis=1, keepdims=True) / n
    tilt = (weighted * normed).sum(axis=1, keepdims=True) / n
    tl.store(dx, (i, 0), (weighted - shift - normed * tilt) * scale)
    tl.atomic_add(dweight, 0, (grads * normed).sum(axis=0))
    tl.atomic_add(dbias, 0, grads.sum(axis=0))


@tl.kernel
def rms_norm(x, weight, y, tm, tn):
    i = tl.program_id(0)
    rows = tl.load(x, (i, 0), (tm, tn))
    scale = tl.rsqrt((rows * rows).sum(axis=1, keepdims=True) / x.shape[1] + EPSILON)
    tl.store(y, (i, 0), rows * scale * tl.load(weight, 0, tn))


@tl.kernel
def rms_norm_backward(x, weight, dy, dx, dweight, tm, tn):
    i, n = tl.program_id(0), x.shape[1]
    rows, grads = tl.load(x, (i, 0), (tm, tn)), tl.load(dy, (i, 0), (tm, tn))
    scale = tl.rsqrt((rows * rows).sum(axis=1, keepdims=True) / n + EPSILON)
    normed, weighted = rows * scale, grads * tl.load(weight, 0, tn)
    tilt = (weighted * normed).sum(axis=1, keepdims=True) / n
    tl.store(dx, (i, 0), (weighted - normed * tilt) * scale)
    tl.atomic_add(dweight, 0, (grads * normed).sum(axis=0))


def _sizes(large: bool) -> tuple[int, int, int, int, int]:
    """m, n, tm, tn, and the programs."""
    m, n, tm, tn = (4096, 1024, 8, 1024) if large else (13, 24, 4, 32)
    return m, n, tm, tn, tl.cdiv(m, tm)


def _normed(x: np.ndarray, centre: bool) -> tuple[np.ndarray, np.ndarray]:
    x = x - x.mean(axis=1, keepdims=True) if centre else x
    scale = 1 / np.sqrt((x * x).mean(axis=1, keepdims=True) + EPSILON)
    return x * scale, scale


def _backward(x: np.ndarray, weight: np.ndarray, dy: np.ndarray, centre: bool) -> list[np.ndarray]:
    (normed, scale), weighted = _normed(x, centre), dy * weight
    dx = weighted - normed * (weighted * normed).mean(axis=1, keepdims=True)
    if centre:
        dx -= weighted.mean(axis=1, keepdims=True)
    return [dx * scale, (dy * normed).sum(axis=0), *([dy.sum(axis=0)] if centre else [])]


def layer_norm_case(large: bool) -> Case:
    m, n, tm, tn, programs = _sizes(large)
    (x, weight, bias), (y,) = normal((m, n), n, n), zeros((m, n))
    return Case(
        [Launch(layer_norm, programs, (x, weight, bias, y, tm, tn))],
        [y],
        lambda: [_normed(x, centre=True)[0] * weight + bias],
        bytes_read=4 * (m * n + 2 * n * programs),
        bytes_written=4 * m * n,
    )


def layer_norm_backward_case(large: bool) -> Case:
    m, n, tm, tn, programs = _sizes(large)
    inputs, outputs = normal((m, n), n, (m, n)), zeros((m, n), n, n)
    return Case(
        [Launch(layer_norm_backward, programs, (*inputs, *outputs, tm, tn))],
        outputs,
        lambda: _backward(*inputs, centre=True),
        bytes_read=4 * (2 * m * n + 3 * n * programs),
        bytes_written=4 * (m * n + 2 * n * programs),
    )


def rms_norm_case(large: bool) -> Case:
    m, n, tm, tn, programs = _sizes(large)
    (x, weight), (y,) = normal((m, n), n), zeros((m, n))
    return Case(
        [Launch(rms_norm, programs, (x, weight, y, tm, tn))],
        [y],
        lambda: [_normed(x, centre=False)[0] * weight],
        bytes_read=4 * (m * n + n * programs),
        bytes_written=4 * m * n,
    )


def rms_norm_backward_case(large: bool) -> Case:
    m, n, tm, tn, programs = _sizes(large)
    inputs, outputs = normal((m, n), n, (m, n)), zeros((m, n), n)
    return Case(
        [Launch(rms_norm_backward, programs, (*inputs, *outputs, tm, tn))],
        outputs,
        lambda: _backward(*inputs, centre=False),
        bytes_read=4 * (2 * m * n + 2 * n * programs),
        bytes_written=4 * (m * n + n * programs),
    )
