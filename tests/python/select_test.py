"""Both calls, on every array library, against a stable sort and a softmax in float64."""

import dataclasses
import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import libtopk
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

ROW_OUTPUTS = (
    "logsumexp",
    "entropy",
    "argmax",
    "argmax_value",
    "count",
    "tail_probability",
)
OUTPUTS = ("indices", "values", "probabilities", "log_probabilities", *ROW_OUTPUTS)


def tied(random, *shape, dtype="float32"):
    return (random.integers(-40, 40, shape) / 8).astype(dtype)


def expected(x, k, targets, axis=-1):
    x = np.moveaxis(x.astype("float64"), axis, -1)
    order = np.argsort(-x, kind="stable")
    logsumexp = np.log(np.exp(x).sum(-1))
    logs = x - logsumexp[..., None]
    best = np.take_along_axis(logs, order[..., :k], -1)
    lists = {
        "indices": order[..., :k],
        "values": np.take_along_axis(x, order[..., :k], -1),
        "probabilities": np.exp(best),
        "log_probabilities": best,
    }
    return {
        **{name: np.moveaxis(array, -1, axis) for name, array in lists.items()},
        "logsumexp": logsumexp,
        "entropy": -(np.exp(logs) * logs).sum(-1),
        "argmax": order[..., 0],
        "argmax_value": x.max(-1),
        "count": np.full(x.shape[:-1], k),
        "tail_probability": 1 - np.exp(best).sum(-1),
        "target_log_probability": np.take_along_axis(logs, targets[..., None], -1)[
            ..., 0
        ],
        "target_rank": (order == targets[..., None]).argmax(-1),
    }


def check(library, top, wanted, real="float32"):
    for name, array in wanted.items():
        got = library.get(getattr(top, name))
        assert got.shape == np.shape(array), name
        assert got.dtype == (
            "int64" if np.asarray(array).dtype.kind == "i" else real
        ), name
        assert_allclose(got, array, rtol=0, atol=1e-4, err_msg=name)


def targets_for(random, x, axis=-1):
    return np.asarray(random.integers(0, x.shape[axis], np.delete(x.shape, axis)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_every_output(library, random, dtype):
    if (library.name, dtype) == ("standard", "float16"):
        pytest.skip("the standard has no float16")
    x = tied(random, 3, 70, 5, dtype=dtype)
    for axis in (0, 1, -1):
        targets, given = targets_for(random, x, axis), library.put(x)
        top = libtopk.select(
            given, 3, axis=axis, outputs=OUTPUTS, targets=library.put(targets)
        )
        assert type(top.indices) is type(given)
        check(
            library,
            top,
            expected(x, 3, targets, axis),
            np.promote_types(dtype, "float32"),
        )


def test_defaults(library, random):
    top = libtopk.select(library.put(tied(random, 2, 30)))
    assert top.indices.shape == top.probabilities.shape == (2, 10)
    assert sum(getattr(top, f.name) is not None for f in dataclasses.fields(top)) == 2
    assert libtopk.select(library.put(tied(random, 4))).indices.shape == (4,)
    for shape, axis, result in [((0, 9), 1, (0, 2)), ((9, 0), 0, (2, 0))]:
        empty = library.put(tied(random, *shape))
        assert libtopk.select(empty, 2, axis=axis).indices.shape == result


def test_random_views(library, random):
    if library.name in ("jax", "standard"):
        pytest.skip("has no views")
    steps = [1, 1, 1, 2] if "torch" in library.name else [1, 1, 1, 2, -1]
    for _ in range(200):
        x = tied(random, *random.integers(1, 8, random.integers(1, 5)))
        cut = tuple(
            slice(
                n // 3 if random.random() < 0.3 else None,
                None,
                int(random.choice(steps)),
            )
            for n in x.shape
        )
        order = tuple(random.permutation(x.ndim).tolist())
        view = library.put(x)[cut]
        view = view.permute(order) if "torch" in library.name else view.transpose(order)
        x = x[cut].transpose(order)
        axis = int(random.integers(x.ndim))
        k, targets = (
            int(random.integers(x.shape[axis])) + 1,
            targets_for(random, x, axis),
        )
        top = libtopk.select(view, k, axis=axis, outputs=OUTPUTS, targets=targets)
        check(library, top, expected(x, k, targets, axis))
        whole = libtopk.select(view, axis=None, outputs="argmax")
        assert library.get(whole.argmax) == x.argmax()


def test_the_usual_views_are_not_copied(random):
    logits = tied(random, 4, 32, 20000)
    logits.flags.writeable = False
    views = [
        logits[:, -1],
        logits[:, :-1],
        logits[..., :19997],
        logits.T,
        logits[..., ::-2],
    ]
    for view in [*views, logits.swapaxes(0, 1)]:
        axis = int(np.argmax(view.shape))
        tracemalloc.start()
        top = libtopk.select(view, 1, axis=axis)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < view.nbytes / 10
        assert_array_equal(top.indices, view.argmax(axis, keepdims=True))


def test_numpy_arrays_as_files_give_them(random):
    x = tied(random, 3, 50)
    records = np.zeros(x.shape, [("flag", "u1"), ("x", "f4")])
    records["x"] = x
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    for odd in (
        x.astype(">f4"),
        records["x"],
        x.astype(bfloat16),
        np.broadcast_to(x[0], x.shape),
    ):
        assert_array_equal(libtopk.select(odd, 1).indices[:, 0], odd.argmax(1))
    with pytest.raises(TypeError, match="filled"):
        libtopk.select(np.ma.masked_less(x, 0))


def test_options(library):
    def select(k, output="indices", **options):
        x = library.put(
            np.array([1, -4, 3, 3, -np.inf], "float32")[: options.pop("size", 4)]
        )
        top = libtopk.select(x, k, outputs=output, **options)
        return library.get(getattr(top, output)).tolist()

    assert select(2, smallest=True) == [1, 0]
    assert select(2, "values", magnitude=True) == [-4, 3]
    assert select(2, index_base=1, first_column=2**40) == [2**40 + 3, 2**40 + 4]
    assert select(2, column_ids=[5, 6, 2**40, 7]) == [7, 2**40]
    assert sorted(select(3, unsorted=True)) == [0, 2, 3]
    assert select(6, size=5, ragged=True) == [2, 3, 0, 1, -1, -1]
    assert select(3, lengths=2) == [0, 1, -1]
    assert select(3, top_p=0.6) == [2, 3, -1]
    assert select(2, "probabilities", renormalize=True) == pytest.approx([0.5, 0.5])
    assert select(2, "sample", uniforms=0.4) == 2
    assert select(2, "sample", uniforms=np.array(1 - 1e-12)) == 3
    assert (
        select(
            1, "target_rank", targets=np.array(0, "int32"), threads=2, memory=1 << 16
        )
        == 2
    )
    total = sum(math.exp(x / 2) for x in (1, -4, 3, 3))
    assert select(1, "logsumexp", temperature=2) == pytest.approx(math.log(total))


def test_a_block_of_a_grid(library, random):
    grid = tied(random, 9, 8, 7, 2)
    owned = np.full_like(grid, -np.inf)
    owned[2:6, 1:7, 3:5] = grid[2:6, 1:7, 3:5]
    top = libtopk.select(
        library.put(grid)[2:6, 1:7, 3:5, :],
        5,
        axis=(0, 1, 2),
        start=(2, 1, 3),
        global_shape=(9, 8, 7),
    )
    order = np.argsort(-owned.reshape(-1, 2), 0, kind="stable")
    assert_array_equal(library.get(top.indices), order[:5])


def test_linear_layer(library, random):
    hidden, weights, bias = (
        tied(random, 2, 6, 8) / 4,
        tied(random, 300, 8) / 4,
        tied(random, 300),
    )
    logits = 2 * hidden[:, :-1] @ weights.T + 0.5 * bias
    targets = targets_for(random, logits)
    inputs, matrix = library.put(hidden)[:, :-1, :], library.put(weights.T.copy()).T
    layer = {"bias": library.put(bias), "alpha": 2, "beta": 0.5}
    top = libtopk.linear_select(
        inputs, matrix, 7, outputs=OUTPUTS, targets=targets, **layer
    )
    check(library, top, expected(logits, 7, targets))
    layer |= {"beta": 0, "softcap": 3}
    top = libtopk.linear_select(inputs, matrix, outputs="argmax_value", **layer)
    check(
        library, top, {"argmax_value": 3 * np.tanh((logits - 0.5 * bias).max(-1) / 3)}
    )
    with pytest.raises(ValueError, match=r"\(2, 5, 8\).*\(8, 300\)"):
        libtopk.linear_select(inputs, matrix.T)
    with pytest.raises(TypeError, match="float64"):
        libtopk.linear_select(inputs, library.put(weights.astype("float64")))


@pytest.mark.parametrize(
    ("error", "cause", "options"),
    [
        (ValueError, "k is 0", {"k": 0}),
        (ValueError, "more than the 6", {"k": 10**15}),
        (TypeError, "float", {"k": 2.0}),
        (ValueError, "axis is 2", {"axis": 2}),
        (ValueError, "different", {"axis": (1, -1)}),
        (ValueError, "temperature", {"temperature": 0}),
        (ValueError, "temperature", {"temperature": math.inf}),
        (ValueError, "top_p", {"top_p": 0}),
        (ValueError, "unsorted", {"top_p": 0.5, "unsorted": True}),
        (ValueError, "'index'", {"outputs": ["index"]}),
        (ValueError, "needs targets", {"outputs": ["target_rank"]}),
        (ValueError, "shape", {"targets": [1, 2, 3]}),
        (TypeError, "whole", {"targets": [1.5, 2.0]}),
        (ValueError, "leaves the grid", {"start": (1,), "global_shape": (6,)}),
        (ValueError, "too large", {"first_column": 2**70}),
        (TypeError, "temprature", {"temprature": 2}),
        (TypeError, "mpi4py", {"comm": 0}),
    ],
)
def test_bad_arguments(library, random, error, cause, options):
    with pytest.raises(error, match=cause):
        libtopk.select(library.put(tied(random, 2, 6)), **options)


def test_bad_arrays(library):
    with pytest.raises(TypeError, match="int32"):
        libtopk.select(library.put(np.zeros(3, "int32")))
    with pytest.raises(TypeError, match="list"):
        libtopk.select([1.0, 2.0])
    with pytest.raises(ValueError, match="scalar"):
        libtopk.select(library.put(np.ones(1, "float32"))[0])


def test_a_bad_target(library, random):
    x = library.put(tied(random, 2, 6))
    if library.on_gpu:
        top = libtopk.select(x, targets=[6, 0])
        assert library.get(top.target_rank)[0] == -1
        assert np.isnan(library.get(top.target_log_probability)).tolist() == [
            True,
            False,
        ]
    else:
        with pytest.raises(ValueError, match="target 6"):
            libtopk.select(x, targets=[6, 0])
    assert library.get(libtopk.select(x, targets=[5, 0]).target_rank).min() >= 0


def test_threads_call_at_once(library, random):
    def work(x):
        given, order = library.put(x), np.argsort(-x, kind="stable")[:, :20]
        for _ in range(20):
            assert_array_equal(library.get(libtopk.select(given, 20).indices), order)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [tied(random, 2, 50000) for _ in range(4)]))


def test_jax_results_work_in_jax(random):
    jax = pytest.importorskip("jax")
    x = jax.numpy.asarray(tied(random, 3, 90), "bfloat16")
    top = libtopk.select(x, 4)
    assert_array_equal(
        jax.numpy.take_along_axis(x, top.indices, 1), jax.lax.top_k(x, 4)[0]
    )
    with pytest.raises(TypeError, match="jit"):
        jax.jit(libtopk.select)(x)
