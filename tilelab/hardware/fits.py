"""The time model's fitted constants for one machine and dtype. docs/model.md has the formulas."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fit:
    """At most six of the constants are fitted: `step_bytes` and `throttle` never both are."""

    compute: float  # the share of the peak rate that a kernel reaches
    l2: float  # the same for L2's bandwidth; above 1 where cores share loads before they reach it
    dram: float
    launch_us: float
    turnover_us: float = 0.0  # for a core to start and to write out 128×128 sums
    step_bytes: float = 0.0  # added to each row of a K step's operands, so short rows cost more
    throttle: float = 0.0  # how much longer arithmetic takes once the chip is at its power limit
    # How they were fitted:
    data: str = ""
    method: str = ""
    rows: int = 0
    host_us: float = 0.0  # that the data's method adds to each time; it is no part of the chip
    median_error: float | None = None  # on rows that were left out of the fit
    p90_error: float | None = None

    @property
    def accuracy(self) -> str:
        if self.median_error is None:
            return "unvalidated: fitted, with no error on record"
        return f"fitted; a median of {self.median_error:.0%} off on matmuls left out of the fit"


CONSTANTS = ("compute", "l2", "dram", "launch_us", "turnover_us", "step_bytes", "throttle")
