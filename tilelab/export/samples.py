"""Making test data and comparing results. An exported script gets a copy of these functions."""

from typing import Any

import numpy as np


def draw(shape: Any, data: Any, seed: int) -> Any:
    """An array that is the same on every computer: given values, or random ones in a range."""
    kind, *details = data
    if kind == "values":
        return np.resize(np.array(details), shape)
    low, high = details
    if kind == "integers":
        return np.random.RandomState(seed).randint(low, high + 1, shape, dtype="int64")
    return np.random.RandomState(seed).uniform(low, high, shape).astype("float32")


def summary(values: Any) -> Any:
    """Ten of an array's elements, and two averages that depend on all of them."""
    values = np.append(values.astype("float64").ravel(), 0.0)
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    chosen = values[np.arange(10) * max(len(values) - 2, 0) // 9]
    return np.append(chosen, [sizes.mean(), (sizes * np.linspace(0, 2, len(sizes))).mean()])


def agrees(got: Any, wanted: Any, tolerance: float) -> Any:
    """For each element: is it within `tolerance` times its own size plus a typical one's?"""
    if not tolerance:
        return got == wanted
    got, wanted = got.astype("float64"), wanted.astype("float64")
    sizes = np.abs(wanted[np.isfinite(wanted) & (wanted != 0)])
    typical = np.median(sizes) if sizes.size else 0
    return np.isclose(got, wanted, tolerance, tolerance * typical, equal_nan=True)
