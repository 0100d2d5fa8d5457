"""Where the bytes and the time of one pass through a model go."""

from dataclasses import dataclass, replace

from tilelab import units
from tilelab.model.figures import Estimate
from tilelab.tables import ShownAsTable, Table
from tilelab.trace.summary import Trace

COLUMNS = ("FLOPs", "bytes", "through DRAM", "time", "share", "bound by")


@dataclass(frozen=True, repr=False)
class Profile(ShownAsTable):
    """The trace of one pass, and its estimate. It shows as a table with a row for each step."""

    model: str
    new: int  # tokens that the pass reads
    cached: int
    names: list[str]  # the step that each launch belongs to
    trace: Trace
    estimate: Estimate

    @property
    def tokens_per_second(self) -> float:
        """Modelled."""
        return self.new / self.estimate.seconds

    @property
    def launches(self) -> list[Estimate]:
        """One for each launch, in order. Its `subject` is its step."""
        pairs = zip(self.names, self.estimate.launches, strict=True)
        return [replace(self.estimate, subject=name, launches=(one,)) for name, one in pairs]

    @property
    def steps(self) -> dict[str, Estimate]:
        """Each step's launches together, over all the layers."""
        pairs = list(zip(self.names, self.estimate.launches, strict=True))
        return {
            step: replace(
                self.estimate, subject=step, launches=tuple(x for name, x in pairs if name == step)
            )
            for step in dict.fromkeys(self.names)
        }

    def table(self) -> Table:
        steps = {**self.steps, "all": self.estimate}
        rows = [(name, str(len(x.launches)), *self._figures(x)) for name, x in steps.items()]
        return self._titled([("step", "launches", *COLUMNS), *rows])

    def every_launch(self) -> Table:
        pairs = enumerate(zip(self.launches, self.trace.launches, strict=True), 1)
        rows = [
            (f"{at} {x.subject}", units.dims(one.grid), *self._figures(x)) for at, (x, one) in pairs
        ]
        return self._titled([("launch", "grid", *COLUMNS), *rows])

    def _figures(self, part: Estimate) -> tuple[str, ...]:
        return (
            units.decimal(part.useful_flops, "").strip(),
            units.decimal(part.l2_bytes, "B"),
            units.decimal(part.dram_bytes, "B"),
            units.duration(part.seconds),
            f"{part.seconds / self.estimate.seconds:.0%}",
            part.bound,
        )

    def _titled(self, rows: list[tuple[str, ...]]) -> Table:
        whole, speed = self.estimate, units.number(self.tokens_per_second)
        title = (
            f"{self.model} reads {units.plural(self.new, 'token')} after {self.cached:,} others, "
            f"on {whole.machine.name}: {speed} tokens a second ({whole.label})"
        )
        labels = "Useful FLOPs, and the bytes loaded and stored, are counted. The rest is modelled."
        return Table(title, rows, [*whole.misfit_notes, labels])
