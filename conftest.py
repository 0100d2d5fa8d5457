"""The examples in some docstrings need the `triton` extra."""

import pytest
from support import optional

collect_ignore = ["tilelab/export/child.py"]  # a script, which cannot be imported without Triton


@pytest.fixture(autouse=True)
def triton_for_doctests(request):
    if request.node.name.endswith((".verify_triton", ".compile_report")):
        optional("triton")
