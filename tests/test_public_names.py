"""Every public name has an example that pytest runs, and a lab or a page that needs it."""

import doctest
import functools
import importlib
import inspect
import re

import pytest
from support import ROOT

from tilelab.language.tile import Tile
from tilelab.loops import Nest

PACKAGES = ["", ".schedulers", ".loops", ".pypto", ".plots", ".explore", ".lab"]
EXPORTS = {
    f"tilelab{package}.{name}": getattr(module, name)
    for package in PACKAGES
    for module in [importlib.import_module(f"tilelab{package}")]
    for name in module.__all__
}
METHODS = {
    f"{kind.__name__}.{name}": method
    for kind in (*Tile.__mro__, Nest)
    for name, method in vars(kind).items()
    if inspect.isfunction(method) and "_" not in (name[0], method.__name__[0])
}
# A constant, such as a dtype's name, cannot have a docstring.
CALLABLES = {name: x for name, x in (EXPORTS | METHODS).items() if callable(x)}


@functools.cache
def docstrings_that_run(module):
    found = doctest.DocTestFinder().find(importlib.import_module(module))
    return {test.docstring for test in found if test.examples}


@pytest.mark.parametrize("name", CALLABLES)
def test_a_public_name_has_an_example(name):
    public = CALLABLES[name]
    assert public.__doc__ in docstrings_that_run(public.__module__)


def test_every_export_is_in_a_lab_or_a_page():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("labs/*.py")]
    words = set(re.findall(r"\w+", " ".join(file.read_text("utf-8") for file in files)))
    assert [name for name in EXPORTS if name.rsplit(".")[-1] not in words] == []
