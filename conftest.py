"""The examples in some docstrings need the `triton` extra."""

import pytest
from support import optional


@pytest.fixture(autouse=True)
def triton_for_doctests(request):
    if request.node.name.endswith((".verify_triton", ".compile_report")):
        optional("triton")
