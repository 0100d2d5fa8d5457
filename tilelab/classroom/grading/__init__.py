"""Marking a class. `batch` starts each `worker`, whose nbval runs a `marker` on each notebook."""

import sys


def skip_slow_import() -> None:
    """Call this before nbformat loads. Its validator would spend 1.5 s on a grammar for IRIs.

    That grammar is optional, and notebooks do not use it.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
