"""Lab 16's kernels on the real distilgpt2. This downloads 354 MB, so it runs only if CI is set."""

import os

import numpy as np
import pytest
from answers import answers
from support import optional

from tilelab import llm
from tilelab.llm.loading import FILES

if not os.getenv("CI"):
    pytest.skip("this downloads 354 MB; set CI=true to run it", allow_module_level=True)

PROMPT = "A computer is a machine that"


@pytest.fixture(scope="module")
def model():
    return llm.load(llm.download())


def test_the_size_and_the_outline_are_those_of_the_real_files(model, capsys):
    assert {name: (llm.download() / name).stat().st_size for name in FILES} == FILES
    assert capsys.readouterr().out == ""  # it is there already
    assert (repr(model), model.sizes) == (repr(llm.outline()), llm.outline().sizes)


def test_the_logits_and_20_greedy_tokens_are_those_of_transformers(model):
    torch, transformers = optional("torch"), optional("transformers")
    prompt = "When the students opened the door of the café, they"
    tokens = transformers.GPT2Tokenizer.from_pretrained(llm.download())(prompt).input_ids
    theirs = transformers.GPT2LMHeadModel.from_pretrained(llm.download()).eval()
    made = theirs.generate(
        torch.tensor([tokens]),
        max_new_tokens=20,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    assert model.encode(prompt) == tokens
    for engine in (llm.OnKernels(model, answers("16").names), llm.InNumpy(model)):
        chosen, logits = zip(*engine.steps(prompt, 20), strict=True)
        assert list(chosen) == made.sequences[0, len(tokens) :].tolist()
        np.testing.assert_allclose(logits, torch.cat(made.logits).numpy(), rtol=0, atol=2e-3)
        assert np.max(logits[0]) < -10  # which is why next_token may not pad with 0


def test_what_the_lab_says_that_rounding_does_to_the_text(model):
    eight, right = model.quantised(), f"{PROMPT} can be used to perform a variety of tasks"
    on_kernels = llm.OnKernels(eight, answers("16").names, fuse=True)
    assert llm.InNumpy(model).write(PROMPT, 9) == on_kernels.write(PROMPT, 9) == right
    other = "Once upon a time, there was a little robot who"
    assert llm.InNumpy(eight).write(other, 3) != llm.InNumpy(model).write(other, 3)
    assert not right.startswith(llm.InNumpy(model.quantised(per_column=False)).write(PROMPT, 1))
    assert len({step.token for step in llm.InNumpy(model.quantised(4)).steps(PROMPT, 8)}) <= 2
