"""A small table that reads the same in a terminal and in a notebook."""

from dataclasses import dataclass
from html import escape

UNBROKEN = 32  # characters; a longer cell may wrap


@dataclass(frozen=True, repr=False)
class Table:
    """A title, rows of text, and notes to go under them."""

    title: str
    rows: list[tuple[str, ...]]
    notes: list[str]

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        lines = [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in self.rows]
        return "\n".join([self.title, *lines, *self.notes])

    def _repr_html_(self) -> str:
        def cell(text: str) -> str:
            wrapping = "nowrap" if len(text) <= UNBROKEN else "normal"
            return f'<td style="text-align:left;white-space:{wrapping}">{escape(text)}</td>'

        body = "".join(f"<tr>{''.join(map(cell, cells))}</tr>" for cells in self.rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        table = f'<table style="margin-left:0;table-layout:auto">{body}</table>'
        return f"<p><b>{escape(self.title)}</b></p>{table}{notes}"


class ShownAsTable:
    """Prints, and appears in a notebook, as whatever its `table` method returns."""

    def table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()
