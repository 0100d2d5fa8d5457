"""The text beside the player's picture: the source line, what is on chip, and running counts."""

import linecache
import textwrap
from collections.abc import Iterable
from html import escape

from tilelab import units
from tilelab.plots import style
from tilelab.trace.ops import Line, Op

LISTING_LINES = 11
MOST_TILES = 6
CODE = "font:12px/1.35 var(--jp-code-font-family,monospace);white-space:pre-wrap"


def listing(line: Line, others: Iterable[Line]) -> str:
    """The kernel's source around `line`, as far as the `others` lines reach."""
    numbers = [other.number for other in others if other.file == line.file]
    first, last = max(1, min(numbers) - 1), max(numbers)
    first = max(first, min(line.number - LISTING_LINES // 2, last - LISTING_LINES + 1))
    shown = range(first, min(last + 1, first + LISTING_LINES))
    source = textwrap.dedent("".join(linecache.getline(line.file, at) or "\n" for at in shown))
    rows = []
    for number, text in zip(shown, source.splitlines(), strict=False):
        mark = f"background:{style.READ_LIGHT};color:{style.INK}" if number == line.number else ""
        pointer = "▶" if number == line.number else " "
        hanging = f"padding-left:9ch;text-indent:-9ch;{mark}"
        rows.append(f'<div style="{hanging}">{pointer}{number:>3} {escape(text)}</div>')
    return f'<div style="{CODE}">{"".join(rows)}</div>'


def gauge(label: str, used: int, capacity: int) -> str:
    colour = style.WRONG if used > capacity else style.WRITTEN
    share = min(100 * used / max(capacity, 1), 100)
    return (
        f"<div>{escape(label)}</div>"
        f'<div style="height:7px;max-width:300px;border:1px solid {style.MUTED}">'
        f'<div style="height:100%;width:{share:.1f}%;background:{colour}"></div></div>'
    )


def tiles_held(held: list[Op]) -> str:
    names = [f"{units.dims(op.shape)} {op.dtype} (line {op.line.number})" for op in held]
    more = f" and {len(names) - MOST_TILES} more" if len(names) > MOST_TILES else ""
    return (
        f'<div style="min-height:2.8em">{", ".join(names[:MOST_TILES]) or "no tiles"}{more}</div>'
    )


def section(title: str, body: str) -> str:
    return f'<div style="line-height:1.4;margin-bottom:8px"><b>{escape(title)}</b>{body}</div>'
