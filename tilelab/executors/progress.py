"""One line that says how long work is getting on. Short work prints nothing.

The commands use click's bar. That draws only on a terminal, so it will not do for a notebook.
"""

import sys
from time import monotonic

from tilelab import units
from tilelab.deadline import students_lines, while_around
from tilelab.trace.ops import Line

QUIET_SECONDS = 3.0
REFRESH_SECONDS = 0.25


class Progress:
    def __init__(self, label: str, total: int, what: str = "program") -> None:
        self.label, self.total, self.what, self.done = label, total, what, 0
        self.started = self.moved = monotonic()
        self.due = self.started + QUIET_SECONDS
        self.width = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self.width:
            self._show(f"after {monotonic() - self.started:.0f} s", end="\n")

    def tick(self, done: int = 0) -> None:
        self.done += done
        now = monotonic()
        if done:
            self.moved = now
        if now >= self.due:
            self.due = now + REFRESH_SECONDS
            self._show(f"{self._outlook(now)}; interrupting leaves the arrays unchanged")

    def _outlook(self, now: float) -> str:
        """A program that takes far longer than those before it may never end: promise nothing."""
        each = (self.moved - self.started) / max(self.done, 1)
        if self.done and now - self.moved <= max(2 * each, QUIET_SECONDS):
            left = (now - self.started) * (self.total - self.done) / self.done
            return f"about {left:,.0f} s to go"
        loop = while_around(students_lines(sys._getframe()))
        where = f" in the loop at {Line(*loop)}" if loop else ""
        return f"and the next has run for {now - self.moved:.0f} s{where}"

    def _show(self, remark: str, end: str = "") -> None:
        text = f"{self.label}: {self.done:,} of {units.plural(self.total, self.what)}, {remark}"
        print("\r" + text.ljust(self.width), end=end, file=sys.stderr, flush=True)
        self.width = len(text)
