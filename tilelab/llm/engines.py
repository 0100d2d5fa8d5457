"""Two ways to run a model: in plain numpy, and as launches of the user's own kernels."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tilelab.dtypes import Array
from tilelab.errors import TileError, describe
from tilelab.executors.kernel import Kernel
from tilelab.executors.recording import record
from tilelab.hardware import MachineLike
from tilelab.kernels import elementwise
from tilelab.kernels.launching import fast_by_default
from tilelab.language.arguments import sizes
from tilelab.language.grid import cdiv
from tilelab.llm.profiles import Profile
from tilelab.llm.weights import EPSILON, Linear, Model, Norm
from tilelab.model.estimate import estimate
from tilelab.trace.ops import Shape

NORM_ROWS, QUERIES, KEYS, LOGITS = 4, 32, 64, 8192  # the tiles of the kernels that are not tuned


class Step(NamedTuple):
    token: int
    logits: Array  # one for each token of the vocabulary


class Engine:
    """Greedy decoding with a KV cache. A subclass says how one pass through the model is made."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def forward(self, tokens: Array, caches: Array, start: int, stop: int) -> Array:
        """Read `tokens[start:stop]`, choose `tokens[stop]`, and give the logits.

        A layer's cache has a row for each token: its query, its key and its value, side by side.
        """
        raise NotImplementedError

    def steps(self, prompt: str, count: int) -> Iterator[Step]:
        """`count` new tokens. The first comes from prefill, and the rest from decode."""
        if not isinstance(prompt, str) or not prompt:
            raise TileError(f"a prompt is text of at least one token, got {describe(prompt)}")
        given = self.model.encode(prompt)
        tokens, caches = self._room(len(given) + sizes(count, "the count of tokens", least=0)[0])
        tokens[: len(given)], start = given, 0
        for stop in range(len(given), len(tokens)):
            logits = self.forward(tokens, caches, start, stop)
            yield Step(int(tokens[stop]), logits)
            start = stop

    def write(self, prompt: str, count: int = 20) -> str:
        """The prompt, followed by `count` more tokens."""
        new = [step.token for step in self.steps(prompt, count)]
        return prompt + self.model.decode(new)

    def _room(self, length: int) -> tuple[Array, Array]:
        layers, _, width, _, positions = self.model.sizes
        if length - 1 > positions:  # the last token is chosen, and never read
            raise TileError(
                f"{self.model.name} can read {positions:,} tokens, and this needs {length - 1:,}"
            )
        return np.zeros(length, "int32"), np.zeros((layers, length, 3 * width), "float32")


class InNumpy(Engine):
    """The model in plain numpy, to hold kernels against.

    >>> from tilelab import llm
    >>> len(llm.InNumpy(llm.tiny()).write("Tiles", count=3))
    8
    """

    def forward(self, tokens: Array, caches: Array, start: int, stop: int) -> Array:
        model = self.model
        x = model.table[tokens[start:stop]] + model.positions[start:stop]
        for layer, cache in zip(model.layers, caches, strict=True):
            cache[start:stop] = _linear(_normed(x, layer.first_norm), layer.qkv)
            x = x + _linear(_attended(cache[:stop], start, model.sizes.heads), layer.out)
            x = x + _linear(_gelu(_linear(_normed(x, layer.second_norm), layer.up)), layer.down)
        logits: Array = _linear(_normed(x[-1:], model.last_norm), model.logits)[0]
        tokens[stop] = logits.argmax()
        return logits


def _normed(x: Array, norm: Norm) -> Any:
    centred = x - x.mean(axis=1, keepdims=True)
    spread = np.sqrt((centred * centred).mean(axis=1, keepdims=True) + EPSILON)
    return centred / spread * norm.gain + norm.shift


def _linear(x: Array, linear: Linear) -> Any:
    w, bias, scales = linear
    return (x @ w if scales is None else x @ w.astype("float32") * scales) + bias


def _gelu(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def _attended(cache: Array, start: int, heads: int) -> Any:
    n = len(cache)
    q, k, v = cache.reshape(n, 3, heads, -1).transpose(1, 2, 0, 3)
    scores = q[:, start:] @ k.mT / math.sqrt(q.shape[-1])
    scores = np.where(np.tri(n - start, n, start, bool), scores, -np.inf)
    terms = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return (terms @ v / terms.sum(axis=-1, keepdims=True)).swapaxes(0, 1).reshape(n - start, -1)


class OnKernels(Engine):
    """The model as launches of `kernels`, with no arithmetic between them.

    `kernels` maps the names of lab 16's exercises to their answers. The tiles are those of the
    linear layers. With `fuse`, `lean_linear` adds its result to the tokens' rows itself.

    >>> from tilelab import llm
    >>> try:
    ...     llm.OnKernels(llm.tiny(), {})
    ... except TileError as error:
    ...     print(error)
    tiny needs these kernels too: embed, layer_norm, linear, cached_attention, next_token
    """

    def __init__(
        self,
        model: Model,
        kernels: Mapping[str, Any],
        *,
        prefill_tile: Shape = (64, 64, 64),
        decode_tile: Shape = (1, 32, 256),
        fuse: bool = False,
    ) -> None:
        super().__init__(model)
        linear = "lean_linear" if model.is_quantised else "linear"
        needed = ["embed", "layer_norm", linear, "cached_attention", "next_token"]
        if missing := [name for name in needed if name not in kernels]:
            raise TileError(f"{model.name} needs these kernels too: {', '.join(missing)}")
        if fuse and not model.is_quantised:
            raise TileError("only lean_linear can fuse, and it needs model.quantised()")
        self.kernels, self.fuse = dict(kernels), fuse
        self.prefill_tile, self.decode_tile = _tile(prefill_tile), _tile(decode_tile)
        self._launched: Callable[[str], object] = lambda step: None

    def forward(self, tokens: Array, caches: Array, start: int, stop: int) -> Array:
        model, x = self.model, _rows(stop - start, self.model.sizes.width)
        with fast_by_default():
            arrays = tokens[start:stop], model.table, model.positions, x
            self._launch("embed", "embed", len(x), *arrays, start, _cover(x.shape[1]))
            for layer, cache in zip(model.layers, caches, strict=True):
                self._linear("qkv", self._norm(x, layer.first_norm), layer.qkv, cache[start:stop])
                x = self._added("out", self._attention(cache[:stop], start), layer.out, x)
                inner = self._linear("up", self._norm(x, layer.second_norm), layer.up, gelu=True)
                x = self._added("down", inner, layer.down, x)
            last = x[-1:] if isinstance(x, np.ndarray) else _rows(1, x.shape[1])  # if it is counted
            logits = self._linear("logits", self._norm(last, model.last_norm), model.logits)
            tn = min(LOGITS, _cover(logits.shape[1]))
            self._launch("next token", "next_token", 1, logits, tokens[stop : stop + 1], tn)
        return np.asarray(logits[0])

    def profile(self, machine: MachineLike, new: int = 1, cached: int = 0) -> Profile:
        """Count one pass that reads `new` tokens after `cached` others, and model it on a chip."""
        (start,), (rows,) = sizes(cached, "cached", least=0), sizes(new, "new")
        tokens, caches = self._room(start + rows + 1)
        steps: list[str] = []
        with record("count", machine) as trace:
            self._launched = lambda step: steps.extend([step] * (len(trace.launches) - len(steps)))
            try:
                self.forward(tokens, caches, start, start + rows)
            finally:
                self._launched = lambda step: None
        return Profile(self.model.name, rows, start, steps, trace, estimate(trace))

    def _launch(self, step: str, name: str, grid: Any, *arguments: Any) -> None:
        """As in a check, an answer is a kernel, or a function that launches its own."""
        answer = self.kernels[name]
        (answer[grid] if isinstance(answer, Kernel) else answer)(*arguments)
        self._launched(step)

    def _norm(self, x: Array, norm: Norm) -> Array:
        (m, n), y = x.shape, _rows(*x.shape)
        tm = min(NORM_ROWS, _cover(m))
        self._launch("norm", "layer_norm", cdiv(m, tm), x, *norm, y, tm, _cover(n))
        return y

    def _linear(
        self,
        step: str,
        x: Array,
        linear: Linear,
        y: Any = None,
        gelu: bool = False,
        add: bool = False,
    ) -> Any:
        (w, bias, scales), m = linear, x.shape[0]
        y = _rows(m, w.shape[1]) if y is None else y
        tile = self.decode_tile if m == 1 else self.prefill_tile
        grid = cdiv(m, tile[0]), cdiv(w.shape[1], tile[1])
        if scales is None:
            self._launch(step, "linear", grid, x, w, bias, y, *tile, gelu)
        else:
            self._launch(step, "lean_linear", grid, x, w, scales, bias, y, *tile, gelu, add)
        return y

    def _added(self, step: str, x: Array, linear: Linear, rows: Array) -> Any:
        if self.fuse:
            return self._linear(step, x, linear, rows, add=True)
        total = elementwise.add(rows, self._linear(step, x, linear))
        self._launched("add")
        return total

    def _attention(self, cache: Array, start: int) -> Array:
        _, heads, width, _, _ = self.model.sizes
        (q, k, v), out = np.split(cache, 3, axis=1), _rows(len(cache) - start, width)
        tm = min(QUERIES, _cover(len(out)))
        grid, tile = (cdiv(len(out), tm), heads), (tm, KEYS, width // heads)
        self._launch("attention", "cached_attention", grid, q[start:], k, v, out, *tile)
        return out


def _rows(m: int, n: int) -> Array:
    return np.empty((m, n), "float32")


def _cover(n: int) -> int:
    """The least power of two that is `n` or more."""
    return 1 << (n - 1).bit_length()


def _tile(given: Any) -> Shape:
    if len(tile := sizes(given, "a tile")) != 3:
        raise TileError(f"a linear layer's tile is (tm, tn, tk), got {describe(given)}")
    return tile
