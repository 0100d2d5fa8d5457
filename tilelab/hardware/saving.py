"""Writing machine files, without losing anything that is in one already."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tomlkit

from tilelab.hardware.fits import OF_THE_CHIP, Evidence, Fit
from tilelab.hardware.parsing import FORMAT


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_rounded, value))
    return float(f"{value:.4g}") if isinstance(value, float) and not value.is_integer() else value


def as_text(values: dict[str, Any]) -> str:
    return tomlkit.dumps(_rounded(values))


def with_fits(source: Path, fits: Mapping[str, Fit], evidence: Sequence[Evidence] = ()) -> str:
    """A machine file's text, comments and all, with one fit of the whole chip in place of any."""
    file, first = tomlkit.parse(source.read_text("utf-8-sig")), next(iter(fits.values()))
    for key in ("fit", "fits", "evidence"):
        file.pop(key, None)
    file["format"] = FORMAT
    if not math.isclose(file.unwrap()["launch_us"], first.launch_us):
        file["launch_us"] = _rounded(first.launch_us)
        file.setdefault("sources", {})["launch_us"] = "fitted, with the constants in [fit]"
    elsewhere = (*OF_THE_CHIP, "launch_us", "whole_chip")
    tables = {
        "fit": {key: getattr(first, key) for key in OF_THE_CHIP},
        "fits": {
            dtype: {x: y for x, y in asdict(fit).items() if y and x not in elsewhere}
            for dtype, fit in fits.items()
        },
    }
    entries = [{x: y for x, y in asdict(one).items() if y or y == 0} for one in evidence]
    added = as_text(tables | ({"evidence": entries} if entries else {}))
    return f"{tomlkit.dumps(file).rstrip()}\n\n{added}"


def save(path: Path, text: str) -> Path | None:
    """Write a file. One that is there already gets a numbered name, which is returned."""
    kept = None
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file():
        names = (path.with_stem(f"{path.stem}.{number}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
    path.write_text(text, "utf-8", newline="\n")
    return kept
