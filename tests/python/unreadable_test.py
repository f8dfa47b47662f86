"""An array whose memory does not hold its values is refused, whichever argument it is."""

import libtopk
import numpy as np
import pytest

LAYER = {"inputs": (2, 3), "weights": (4, 3), "bias": (4,)}
ROWS = {"targets": (2,), "lengths": (2,), "uniforms": (2,), "target_values": (2,)}
LOGITS = {"logits": (2, 4), "column_ids": (4,)}


def check_each_argument(put, spoil, cause=None):
    for function, shapes in [
        (libtopk.select, LOGITS | ROWS),
        (libtopk.linear_select, LAYER | ROWS),
    ]:
        arrays = {name: np.zeros(shape, "float32") for name, shape in shapes.items()}
        for name in arrays.keys() & {"targets", "lengths", "column_ids"}:
            arrays[name] = np.arange(*shapes[name])
        given = {name: put(array) for name, array in arrays.items()}
        function(k=2, **given)
        for name, array in arrays.items():
            spoilt = spoil(array)
            with pytest.raises(TypeError, match=cause or name):
                function(k=2, **given | {name: spoilt})


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def distribute(torch):
    from torch.distributed import tensor

    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    mesh = torch.distributed.init_device_mesh("cpu", (1,))
    yield lambda array: tensor.distribute_tensor(torch.tensor(array), mesh)
    torch.distributed.destroy_process_group()


def test_distributed_tensors(torch, distribute):
    def sliced(array):
        return distribute(np.concatenate([array, array]))[len(array) :]

    for spoil in (distribute, sliced):
        check_each_argument(torch.tensor, spoil, "DTensor")
    with pytest.raises(TypeError, match="DTensor"):
        libtopk.select(np.zeros((2, 4)), lengths=distribute([1, 2]))


@pytest.mark.filterwarnings("ignore")
def test_tensors_without_dense_memory(torch):
    def freed(array):  # as FSDP leaves a parameter
        view = torch.tensor(np.stack([array, array]))[1]
        view.untyped_storage().resize_(0)
        return view

    for spoil in (
        freed,
        lambda array: torch.tensor(array, device="meta"),
        lambda array: torch.tensor(array).to_sparse(),
        lambda array: torch._subclasses.FakeTensorMode().from_tensor(
            torch.tensor(array)
        ),
    ):
        check_each_argument(torch.tensor, spoil)


@pytest.mark.filterwarnings("ignore")
def test_pytorch_tracing(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Model(torch.nn.Module):
        def forward(self, x):
            return libtopk.select(x, 2).probabilities

    def faked(x):
        with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
            return model(x)

    x, model = torch.tensor([[0.0, 2, 1]]), Model()
    for trace in (
        make_fx(model),
        make_fx(model, tracing_mode="symbolic"),
        make_fx(model, pre_dispatch=True),
        make_fx(lambda _: model(x)),
        lambda x: torch.jit.trace(model, x),
        lambda x: torch.export.export(model, (x,)),
        torch.vmap(model),
        torch.func.functionalize(model),
        torch.func.grad(lambda x: model(x).sum()),
        faked,
    ):
        with pytest.raises(TypeError, match="traced|no dense memory"):
            trace(x)


@pytest.mark.filterwarnings("ignore")
def test_pytorch_modes_that_run_the_call(torch):
    from torch.utils.flop_counter import FlopCounterMode

    def best(x):
        return libtopk.select(x + 1, 2, targets=[1]).indices + 1

    compiled = torch.compile(best, backend="aot_eager")
    for values, wanted in [([0.0, 2, 1], [2, 3]), ([5.0, 4, 1], [1, 2])]:
        x = torch.tensor([values])
        assert compiled(x).tolist() == [wanted]
        for mode in (FlopCounterMode(display=False), torch.device("meta")):
            with mode:
                assert best(x).tolist() == [wanted]


def test_jax_tracers():
    jax = pytest.importorskip("jax")
    x = jax.numpy.zeros((2, 4))
    for function, argument in [
        (libtopk.select, x),
        (lambda lengths: libtopk.select(x, lengths=lengths), np.array([1, 2])),
        (lambda length: libtopk.select(x, lengths=[length, 1]), 1),
        (lambda _: libtopk.select(x), 1),
    ]:
        with pytest.raises(TypeError, match="jit"):
            jax.jit(function)(argument)


def test_masked_arrays(library):
    check_each_argument(library.put, np.ma.array, "mask of")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, r"filled\(-inf\)"),
        ({"smallest": True}, r"filled\(inf\)"),
        ({"smallest": True, "magnitude": True}, r"filled\(inf\)"),
        ({"magnitude": True}, "column_ids"),
    ],
)
def test_the_advice_for_a_mask_fits_the_order(options, advice):
    with pytest.raises(TypeError, match=advice):
        libtopk.select(np.ma.masked_less([1.0, -1], 0), **options)
