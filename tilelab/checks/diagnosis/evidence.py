"""The failing runs that a diagnosis works from, and the test that an experiment has to pass."""

from dataclasses import dataclass

from tilelab.checks.attempt import Attempt
from tilelab.checks.patches import Patch


@dataclass(frozen=True)
class Evidence:
    run: Attempt  # shrunk; findings are worded in its sizes
    original: Attempt

    def cured_by(self, patch: Patch) -> bool:
        """Whether the patched kernel is right, and free of hazards, at both sizes."""
        runs = [self.run] if self.run is self.original else [self.run, self.original]
        return all(sound(run.again(patch)) for run in runs)

    def always_cured_by(self, patch: Patch) -> bool:
        """The same on every trial, for a patch that could suit one set of values by luck."""
        trials = self.original.task.trials(self.original.trial.seed)
        return self.cured_by(patch) and all(sound(self.run.again(patch, one)) for one in trials)


def sound(run: Attempt) -> bool:
    return run.right and not run.trace.hazards
