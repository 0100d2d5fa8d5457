"""Loading a model from a folder, which the tests write themselves, and the download's messages."""

import json
import sys

import numpy as np
import pytest
from support import optional

import tilelab as tl
from tilelab import llm
from tilelab.llm.weights import ALPHABET, Sizes, assembled

tokenizers, safetensors = optional("tokenizers"), optional("safetensors.numpy")
CONFIG = dict(n_layer=1, n_head=2, n_embd=8, vocab_size=len(ALPHABET), n_positions=16)


def saved(folder, prefix="transformer.", dtype="float32", encoding="utf-8", **config):
    """The model that was saved."""
    rng, arrays, tiny = np.random.default_rng(0), {}, llm.tiny()

    def array(name, shape):
        arrays[prefix + name] = rng.standard_normal(shape).astype(dtype)
        return arrays[prefix + name].astype("float32")

    model = assembled("saved", Sizes(*CONFIG.values()), array, tiny.encode, tiny.decode)
    safetensors.save_file(arrays, folder / "model.safetensors")
    letters = tokenizers.Tokenizer(
        tokenizers.models.BPE({x: i for i, x in enumerate(ALPHABET)}, [])
    )
    letters.decoder = tokenizers.decoders.Fuse()
    (folder / "tokenizer.json").write_text(letters.to_str(), encoding)
    (folder / "config.json").write_text(json.dumps(CONFIG | config), encoding)
    return model


@pytest.mark.parametrize(
    "how", [{}, dict(prefix=""), dict(dtype="float16"), dict(encoding="utf-8-sig")], ids=str
)
def test_a_folder_gives_the_model_that_was_saved(tmp_path, how):
    wanted = llm.InNumpy(saved(tmp_path, **how)).write("Tiles", 8)
    assert llm.InNumpy(llm.load(str(tmp_path))).write("Tiles", 8) == wanted


@pytest.mark.parametrize(
    ("config", "words"),
    [
        (dict(model_type="llama"), "model_type is 'llama', and the kernels are for 'gpt2'"),
        (dict(activation_function="relu"), "activation_function is 'relu'"),
        (dict(n_head=None), "needs n_head"),
        (dict(n_head=3), "3 heads cannot share a width of 8"),
        (dict(n_layer=2), "h.1.ln_1.weight .* has none"),
        (dict(n_positions=17), r"\(17, 8\), and model.safetensors has \(16, 8\)"),
    ],
)
def test_another_kind_of_model_is_refused(tmp_path, config, words):
    saved(tmp_path, **config)
    with pytest.raises(tl.TileError, match=words):
        llm.load(tmp_path)


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_short_or_missing_is_named(tmp_path, name):
    saved(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    with pytest.raises(tl.TileError, match=f"cannot use .*{name}"):
        llm.load(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(tl.TileError, match=f"lacks {name}"):
        llm.load(tmp_path)


def test_the_size_is_said_before_the_download_and_a_failure_says_what_to_do(monkeypatch, capsys):
    def fetch(*_, **__):
        assert "(354 MB)" in capsys.readouterr().out
        raise ConnectionError("no route")

    monkeypatch.setattr(
        optional("huggingface_hub"), "try_to_load_from_cache", lambda *_, **__: None
    )
    monkeypatch.setattr("huggingface_hub.hf_hub_download", fetch)
    with pytest.raises(tl.TileError, match=r"no route\nTry again, or copy config\.json"):
        llm.download()


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(tl.TileError, match="%pip install huggingface_hub"):
        llm.download()
