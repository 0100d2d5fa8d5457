"""An export in a notebook: each of the student's lines beside the Triton that it became."""

import textwrap
from html import escape
from itertools import groupby
from typing import Any, Self

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from tilelab.export.translating import Translation
from tilelab.export.writing import Function

RULE = "border-top:1px solid var(--jp-border-color2, #ddd)"
CODE = (
    "margin:0;padding:0 0 0 {0}ch;text-indent:-{0}ch;white-space:pre-wrap;background:none;"
    "word-break:normal;overflow-wrap:anywhere;font-size:12px;line-height:1.4"
)


def _code(lines: list[str]) -> str:
    """JupyterLab colours the class `highlight` to suit its theme."""
    text = "\n".join(lines)
    coloured = highlight(text, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True))
    indents = (len(line) - len(line.lstrip()) + 4 for line in lines)  # of a line's second row
    rows = "".join(
        f'<pre style="{CODE.format(indent)}">{row or " "}</pre>'
        for indent, row in zip(indents, coloured.split("\n"), strict=False)
    )
    return (
        f'<div class="highlight" style="background:none;min-width:0;padding:2px 8px">{rows}</div>'
    )


def pairs(function: Function) -> list[tuple[list[str], list[str]]]:
    """The student's lines and the Triton for them, statement by statement."""
    node, latest, numbered = function.node, 0, []
    for origin, line in function.text():
        latest = max(latest, origin)  # an unrolled loop comes back to lines that it has passed
        numbered.append((latest, line))
    first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
    lines = textwrap.dedent("".join(function.source.lines[first - 1 : node.end_lineno])).split("\n")
    groups = [(at, [line for _, line in rows]) for at, rows in groupby(numbered, lambda x: x[0])]
    starts = [0]
    for origin, _ in groups[1:]:
        at = origin - first
        while at - 1 > starts[-1] and lines[at - 1].strip()[:1] in ("", "#"):
            at -= 1
        starts.append(at)
    ends = [*starts[1:], node.end_lineno - first + 1]
    return [(lines[a:b], rows) for a, b, (_, rows) in zip(starts, ends, groups, strict=True)]


class Export(str):
    """A module's source. It is a `str`, which a notebook shows beside the student's kernel."""

    _functions: list[Function]

    def __new__(cls, text: str, translation: Translation | None = None) -> Self:
        self = super().__new__(cls, text)
        self._functions = []
        if translation:
            self._functions = [translation.kernel, *translation.module.helpers.values()]
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        columns = "display:grid;grid-template-columns:minmax(0,2fr) minmax(0,3fr)"
        titles = "".join(f'<b style="padding:2px 8px">{x}</b>' for x in ("tilelab", "Triton"))
        tables = [
            "".join(
                f'<div style="{columns};{RULE}">{_code(ours)}{_code(theirs)}</div>'
                for ours, theirs in pairs(function)
            )
            for function in self._functions
        ]
        name = escape(self._functions[0].name)
        return (
            f'<div class="tex2jax_ignore mathjax_ignore" style="width:100%">'
            f'<div style="{columns}">{titles}</div>{"<br>".join(tables)}'
            f'<details style="{RULE};padding:4px 8px"><summary>The whole module, with '
            f"<code>launch</code> and the script. This value is its text: save it as "
            f"<code>{name}_triton.py</code></summary>{_code(self.splitlines())}</details></div>"
        )
