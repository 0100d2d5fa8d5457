"""Reading measured matmul times from a CSV file, as a spreadsheet saves it."""

import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path

from tilelab import dtypes
from tilelab.errors import TileError, describe
from tilelab.schedulers.problem import Gemm

REQUIRED = ("m", "n", "k", "time_us")
NUMBERS = (*REQUIRED, "batch", "tile_m", "tile_n", "tile_k", "split_k")
DTYPES = {"fp16": "float16", "half": "float16", "bf16": "bfloat16", "fp32": "float32"}
DTYPES |= {"fp64": "float64", "f16": "float16", "f32": "float32", "f64": "float64"}
MOST_BYTES, MOST_ROWS, LARGEST = 2**23, 20_000, 10**12

Cells = dict[str, str]


@dataclass(frozen=True)
class Measured:
    row: int  # as a spreadsheet numbers it
    gemm: Gemm
    seconds: float
    tile: tuple[int, ...] = ()  # (), (m, n) or (m, n, k)
    splits: int | None = None
    device: str = ""
    source: str = ""


def read_timings(path: Path, dtype: str = "float16") -> list[Measured]:
    """`dtype` is for rows that name none. docs/accuracy.md describes the columns."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise TileError(f"it is larger than {MOST_BYTES // 2**20} MiB")
        delimiter, rows = _table(path.read_text("utf-8-sig"))
        mark = _decimal_mark(rows, delimiter)
        return [_measured(row, cells, mark, dtype) for row, cells in rows.items()]
    except UnicodeError:
        raise TileError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except (TileError, csv.Error) as error:
        raise TileError(f"cannot use {path}: {error}") from None


def _heading(cell: str) -> str:
    words = re.findall(r"[a-z0-9]+", re.sub("[µμ]", "u", cell.lower()))
    return "_".join(words)


def _table(text: str) -> tuple[str, dict[int, Cells]]:
    """The delimiter, and the rows under the header. Titles above it and empty rows are skipped."""
    nearest: set[str] = set()
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = enumerate(reader, 1)
        for number, cells in rows:
            header = list(map(_heading, cells))
            nearest = max(nearest, set(header) & set(REQUIRED), key=len)
            if len(nearest) == len(REQUIRED):
                if twice := [x for x in (*NUMBERS, "dtype", "device") if header.count(x) > 1]:
                    raise TileError(f"row {number} has two columns called {twice[0]}")
                return delimiter, _body(header, list(rows))
    missing = ", ".join(name for name in REQUIRED if name not in nearest)
    raise TileError(f"it needs a header row with {', '.join(REQUIRED)}, and no row has {missing}")


def _body(header: list[str], rows: list[tuple[int, list[str]]]) -> dict[int, Cells]:
    body = {}
    for number, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise TileError(f"row {number} has more cells than the header; is a comma unquoted?")
        if any(map(str.strip, cells)) and list(map(_heading, cells)) != header:
            body[number] = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
    if not 0 < len(body) <= MOST_ROWS:
        raise TileError(f"it has {len(body):,} rows of timings, and may have 1 to {MOST_ROWS:,}")
    return body


def _number(text: str, column: str, mark: str) -> float | None:
    """A cell's value if `mark` is the decimal mark, or None if that makes no sense of it."""
    group = r"[\s'\u2019" + ("," if mark == "." else ".") + "]"
    digits = rf"([1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d*)"
    found = re.fullmatch(rf"'?\+?{digits}(?:[{mark}](\d*))?([eE][-+]?\d+)?", text)
    if not found or not (found[1] or found[2]):
        return None
    value = float(f"{re.sub(group, '', found[1])}.{found[2] or ''}{found[3] or ''}")
    return value if math.isfinite(value) and (column == "time_us" or value.is_integer()) else None


def _decimal_mark(rows: dict[int, Cells], delimiter: str) -> str:
    """The first cell that can be read in only one way decides for the whole file."""
    doubtful = []
    for row, cells in rows.items():
        for column in NUMBERS:
            text = cells.get(column, "")
            point, comma = (_number(text, column, mark) for mark in ".,")
            if (point is None) != (comma is None):
                return "," if point is None else "."
            if point != comma and (delimiter != "," or "," in text):
                doubtful.append(
                    f"row {row}: {column} is {text}, which could be {point:g} or {comma:g}"
                )
    if doubtful:
        raise TileError(f"{doubtful[0]}. Save the times with two or four decimals")
    return "."


def _measured(row: int, cells: Cells, mark: str, dtype: str) -> Measured:
    def value(column: str) -> float | None:
        text = cells.get(column, "")
        if column not in REQUIRED and text.lower() in ("", "-", "na", "n/a", "nan", "null", "none"):
            return None
        if not 0 < (number := _number(text, column, mark) or 0) <= LARGEST:
            kind = "number" if column == "time_us" else "whole number"
            got = describe(text) if text else "an empty cell"
            raise TileError(
                f"row {row}: {column} should be a {kind} above 0 and up to 10^12, got {got}"
            )
        return number

    numbers = {column: value(column) for column in NUMBERS}
    m, n, k, batch, splits, *tile = (
        int(numbers[x] or 0)
        for x in ("m", "n", "k", "batch", "split_k", "tile_m", "tile_n", "tile_k")
    )
    if any(tile) and not all(tile[:2]):
        raise TileError(f"row {row}: a tile needs both tile_m and tile_n")
    name = cells.get("dtype", "").lower().removeprefix("torch.") or dtype
    if (name := DTYPES.get(name, name)) not in (*dtypes.FLOATS, *dtypes.FLOAT8S, *dtypes.INTEGERS):
        raise TileError(
            f"row {row}: the dtype {name!r} is not one such as fp16, bf16, fp32 or int8"
        )
    labels = (" ".join(cells.get(column, "").split()) for column in ("device", "source"))
    seconds = 1e-6 * (numbers["time_us"] or 0)
    return Measured(
        row,
        Gemm(m, n, k, name, batch or 1),
        seconds,
        tuple(filter(None, tile)),
        splits or None,
        *labels,
    )
