"""Refusing work that would not fit in this computer's memory, before any of it is allocated."""

from tilelab import units
from tilelab.errors import USE_COUNT, TileError

ALWAYS_FITS = 2**26  # bytes; below this the operating system is not asked


def need_memory(nbytes: int, what: str, advice: str = USE_COUNT) -> None:
    """Raise a `TileError` unless `nbytes` more bytes are available."""
    if nbytes < ALWAYS_FITS:
        return
    import psutil  # most runs never get here, and `import tilelab` should stay quick

    free = psutil.virtual_memory().available
    if nbytes > free:
        raise TileError(
            f"{what} needs {units.size(nbytes)} of memory, and {units.size(free)} is free. {advice}"
        )
