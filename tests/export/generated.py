"""Random kernels, as source text, from a seed.

The data are small whole numbers and halves, so that comparisons and roundings cannot go different
ways for a last bit. Only the stored value may pass through a function such as `exp`.
"""

import random
import re

import numpy as np
from export.launches import Launch, defined

import tilelab as tl

DTYPES = ["float32", "float32", "float16", "bfloat16", "float64", "int32", "int32", "int8", "uint8"]
DTYPES += ["int64", "bool"]
TILES = [
    *(f"({{t}} {x} {{t}})" for x in ("+", "-", "*", "//", "%", "<", "==", "&", "^", ">>")),
    *(f"({{t}} {x} {{n}})" for x in ("+", "*", "//", "%", ">=", "<<", "!=")),
    *("({n} - {t})", "({t} / 4)", "({t} * 0.5)", "(-{t})", "(~{t})", "abs({t})", "({t} ** 2)"),
    *("tl.maximum({t}, {t})", "tl.minimum({t}, {n})", "tl.floor({t})", "{t}.astype({d})"),
    *("tl.where({t} > {n}, {t}, {t})", "tl.where({t}, {n}, {t})", "tl.where({c}, {t}, {t})"),
    *("({t} + {t}.sum(axis=0))", "({t} - {t}.max(axis=1, keepdims=True))", "({t} * {t}.min())"),
    *("({t} + tl.arange(tn))", "({t} * tl.arange(tm)[:, None])", "{t}.T.reshape(tm, -1)"),
    *("mix({t}, {n})", "({t} @ tl.full((tn, tn), 1, {d}))", "tl.full((tm, tn), {n}, {d})"),
]
LOADS = [
    "tl.load({x}, (i, j), (tm, tn), fill={f})",
    "tl.load({x}, ({n} % 2, j), (tm, tn))",
    "tl.view({x}, (tm, tn), (i, {n} % 5), {f})",
]
NUMBERS = [
    *(f"({{n}} {x} {{n}})" for x in "+-*"),
    *("({n} // 3)", "({n} % -4)", "({n} // (p * p + 1))", "min({n}, {n})", "abs({n})"),
    *("tl.cdiv({n}, 2)", "({n} if {c} else {n})", "({n} >> 1)", "int({n} * 0.5)", "({c} + 1)"),
]
TESTS = ["({n} < {n})", "({n} % 2 == 0)", "({c} and {c})", "({c} or {c})", "(not {n})", "flag"]
LAST = ["{}", "{}", "tl.exp({} / 64)", "tl.tanh({})", "tl.sqrt(abs({}))", "tl.sigmoid({})"]
# The first two are tilelab's own errors, from a branch that the launch did not take.
NOT_FOR_THESE_DTYPES = "is not defined for|dot needs two tiles of one|dot takes floats or int8"
HEAD = """
def mix(tile, n):
    if n > 1:
        tile = tl.maximum(tile, tile.min(axis=0))
    return tile

@tl.kernel
def generated(x, w, y, p, flag, tm, tn):
    i, j = tl.program_id(0), tl.program_id(1)
    a, b, u, v = tl.load(x, (i, j), (tm, tn)), tl.load(w, (i, j), (tm, tn)), p, 2
"""


class Writer:
    def __init__(self, seed):
        self.random, self.counters = random.Random(seed), []

    def pick(self, kind, depth):
        choice = self.random.choice
        leaves = {
            "t": ["a", "b", "a", "b", choice(LOADS)],
            "n": ["i", "j", "u", "v", "p", "tm", "x.shape[0]", "1", "3", "-2", *self.counters],
            "c": ["(i < j)", "flag", "(u > v)", "(p > 0)"],
            "d": list(map(repr, DTYPES)) + ["a.dtype"] * 5,
            "x": ["x", "w"],
            "f": ["0", "1"],
        }
        branches = {"t": TILES, "n": NUMBERS, "c": TESTS}.get(kind)
        text = choice(branches if branches and depth > self.random.random() else leaves[kind])
        while "{" in text:
            at = text.index("{")
            text = text[:at] + self.pick(text[at + 1], depth - 1) + text[at + 3 :]
        return text

    def statement(self, depth):
        """At the top a variable may change its dtype. Further in, Triton needs it kept."""
        choice, indent = self.random.choice, "    " * depth
        kind = choice(["tile"] * 3 + ["number", "swap"] + ["for", "if", "while"] * (depth < 3))
        if kind == "tile":
            name, value = choice("ab"), self.pick("t", 1.8)
            if self.counters:  # Triton 3.9 never ends if a loop turns and reshapes what it carries
                value = value.replace(".T.reshape", ".reshape")
            return f"{indent}{name} = {value}{f'.astype({name}.dtype)' * (depth > 1)}\n"
        if kind == "number":
            return f"{indent}{choice('uv')} = {self.pick('n', 1.8)} % 23 - 9\n"
        if kind == "swap":
            return f"{indent}u, v = v, u + 1\n"
        if kind == "if":
            paths = self.block(depth + 1), choice(["", f"{indent}else:\n{self.block(depth + 1)}"])
            return f"{indent}if {self.pick('c', 1.5)}:\n{''.join(paths)}"
        name = f"k{depth}"
        bounds = choice(["2", "i, 3", "j + 1, -1, -2", f"{self.pick('n', 1)} % 3"])
        self.counters.append(name)
        body = self.block(depth + 1)
        self.counters.pop()
        if kind == "for":
            return f"{indent}for {name} in range({bounds}):\n{body}"
        return f"{indent}{name} = i\n{indent}while {name} < 2:\n{body}{indent}    {name} += 1\n"

    def block(self, depth):
        return "".join(self.statement(depth) for _ in range(self.random.randint(1, 2)))


def generated(seed):
    """A launch and its source. A line that tilelab rejects, such as `~` of floats, is redrawn."""
    writer, rng = Writer(seed), np.random.default_rng(seed)
    choice, shape = writer.random.choice, (int(rng.integers(3, 5)), int(rng.integers(33, 64)))
    x, w = (
        (rng.integers(-6, 7, shape) / 2 if "float" in dtype else rng.integers(-6, 7, shape)).astype(
            dtype
        )
        for dtype in (choice(DTYPES), choice(DTYPES))
    )
    args = (
        x,
        np.asfortranarray(w),
        np.zeros(shape),
        choice([-3, 0, 2]),
        choice([True, False]),
        2,
        32,
    )

    def tried(body, last="{}"):
        source = f"{HEAD}{body}    tl.store(y, (i, j), {last.format('(a + b.astype(a.dtype))')})\n"
        launch = Launch(defined(source)["generated"], (2, 2), args)
        try:
            launch.kernel[launch.grid](*args)
        except (tl.TileError, ValueError):
            return None
        try:
            launch.translated()
        except tl.TileError as error:
            if re.search(NOT_FOR_THESE_DTYPES, str(error)):
                return None
            raise
        exact = np.abs(args[2]).max() < 2**11 or last != "{}"
        args[2][...] = 0
        return (launch, source) if exact else None

    body = ""
    for _ in range(5):
        while not tried(body + (statement := writer.statement(1))):
            pass
        body += statement
    return tried(body, choice(LAST)) or tried(body)
