"""A mend: a small change to an answer's text, and what it shows if the answer is then right."""

import ast
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from tilelab.checks.diagnosis.mends.source import Source
from tilelab.checks.editing import Edits
from tilelab.checks.verdict import Finding

COMMON, USUAL, RARE, REMOTE = range(4)  # how often the slip is made, which is the order of trying

# A mend inside one of these parts of a kernel is named after the part.
PARTS = {
    "index": ("wrong-index", "An index picks the wrong tile"),
    "indices": ("wrong-index", "An index picks the wrong elements"),
    "offset": ("wrong-index", "An offset picks the wrong elements"),
    "shape": ("wrong-shape", "A tile has the wrong shape"),
    "loop": ("wrong-loop", "A loop runs over the wrong steps"),
    "grid": ("wrong-grid", "The grid that the launcher asks for is wrong"),
    "address": ("wrong-address", "An address is wrong"),
    "mask": ("wrong-mask", "The mask is wrong"),
    "fill": ("wrong-fill", "The padding has the wrong value"),
    "start": ("wrong-start", "A running result starts from the wrong value"),
}
ONLY_A_CURE = "This change makes it right. The slip is here, or is one that this cancels:"


class Change(NamedTuple):
    start: int
    end: int
    text: str


class Mend(NamedTuple):
    source: Source
    node: Any  # where the slip is
    changes: tuple[Change, ...]
    cause: str
    slip: str  # in words, with no capital or full stop
    rank: float
    habit: object = None  # the same for slips that one student is likely to make together
    cure: str = ""  # completes "The result is right ..."; by default the new line is shown


def replacing(
    source: Source, node: Any, text: str, cause: str, slip: str, rank: float, habit: object = None
) -> Mend:
    """The mend that puts `text` in place of an expression or a statement."""
    change = Change(*source.span(node), f"({text})" if isinstance(node, ast.expr) else text)
    return Mend(source, node, (change,), cause, slip, rank, habit)


@lru_cache(1024)
def code(node: ast.AST) -> str:
    """An expression as text that can stand beside any operator."""
    alone = ast.Name | ast.Constant | ast.Call | ast.Attribute | ast.Subscript | ast.Tuple
    return ast.unparse(node) if isinstance(node, alone) else f"({ast.unparse(node)})"


@lru_cache(1024)
def quoted(node: ast.AST) -> str:
    return f"`{ast.unparse(node).splitlines()[0]}`".replace("'", '"')


def edits(mends: Sequence[Mend]) -> Edits:
    """The new text of each function that these mends touch."""
    return {
        source.start: _changed(source, (x for m in mends if m.source is source for x in m.changes))
        for source in dict.fromkeys(mend.source for mend in mends)
    }


def overlap(mends: Sequence[Mend]) -> bool:
    spans = sorted((m.source.start, x.start, x.end) for m in mends for x in m.changes)
    return any(a[0] == b[0] and a[2] > b[1] for a, b in pairwise(spans))


def _changed(source: Source, changes: Iterable[Change]) -> str:
    text = source.text
    for start, end, new in sorted(changes, reverse=True):
        text = text[:start] + new.encode() + text[end:]
    return text.decode()


def finding(mends: Sequence[Mend], is_formula: bool = False) -> Finding:
    """What to say, once the answer has been found right with these mends.

    In a formula a change to one expression can cancel a slip in another, so it blames nothing.
    """
    named, line = [_named(mend) for mend in mends], mends[0].source.line(mends[0].node)
    if is_formula and all(isinstance(x.node, ast.expr) and not x.cure for x in mends):
        return Finding(named[0][0], "\n".join([ONLY_A_CURE, *_new_lines(mends)]), None)
    slips: dict[str, dict[str, None]] = {}
    for mend, (_, part) in zip(mends, named, strict=True):
        slips.setdefault(part, {})[mend.slip] = None
    cures = [mend.cure for mend in mends if mend.cure]
    lines = _new_lines([mend for mend in mends if not mend.cure])
    sentences = (part + "; ".join(some) for part, some in slips.items())
    text = " ".join(f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences)
    cure = " and ".join([*dict.fromkeys(cures), *["with:"] * bool(lines)])
    message = "\n".join([f"{text} The result is right {cure}{'' if lines else '.'}", *lines])
    return Finding(named[0][0], message, line)


def _named(mend: Mend) -> tuple[str, str]:
    """Its cause, and the words that go before its own."""
    role = mend.source.role(mend.node) if isinstance(mend.node, ast.expr) else None
    if role not in PARTS or (role == "shape" and not mend.source.has_tiles):
        return mend.cause, ""
    cause, part = PARTS[role]
    return cause, f"{part}: "


def _new_lines(mends: Sequence[Mend]) -> list[str]:
    """The lines that the mends change, as they then read."""
    lines = []
    for source in dict.fromkeys(mend.source for mend in mends):
        changes = [x for mend in mends if mend.source is source for x in mend.changes]
        meaning = ast.dump(ast.parse(_changed(source, changes)))
        for at, change in enumerate(changes):  # drop each pair of brackets that is not needed
            for text in _barer(change.text):
                trying = [*changes[:at], change._replace(text=text), *changes[at + 1 :]]
                with contextlib.suppress(SyntaxError):
                    if ast.dump(ast.parse(_changed(source, trying))) == meaning:
                        changes = trying
        old, new = source.text.decode().splitlines(), _changed(source, changes).splitlines()
        for kind, first, _, start, end in SequenceMatcher(None, old, new).get_opcodes():
            numbered = enumerate(new[start:end], source.start.number + first)
            lines += [f"  line {n}: {text.strip()}" for n, text in numbered if kind != "equal"]
    return lines


def _barer(text: str) -> Iterator[str]:
    if text.startswith("("):
        with contextlib.suppress(SyntaxError):
            plain = ast.unparse(ast.parse(text, mode="eval")).replace("'", '"')
            yield from (f"({plain})", plain, plain[1:-1])
