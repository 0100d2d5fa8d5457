"""One moment of a launch: the tile that is moving, and what has been read and written so far."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from tilelab.plots import style
from tilelab.plots.heat import ArraysPanel, Coverage
from tilelab.plots.style import key
from tilelab.plots.tilings import face_boxes
from tilelab.trace.events import Events
from tilelab.trace.launch import Launch
from tilelab.trace.ops import READS, WRITES

MOST_EARLIER = 256  # of a program's earlier reads, the latest this many are outlined
SHADES = (255 * to_rgba_array([style.TILE, style.WRITTEN_LIGHT])).astype(np.uint8)


class Cursor:
    """The box around the tile that one event moves, or around each of its pieces."""

    def __init__(self, panel: ArraysPanel, launch: Launch, events: Events, *, fill: bool) -> None:
        self.panel, self.launch, self.events, self.fill = panel, launch, events, fill
        self.box = panel.boxes(lw=2, facecolors="none", edgecolors=style.WRONG, zorder=4)

    def update(self, event: int) -> None:
        events, op = self.events, self.events.ops[self.events.op[event]]
        self.box.set_visible(op.array >= 0)
        if op.array >= 0:
            mine = slice(*np.searchsorted(events.moves.event, [event, event + 1]))
            rank = len(self.launch.arrays[op.array].shape)
            where = face_boxes(events.moves.start[mine], events.moves.stop[mine], rank)
            self.box.set_verts(list(self.panel.areas[op.array].boxes(*where.T)))
            if self.fill:
                self.box.set_color(style.WRITTEN if op.family in WRITES else style.READ)


class MomentPanel(ArraysPanel):
    def __init__(self, ax: Axes, launch: Launch, events: Events) -> None:
        super().__init__(ax, launch)
        self.title("Tiles on the move (counted)")
        self.events = events
        arrays = range(len(self.areas))
        self.reads = [Coverage(launch, events, at, READS) for at in arrays]
        self.written = []
        for at in arrays:
            stores = Coverage(launch, events, at, WRITES)
            image = self.paint(at, SHADES[np.zeros(stores.size, int)])
            if len(stores.events):
                self.written.append((stores, image))
                self.moving.append(image)
        self.earlier = self.boxes(facecolors=style.READ_LIGHT, edgecolors=style.READ, lw=0.5)
        outlines = self.boxes(facecolors="none", edgecolors=style.INK, lw=0.8)
        outlines.set_verts([area.outline[0] for area in self.areas])
        self.legend_below(
            [
                key(style.READ, "being read"),
                key(style.READ_LIGHT, "read by this program"),
                key(style.WRITTEN, "being written"),
                key(style.WRITTEN_LIGHT, "written by any program"),
            ],
            columns=2,
        )

    def update(self, event: int) -> None:
        for stores, image in self.written:
            image.set_data(SHADES[(stores.image(before=event) > 0).astype(int)])
        first = np.searchsorted(self.events.program, self.events.program[event])
        boxes = []
        for area, reads in zip(self.areas, self.reads, strict=True):
            low, high = np.searchsorted(reads.events, [first, event])
            boxes += list(area.boxes(*reads.boxes[max(low, high - MOST_EARLIER) : high].T))
        self.earlier.set_verts(boxes)
