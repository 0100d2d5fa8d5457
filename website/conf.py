"""Sphinx's settings. The site loads nothing from the network, so formulas become MathML."""

from importlib.metadata import version as installed

from docutils import nodes
from latex2mathml.converter import convert

project, release, copyright = "tilelab", installed("tilelab"), "the tilelab contributors"
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
myst_update_mathjax = False
default_role = "code"  # what `this` means in a docstring
autodoc_typehints = "none"
autodoc_member_order = "bysource"
toc_object_entries_show_parents = "hide"

html_theme, html_title = "furo", "tilelab"
html_static_path, html_css_files = ["static"], ["site.css"]
html_copy_source = False
html_math_renderer = "mathml"


def visit_math(translator, node):
    is_block = isinstance(node, nodes.math_block)
    translator.body.append(convert(node.astext(), display="block" if is_block else "inline"))
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (visit_math, None), (visit_math, None))
