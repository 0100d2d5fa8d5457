"""Widgets around the plots. Each function returns one; leave it as a cell's last line to see it."""

from tilelab.explore.cube_sliders import buffers
from tilelab.explore.playback import player
from tilelab.explore.tile_sliders import elementwise, matmul

__all__ = ["buffers", "elementwise", "matmul", "player"]
