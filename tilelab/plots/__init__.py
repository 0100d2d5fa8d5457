"""matplotlib figures of a trace, an estimate or a verdict. Each draws on `ax`, or a new figure.

Behind each function is a *panel*, which draws its fixed parts once and keeps its `moving`
artists, so that an explorer can update those alone.
"""

from tilelab.plots.decomposition import tiles
from tilelab.plots.heat import reads
from tilelab.plots.marking import wrong_tiles
from tilelab.plots.memory_levels import on_chip, traffic
from tilelab.plots.roofs import roofline

__all__ = ["on_chip", "reads", "roofline", "tiles", "traffic", "wrong_tiles"]
