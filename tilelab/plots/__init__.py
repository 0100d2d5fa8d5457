"""matplotlib figures of a trace, an estimate or a verdict. Each draws on `ax`, or a new figure.

Behind each function is a *panel*, which draws its fixed parts once and keeps its `moving`
artists, so that an explorer can update those alone.
"""

from tilelab.plots.addresses import address_map
from tilelab.plots.decomposition import tiles
from tilelab.plots.fractals import fractals
from tilelab.plots.heat import reads
from tilelab.plots.memory_levels import links, on_chip, traffic
from tilelab.plots.ordering import tile_order
from tilelab.plots.pipelines import timeline
from tilelab.plots.rankings import ranking
from tilelab.plots.roofs import roofline
from tilelab.plots.sequences import launches
from tilelab.plots.verdicts import wrong_tiles
from tilelab.plots.visits import visits
from tilelab.plots.workers import owners, schedule

__all__ = [
    "address_map",
    "fractals",
    "launches",
    "links",
    "on_chip",
    "owners",
    "ranking",
    "reads",
    "roofline",
    "schedule",
    "tile_order",
    "tiles",
    "timeline",
    "traffic",
    "visits",
    "wrong_tiles",
]
