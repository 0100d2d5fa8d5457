"""A GPT-2 model as plain arrays: a tiny one, an outline of a real one, and their int8 forms."""

import string
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tilelab import units
from tilelab.errors import TileError, describe
from tilelab.language.arrays import Placeholder, placeholder
from tilelab.trace.ops import Shape

EPSILON = 1e-5  # what a layer norm adds to the variance
ALPHABET = string.ascii_letters + string.digits + string.punctuation + " "


class Sizes(NamedTuple):
    layers: int
    heads: int
    width: int
    vocabulary: int
    positions: int


class Norm(NamedTuple):
    gain: Any
    shift: Any


class Linear(NamedTuple):
    """`x @ w + bias`. If `w` is int8, its column j stands for `scales[j]` times as much."""

    w: Any
    bias: Any
    scales: Any = None


class Layer(NamedTuple):
    first_norm: Norm
    qkv: Linear
    out: Linear
    second_norm: Norm
    up: Linear
    down: Linear


@dataclass(frozen=True, repr=False)
class Model:
    name: str
    sizes: Sizes
    table: Any  # a row for each token of the vocabulary
    positions: Any  # and one for each position in the text
    layers: list[Layer]
    last_norm: Norm
    logits: Linear
    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]

    @property
    def linears(self) -> list[Linear]:
        return [*(x for one in self.layers for x in one if isinstance(x, Linear)), self.logits]

    @property
    def matrix_bytes(self) -> int:
        """The bytes of all the linear layers' matrices."""
        return sum(one.w.nbytes for one in self.linears)

    @property
    def is_quantised(self) -> bool:
        return self.logits.scales is not None

    def __repr__(self) -> str:
        layers, heads, width, vocabulary, _ = self.sizes
        return (
            f"{self.name}: {layers} layers, {heads} heads, a width of {width}, {vocabulary:,} "
            f"tokens, and {units.decimal(self.matrix_bytes, 'B')} of {self.logits.w.dtype} matrices"
        )

    def quantised(self, bits: int = 8, per_column: bool = True) -> "Model":
        """A copy whose matrices are rounded to whole numbers of `bits` bits, and held as int8.

        >>> tiny().matrix_bytes // tiny().quantised().matrix_bytes
        4
        """
        if bits not in range(2, 9):
            raise TileError(f"int8 holds weights of 2 to 8 bits, got {describe(bits)}")
        if self.is_quantised:
            raise TileError(f"{self.name} is quantised already; start from its float32 weights")

        def rounded(part: Any) -> Any:
            return _rounded(part, 2 ** (bits - 1) - 1, per_column) if type(part) is Linear else part

        layers = [Layer(*map(rounded, layer)) for layer in self.layers]
        return replace(self, layers=layers, logits=rounded(self.logits))


def _rounded(linear: Linear, largest: int, per_column: bool) -> Linear:
    w, bias, _ = linear
    if isinstance(w, Placeholder):
        by_columns = w.strides[0] < w.strides[1]
        whole = placeholder(w.T.shape, "int8").T if by_columns else placeholder(w.shape, "int8")
        return Linear(whole, bias, placeholder(bias.shape, "float32"))
    tops = np.maximum(w.max(axis=0), -w.min(axis=0))
    tops = tops if per_column else np.full_like(tops, tops.max())
    scales = np.where(tops > 0, tops / largest, 1)
    return Linear(np.rint(w / scales).astype("int8"), bias, scales)


def assembled(
    name: str,
    sizes: Sizes,
    array: Callable[[str, Shape], Any],
    encode: Callable[[str], list[int]],
    decode: Callable[[list[int]], str],
) -> Model:
    """`array(name, shape)` gives each array, by the name that it has in GPT-2's files."""
    width = sizes.width

    def norm(at: str) -> Norm:
        return Norm(array(f"{at}.weight", (width,)), array(f"{at}.bias", (width,)))

    def linear(at: str, k: int, n: int) -> Linear:
        return Linear(array(f"{at}.weight", (k, n)), array(f"{at}.bias", (n,)))

    layers = [
        Layer(
            norm(f"h.{number}.ln_1"),
            linear(f"h.{number}.attn.c_attn", width, 3 * width),
            linear(f"h.{number}.attn.c_proj", width, width),
            norm(f"h.{number}.ln_2"),
            linear(f"h.{number}.mlp.c_fc", width, 4 * width),
            linear(f"h.{number}.mlp.c_proj", 4 * width, width),
        )
        for number in range(sizes.layers)
    ]
    table = array("wte.weight", (sizes.vocabulary, width))
    positions = array("wpe.weight", (sizes.positions, width))
    logits = Linear(table.T, np.zeros(sizes.vocabulary, "float32"))  # GPT-2 uses its table twice
    return Model(name, sizes, table, positions, layers, norm("ln_f"), logits, encode, decode)


def tiny(seed: int = 0) -> Model:
    """A model with random weights, whose tokens are characters. It writes nonsense.

    >>> tiny()
    tiny: 2 layers, 3 heads, a width of 48, 95 tokens, and 239 kB of float32 matrices
    """
    rng = np.random.default_rng(seed)

    def array(name: str, shape: Shape) -> Any:
        is_gain = len(shape) == 1 and name.endswith("weight")
        return is_gain + 0.3 * rng.standard_normal(shape, "float32")

    def encode(text: str) -> list[int]:
        if strange := [x for x in text if x not in ALPHABET]:
            raise TileError(
                f"the tiny model has no token for {strange[0]!r}. It knows English letters, "
                "digits, punctuation and the space"
            )
        return list(map(ALPHABET.index, text))

    sizes = Sizes(layers=2, heads=3, width=48, vocabulary=len(ALPHABET), positions=128)
    return assembled("tiny", sizes, array, encode, lambda ids: "".join(ALPHABET[x] for x in ids))


def outline() -> Model:
    """The shapes of distilgpt2, as placeholders. It can be profiled, and needs no download.

    >>> outline()
    distilgpt2: 6 layers, 12 heads, a width of 768, 50,257 tokens, and 324 MB of float32 matrices
    """

    def refuse(_: object) -> Any:
        raise TileError("an outline has no weights, so it cannot write. Use llm.tiny or llm.load")

    sizes = Sizes(layers=6, heads=12, width=768, vocabulary=50257, positions=1024)
    return assembled("distilgpt2", sizes, lambda _, x: placeholder(x, "float32"), refuse, refuse)
