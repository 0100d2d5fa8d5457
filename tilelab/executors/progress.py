"""One line that says how a long launch is getting on. A short launch prints nothing."""

import sys
from time import monotonic

from tilelab import units

QUIET_SECONDS = 3.0
REFRESH_SECONDS = 0.25


class Progress:
    def __init__(self, label: str, programs: int) -> None:
        self.label, self.programs, self.done = label, programs, 0
        self.started = monotonic()
        self.due = self.started + QUIET_SECONDS
        self.width = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.width:
            self._show(f"after {monotonic() - self.started:.0f} s", end="\n")

    def tick(self, done: int = 0) -> None:
        self.done += done
        if (now := monotonic()) >= self.due:
            self.due = now + REFRESH_SECONDS
            left = (now - self.started) * (self.programs - self.done) / max(self.done, 1)
            self._show(f"about {left:,.0f} s to go; interrupting leaves the arrays unchanged")

    def _show(self, remark: str, end: str = "") -> None:
        text = f"{self.label}: {self.done:,} of {units.plural(self.programs, 'program')}, {remark}"
        print("\r" + text.ljust(self.width), end=end, file=sys.stderr, flush=True)
        self.width = len(text)
