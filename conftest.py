"""What the tests and the examples in docstrings share. Some examples need the `triton` extra."""

import pytest
from support import optional

collect_ignore = ["tilelab/export/child.py"]  # a script, which cannot be imported without Triton


@pytest.fixture(autouse=True)
def triton_for_doctests(request):
    if request.node.name.endswith((".verify_triton", ".compile_report")):
        optional("triton")


@pytest.fixture(autouse=True, scope="session")
def no_windows():
    """Where there is a screen, pyplot would make a window for each figure."""
    import matplotlib

    matplotlib.use("agg")
