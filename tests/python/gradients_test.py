"""The gradients of select, against finite differences and PyTorch's own."""

import dataclasses
import math

import libtopk
import pytest

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
REALS = "values probabilities log_probabilities logsumexp entropy argmax_value tail_probability"
TARGETS = [[0, 5], [-1, 2], [6, 1]]
IDS = [40, 7, -1, 3, 90, 2, 11]
OPTIONS = [
    {},
    {"temperature": 0.6, "targets": TARGETS},
    {"smallest": True, "renormalize": True},
    {"magnitude": True, "temperature": 2, "unsorted": True},
    {"top_p": 0.6},
    {"top_p": 0.7, "renormalize": True, "uniforms": [[0.5] * 2] * 3},
    {"lengths": [[0, 1], [2, 7], [4, 9]], "targets": TARGETS, "renormalize": True},
    {"first_column": 2, "index_base": 1, "lengths": [[5] * 2] * 3},
    {"index_base": 1, "targets": [[1, 6], [-1, 3], [7, 2]]},
    {"column_ids": IDS, "index_base": 1, "targets": [[41, 8], [-1, 4], [3, 3]]},
    {"axis": 0, "targets": [[2] * 7] * 2},
    {"axis": (2, 0), "start": (3, 1), "global_shape": (11, 5)},
    {"axis": None, "targets": 9},
    {"k": 9, "ragged": True},
]


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    torch.manual_seed(1)
    return request.param


def finite_reals(result):
    outputs = (getattr(result, field.name) for field in dataclasses.fields(result))
    reals = [x for x in outputs if x is not None and x.is_floating_point()]
    assert all(x.requires_grad for x in reals)
    return tuple(x.where(x.isfinite(), 0) for x in reals)


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_against_finite_differences(device, options, is_masked):
    x = torch.randn(3, 2, 7, dtype=torch.float64, device=device, requires_grad=True)
    mask = torch.zeros_like(x)
    if is_masked and not options.get("magnitude"):
        infinity = math.inf if options.get("smallest") else -math.inf
        mask[0, 0, 2:] = mask[2, 1] = mask[0, 1, 5] = infinity

    def outputs(x):
        given = {"k": 3, "outputs": REALS.split()} | options
        return finite_reals(libtopk.select(x + mask, **given))

    assert torch.autograd.gradcheck(outputs, x, fast_mode=True, atol=1e-7, rtol=1e-5)


@pytest.mark.parametrize("name", REALS.split())
def test_an_output_alone(device, name):
    x = torch.randn(5, 3, dtype=torch.float64, device=device, requires_grad=True)

    def output(x):
        (only,) = finite_reals(top := libtopk.select(x.T, 2, outputs=name))
        assert top.indices is None and top.argmax is None
        return only

    assert torch.autograd.gradcheck(output, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_router_gets_pytorchs_gradient(device, dtype):
    x = torch.stack([torch.randperm(64) for _ in range(9)]) / 8
    x = x.to(device, dtype).requires_grad_()
    weights = torch.randn(9, 4, device=device)
    ours = libtopk.select(x, 4, renormalize=True).probabilities
    theirs = x.float().topk(4).values.softmax(-1)
    torch.testing.assert_close(
        torch.autograd.grad(ours, x, weights), torch.autograd.grad(theirs, x, weights)
    )
    with torch.no_grad():
        assert not libtopk.select(x, 4).probabilities.requires_grad
