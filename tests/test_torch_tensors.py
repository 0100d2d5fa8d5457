"""Torch tensors as numpy arrays on the same memory."""

import numpy as np
import pytest
from support import optional

import tilelab as tl
from tilelab.torch_tensors import as_array, from_array, is_tensor

torch = optional("torch")

NAMES = ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int8", "int64"]
VIEWS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "strided": lambda x: x[1:, ::2],
    "one number": lambda x: x[1, 2],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", NAMES)
def test_an_array_has_the_tensors_values_and_memory(name, view):
    tensor = VIEWS[view](torch.arange(-4, 4).reshape(2, 4).to(getattr(torch, name)))
    array = as_array(tensor)
    assert array.dtype.name == name
    assert array.astype("float32").tolist() == tensor.float().tolist()
    back = from_array(array)
    array[...] = 5
    assert back.dtype == tensor.dtype
    assert (tensor.float() == 5).all()
    assert (back.float() == 5).all()


def test_only_torchs_tensors_are_tensors():
    values = [torch.zeros(2), torch.nn.Parameter(torch.zeros(2)), np.zeros(2), 1.0, torch.Tensor]
    assert list(map(is_tensor, values)) == [True, True, False, False, False]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_tensor_that_requires_grad_is_viewed(dtype):
    weights = torch.zeros(3, dtype=dtype, requires_grad=True)
    as_array(weights)[1] = 2
    assert (weights.tolist(), weights.requires_grad) == ([0, 2, 0], True)


def test_an_expanded_tensor_is_read_only():
    assert not as_array(torch.zeros(3).expand(2, 3)).flags.writeable
    assert as_array(torch.zeros(3).expand(1, 3)).flags.writeable
    assert as_array(torch.zeros(0, 3)).flags.writeable


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.zeros(2, device="meta"), r"on the device meta.*pass tensor\.cpu\(\)"),
        (lambda: torch.eye(2).to_sparse(), "cannot view.*sparse"),
        (lambda: torch.eye(2).bfloat16().to_sparse(), "cannot view.*sparse"),
        (lambda: torch.zeros(2, dtype=torch.float8_e5m2fnuz), "cannot view.*float8_e5m2fnuz"),
    ],
)
def test_what_cannot_be_viewed_is_refused(make, words):
    with pytest.raises(tl.TileError, match=words):
        as_array(make())


OPERATIONS = {
    "matmul": lambda x: tl.matmul(x, x.T, tile=(2, 2, 2), c=x[:, 0]),
    "attention": lambda x: tl.attention(x, x, x, tile=(2, 2)),
    "add": lambda x: tl.add(x[::2], x[0, 1]),
    "elementwise": lambda x: tl.elementwise(lambda t: t * t, x),
}


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_ready_made_operations_take_them_as_they_take_arrays(operation, name):
    array = np.arange(-6, 6).reshape(3, 4).astype(name)
    tensor = torch.nn.Parameter(torch.arange(-6, 6).reshape(3, 4).to(getattr(torch, name)))
    got, expected = map(OPERATIONS[operation], (tensor, array))
    assert isinstance(got, np.ndarray)
    np.testing.assert_array_equal(got, expected, strict=True)


def test_a_ready_made_operation_names_the_operand_that_is_not_on_the_cpu():
    with pytest.raises(tl.TileError, match=r"matmul's b must be .*on the device meta"):
        tl.matmul(torch.ones(2, 2), torch.ones(2, 2, device="meta"))
