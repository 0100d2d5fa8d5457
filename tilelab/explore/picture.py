"""A widget that is some controls, one picture that follows them, and a sentence about it."""

import textwrap
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import ipywidgets as widgets
import numpy as np

from tilelab.checks.verdict import crashed
from tilelab.explore.canvas import Canvas, png
from tilelab.model.figures import Estimate
from tilelab.plots import style

# Each value stands by its own control, and a menu's arrow takes the theme's colour.
STYLE = """<style>
.tilelab .widget-hbox { column-gap: 10px; }
.tilelab .widget-inline-hbox .widget-readout { min-width: 3em; text-align: left; }
.tilelab .widget-dropdown > select { appearance: auto; background-image: none; padding-right: 0; }
</style>"""


def warning(estimate: Estimate) -> str:
    """The opening of a sentence about a tile that does not fit, and otherwise nothing."""
    misfit = f"This tile does not fit {estimate.machine.name}: {estimate.misfit()}. "
    return "" if estimate.fits else misfit


class LivePicture(widgets.VBox):  # type: ignore[misc]
    """Subclasses say in `redraw` what the controls' values look like.

    A frame is drawn inside the control's own callback, on purpose. The browser sends a control's
    next value only once the kernel has finished with the last, and meanwhile keeps just the
    newest. So stale values are dropped, and a drag cannot queue up.
    """

    def __init__(
        self, controls: Mapping[str, Any], rows: Sequence[Sequence[Any]], beside: Any = None
    ) -> None:
        self.controls = dict(controls)
        self.image = widgets.Image(
            format="png", layout={"max_width": "100%", "align_self": "flex-start"}
        )
        self.caption = widgets.HTML(layout={"min_height": "3em", "max_width": "1000px"})
        self.sentence = ""
        self.canvas: Canvas | None = None
        first = [*rows[0], widgets.HTML(STYLE, layout={"display": "none"})]
        rows = [first, *rows[1:], [self.image] if beside is None else [self.image, beside]]
        boxes = [widgets.HBox(list(row), layout={"flex_flow": "row wrap"}) for row in rows]
        super().__init__([*boxes, self.caption])
        self.add_class("tilelab")
        for control in self.controls.values():
            control.observe(lambda _: self.redraw(), "value")

    @property
    def values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def redraw(self) -> None:
        raise NotImplementedError

    @contextmanager
    def reporting(self, what: str, opening: str) -> Iterator[None]:
        """Show an error, most likely the student's, in place of the picture.

        One that is raised in a control's callback would be lost.
        """
        try:
            yield
        except NotImplementedError:
            self.show(f"Not attempted: write {what}, and run this cell again.", picture=False)
        except Exception as error:
            self.show(f"{opening}: {crashed(error).message}", picture=False)

    def show(self, sentence: str, *, picture: bool = True) -> None:
        """Send the canvas as it now stands, or with `picture=False` only the sentence."""
        self.sentence = sentence
        self.image.layout.display = None if picture else "none"
        if picture and self.canvas:
            self.image.value = self.canvas.frame()
        self.caption.value = (
            f'<div style="line-height:1.4;white-space:pre-wrap">{escape(sentence)}</div>'
        )

    def __repr__(self) -> str:
        return self.sentence

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Beside the live widget, a still picture for viewers with no kernel, such as GitHub."""
        bundle = {**super()._repr_mimebundle_(**options), "text/plain": self.sentence}
        if self.canvas and self.image.layout.display != "none":
            bundle["image/png"] = b64encode(self._still(self.canvas)).decode()
        return bundle

    def _still(self, canvas: Canvas) -> bytes:
        width = canvas.figure.get_figwidth()
        lines = textwrap.wrap(self.sentence, int(13.5 * width))
        figure, agg = style.offscreen((width, 0.1 + 0.2 * len(lines)))
        text = "\n".join(lines)
        figure.text(0.01, 0.5, text, va="center", size=style.FONT, c=style.INK, parse_math=False)
        agg.draw()
        return png(np.vstack([canvas.agg.buffer_rgba(), agg.buffer_rgba()]))
