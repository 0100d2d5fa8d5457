"""The package, its licence and its citation say the same."""

import tomllib

import yaml
from support import ROOT


def test_the_citation_matches_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    for field in ("version", "license", "authors"):
        assert citation[field] == project[field]
    assert project["authors"][0]["name"] in (ROOT / "LICENSE").read_text("utf-8")
