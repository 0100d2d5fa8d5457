"""What an example is given, and what it finds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tilelab.pypto import RunMode


class Options(NamedTuple):
    run_mode: RunMode = RunMode.SIM
    peak_gflops: float | None = None


@dataclass
class Report:
    lines: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    passed: bool = True

    def expect(self, what: str, got: Any, expected: Any, within: float = 0.0) -> float:
        """Compare two arrays, and give the largest difference."""
        got, expected = np.asarray(got, float), np.asarray(expected, float)
        error = float(abs(got - expected).max()) if got.shape == expected.shape else np.inf
        right = error <= within  # NaN is not
        self.passed &= right
        self.lines.append(f"{what}: {'ok' if right else 'MISMATCH'}, largest error {error:.3g}")
        return error
