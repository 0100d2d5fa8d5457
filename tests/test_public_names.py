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

PACKAGES = ["", ".schedulers", ".loops", ".pypto", ".llm", ".plots", ".explore", ".lab"]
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


def code_of(file):
    """A lab's code, and all that a lab or a page sets as code."""
    text = file.read_text("utf-8")
    if file.suffix == ".py":
        prose, code = re.findall(r"^#.*", text, re.M), [re.sub(r"(?m)^#.*", "", text)]
    else:
        prose, code = text.split("```")[::2], text.split("```")[1::2]
    return "\n".join(code), *re.findall(r"`([^`]+)`", "\n".join(prose))


@pytest.mark.parametrize("package", PACKAGES)
def test_every_export_is_in_a_lab_or_a_page(package):
    """As code, and in a file that names its package. The word alone will not do."""
    owner, shown = package[1:] or "tl", set()
    aliases = {"loops": "loops|T"}.get(owner, owner)
    for file in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("labs/*.py")]:
        code, *spans = code_of(file)
        everything = "\n".join([code, *spans])
        shown.update(re.findall(rf"\b(?:{aliases})\.(\w+)", everything))
        for names in re.findall(rf"^from tilelab{package} import (\([^)]*\)|.*)", code, re.M):
            shown.update(re.findall(r"\w+", names))
        if file.suffix == ".md" and re.search(rf"\b{owner}\b", everything):
            shown.update(re.match(r'"?(\w*)', span)[1] for span in spans)
    assert sorted(set(importlib.import_module(f"tilelab{package}").__all__) - shown) == []
