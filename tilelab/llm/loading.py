"""Real weights, from the Hugging Face hub or from a folder. They need the `llm` extra."""

import importlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilelab import units
from tilelab.errors import TileError
from tilelab.llm.weights import EPSILON, Model, Sizes, assembled
from tilelab.trace.ops import Shape

REPOSITORY, REVISION = "distilbert/distilgpt2", "2290a62682d06624634c1f46a6ad5be0f47f38aa"
FILES = {"config.json": 762, "tokenizer.json": 1_355_256, "model.safetensors": 352_824_413}
INSTALL = 'pip install huggingface_hub safetensors "tokenizers<1"'
SIZES = ("n_layer", "n_head", "n_embd", "vocab_size", "n_positions")
# What the kernels compute. A configuration that leaves one of these out means the same.
ASSUMED = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "layer_norm_epsilon": EPSILON,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise TileError(
            f"real weights need {name.partition('.')[0]}. In a notebook, run `%{INSTALL}`"
        ) from None


def download() -> Path:
    """Fetch distilgpt2 into Hugging Face's cache, unless it is there, and give its folder.

    This is the only part of tilelab that uses the network.

    >>> from tilelab import llm
    >>> wanted = False  # True fetches 354 MB
    >>> model = llm.load(llm.download()) if wanted else llm.tiny()
    """
    hub = _library("huggingface_hub")
    if not all(
        isinstance(hub.try_to_load_from_cache(REPOSITORY, x, revision=REVISION), str) for x in FILES
    ):
        size = units.decimal(sum(FILES.values()), "B")
        print(f"Downloading {REPOSITORY} ({size}), by Hugging Face, under the Apache 2.0 licence.")
    try:
        paths = [hub.hf_hub_download(REPOSITORY, name, revision=REVISION) for name in FILES]
    except Exception as error:  # the hub's own, and those of its HTTP library
        raise TileError(
            f"could not download {REPOSITORY}: {error}\nTry again, or copy {', '.join(FILES)} "
            "into a folder, and give that to llm.load."
        ) from None
    return Path(paths[0]).parent


def load(folder: str | Path) -> Model:
    """A GPT-2 model, from a folder with config.json, tokenizer.json and model.safetensors.

    >>> try:
    ...     load("nowhere")
    ... except TileError as error:
    ...     print(error)
    a model's folder needs config.json, tokenizer.json, model.safetensors, and nowhere has none
    """
    folder = Path(folder).expanduser()
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        lacks = "has none" if len(missing) == len(FILES) else f"lacks {' and '.join(missing)}"
        raise TileError(f"a model's folder needs {', '.join(FILES)}, and {folder} {lacks}")
    tokenizers, safetensors = _library("tokenizers"), _library("safetensors.numpy")
    if not hasattr(tokenizers.Tokenizer, "encode"):
        raise TileError(f"this needs a tokenizers before 1.0. In a notebook, run `%{INSTALL}`")
    sizes = _read(folder / "config.json", lambda path: _sizes(json.loads(path.read_bytes())))
    tokenizer = _read(
        folder / "tokenizer.json", lambda x: tokenizers.Tokenizer.from_str(x.read_text("utf-8-sig"))
    )
    stored = _read(folder / "model.safetensors", safetensors.load_file)

    def array(name: str, shape: Shape) -> Any:
        found = stored.get(f"transformer.{name}", stored.get(name))
        if found is None or found.shape != shape:
            got = "has none" if found is None else f"has {found.shape}"
            raise TileError(
                f"config.json asks for a {name} of shape {shape}, and model.safetensors {got}"
            )
        return found.astype("float32", copy=False)

    name = "distilgpt2" if folder.name == REVISION else folder.resolve().name
    return assembled(name, sizes, array, lambda text: tokenizer.encode(text).ids, tokenizer.decode)


def _read(path: Path, reader: Callable[[Path], Any]) -> Any:
    try:
        return reader(path)
    except Exception as error:  # tokenizers raises nothing narrower
        raise TileError(f"cannot use {path}: {error}") from None


def _sizes(config: dict[str, Any]) -> Sizes:
    for key, value in ASSUMED.items():
        if config.get(key, value) != value:
            raise ValueError(f"its {key} is {config[key]!r}, and the kernels are for {value!r}")
    for key in SIZES:
        if type(config.get(key)) is not int or config[key] < 1:
            raise ValueError(f"it needs {key}, as a whole number")
    sizes = Sizes(*(config[key] for key in SIZES))
    if sizes.width % sizes.heads:
        raise ValueError(f"{sizes.heads} heads cannot share a width of {sizes.width}")
    return sizes
