"""A function in PyPTO's style, on real torch tensors. tilelab does not depend on torch."""

import pytest
from support import optional

import tilelab as tl
from tilelab import pypto

torch = optional("torch")


@pypto.frontend.jit(runtime_options={"run_mode": pypto.RunMode.NPU})
def layer(x: pypto.Tensor((40, 64)), w: pypto.Tensor(), out: pypto.Tensor([], pypto.DT_FP32)):
    pypto.set_cube_tile_shapes([32, 32], [16, 32], [32, 32])
    pypto.set_vec_tile_shapes(16, 32)
    out[:] = pypto.add(pypto.matmul(x, w, pypto.DT_FP32), 1.0)
    return pypto.relu(out)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_outputs_are_written_in_place_and_results_come_back_as_torch(dtype):
    torch.manual_seed(0)
    x, w = torch.randint(-3, 4, (40, 64)).to(dtype), torch.randint(-3, 4, (48, 64)).to(dtype).T
    out, expected = torch.zeros(40, 48), x.float() @ w.float() + 1
    assert torch.equal(layer(x, w, out), expected.relu())
    assert torch.equal(out, expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_from_torch_shares_memory(dtype):
    values = torch.zeros(2, 8, dtype=dtype)
    pypto.from_torch(values)[1:, 4:] = torch.ones(1, 4, dtype=dtype)
    assert values.tolist() == [[0] * 8, [0] * 4 + [1] * 4]


def test_jit_takes_a_parameter_and_returns_bfloat16():
    @pypto.frontend.jit
    def halve(x: pypto.Tensor([8], pypto.DT_BF16)):
        pypto.set_vec_tile_shapes(16)
        return x * 0.5

    weights = torch.nn.Parameter(torch.arange(8, dtype=torch.bfloat16))
    torch.testing.assert_close(halve(weights), weights.detach() / 2, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "words"),
    [(dict(dtype=torch.complex64), "unknown dtype"), (dict(device="meta"), "on the device meta")],
)
def test_what_cannot_be_shared_is_refused_with_the_reason(options, words):
    with pytest.raises(tl.TileError, match=f"x of layer must be an array.*{words}"):
        layer(torch.zeros(40, 64, **options), torch.zeros(64, 48), torch.zeros(40, 48))


@pytest.mark.parametrize("dtype", ["DT_FP32", "DT_BF16"])
def test_a_function_is_defined_and_then_run_on_torch_tensors(dtype):
    x, out = (pypto.tensor([16, 48], getattr(pypto, dtype)) for _ in range(2))
    with pypto.function("main", x, out):
        pypto.set_vec_tile_shapes(16, 16)
        for i in pypto.loop(3, name="columns", idx_name="i"):
            part = pypto.view(x, [16, 16], [0, 16 * i])
            if pypto.cond(i < 2):
                pypto.assemble(pypto.add(part, part), [0, 16 * i], out)
    for seed in range(2):
        torch.manual_seed(seed)
        a, b = torch.randn(2, 16, 48, dtype=getattr(torch, x.dtype.name))
        expected = torch.hstack([2 * a[:, :32], b[:, 32:]])
        pypto.runtime._device_init()
        with tl.record("fast") as trace:
            data = pypto.from_torch(a, "a"), pypto.from_torch(b, "b")
            pypto.runtime._device_run_once_data_from_host(*data)
        pypto.runtime._device_fini()
        assert torch.equal(b, expected)
        assert trace.bytes_written == 16 * 32 * a.itemsize
