import pytest

from tilelab import pypto


@pytest.fixture(autouse=True)
def unset_tiles():
    pypto.set_cube_tile_shapes([0, 0], [0, 0], [0, 0])
    pypto.set_vec_tile_shapes()
