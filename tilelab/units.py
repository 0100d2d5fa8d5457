"""Figures as text. Sizes use binary prefixes (KiB); rates and times use decimal ones (GB/s)."""

from collections.abc import Sequence


def _scaled(value: float, base: int, units: Sequence[str]) -> str:
    power = 0
    while abs(value) >= base and power < len(units) - 1:
        value /= base
        power += 1
    return f"{number(value)} {units[power]}"


def number(value: float) -> str:
    """Three significant figures, and never an exponent on a large number.

    >>> number(2 / 3), number(1234.5)
    ('0.667', '1,234')
    """
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def size(nbytes: float) -> str:
    """Bytes.

    >>> size(81920)
    '80 KiB'
    """
    return _scaled(nbytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"])


def decimal(value: float, unit: str) -> str:
    """A rate or an amount, with an SI prefix.

    >>> decimal(989e12, "FLOP/s")
    '989 TFLOP/s'
    """
    return _scaled(value, 1000, [prefix + unit for prefix in ["", *"kMGTPE"]])


def duration(seconds: float) -> str:
    """A time.

    >>> duration(4.9e-5)
    '49 µs'
    """
    return _scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"])


def percent(fraction: float) -> str:
    """A fraction of one.

    >>> percent(0.5694), percent(0.00031)
    ('56.9%', '0.031%')
    """
    return f"{number(100 * fraction)}%"


def dims(shape: Sequence[int]) -> str:
    """A shape.

    >>> dims((64, 32))
    '64×32'
    """
    return "×".join(map(str, shape)) or "scalar"


def plural(count: int, noun: str) -> str:
    """A count and its noun.

    >>> plural(1, "wave"), plural(2048, "program")
    ('1 wave', '2,048 programs')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def program(ids: Sequence[int]) -> str:
    """A program's place in its grid.

    >>> program((3,)), program((0, 2))
    ('3', '(0, 2)')
    """
    return str(ids[0] if len(ids) == 1 else tuple(ids))
