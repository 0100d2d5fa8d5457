"""`tl.compare`: why one configuration is slower than another."""

from dataclasses import dataclass

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.model.figures import Estimate
from tilelab.model.losses import PARTS
from tilelab.tables import ShownAsTable, Table


def _signed(seconds: float) -> str:
    return ("+" if seconds > 0 else "−") + units.duration(abs(seconds)) if seconds else "0"


@dataclass(frozen=True, repr=False)
class Comparison(ShownAsTable):
    first: Estimate
    second: Estimate

    @property
    def seconds(self) -> float:
        """How much longer the second takes."""
        return self.second.seconds - self.first.seconds

    @property
    def parts(self) -> dict[str, float]:
        """`seconds`, by cause. "ideal" is 0 unless the problems or the machines differ."""
        first, second, noise = self.first.losses, self.second.losses, 1e-9 * self.first.seconds
        changes = {x: second.get(x, 0) - first.get(x, 0) for x in PARTS if x in first | second}
        return {part: change if abs(change) > noise else 0.0 for part, change in changes.items()}

    @property
    def cause(self) -> str:
        """The part that does most to make the slower one slower."""
        parts = self.parts
        return (max if self.seconds >= 0 else min)(parts, key=parts.__getitem__)

    def table(self) -> Table:
        both, parts = (self.first, self.second), self.parts
        rows: list[tuple[str, ...]] = [("", "first", "second", "change", "")]
        for part, change in parts.items():
            each = (units.duration(round(one.losses.get(part, 0), 12)) for one in both)
            rows.append((part, *each, _signed(change), PARTS[part]))
        rows.append(
            ("in all", *(units.duration(x.seconds) for x in both), _signed(self.seconds), "")
        )
        notes = [
            ". ".join([f"{place}: {one.subject} on {one.machine.name}", *one.misfit_notes])
            for place, one in zip(("First", "Second"), both, strict=True)
        ]
        if len({any(x.work.replayed for x in one.launches) for one in both}) > 1:
            notes.append(
                "One side's DRAM traffic is from a replay, and the other's from a quicker rule. "
                "The two methods can differ by themselves."
            )
        notes += dict.fromkeys(one.caveat for one in both)
        return Table("Where the time goes (modelled)", rows, notes)


def compare(first: Estimate, second: Estimate) -> Comparison:
    """Split the difference between two estimates into reuse, padding, waves and reduction.

    >>> import tilelab as tl
    >>> gemm = tl.Gemm(512, 512, 512)
    >>> compare(*(tl.estimate(gemm, "toy", (t, t, 32)) for t in (64, 8))).cause
    'reuse'
    """
    if not isinstance(first, Estimate) or not isinstance(second, Estimate):
        raise TileError(
            f"compare needs two estimates, got {describe(first)} and {describe(second)}"
        )
    return Comparison(first, second)
