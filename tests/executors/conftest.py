import pytest

from tilelab.executors import atomics, block, chains, fast


@pytest.fixture(scope="module")
def block_size(request):
    """Makes `fast` take, on small arrays, the ways that it takes on large ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fast, "kept", {})  # those were planned for other sizes
        if "joined" in request.param:
            patch.setattr(block, "JOIN_FLOPS", 0)
        if request.param == "joined, in parts":
            patch.setattr(chains, "COPY_BYTES", 2000)
            patch.setattr(chains, "ALONE_BYTES", 0)
        if request.param in ("many blocks", "joined, in parts"):
            patch.setattr(block, "BLOCK_BYTES", 400)
            patch.setattr(block, "DOT_BLOCK_BYTES", 1500)
            patch.setattr(block, "COPY_FOR_AN_OP", 0)
            patch.setattr(atomics, "LARGE_TILE", 2)
        yield
