"""Run on 3 ranks: a vocabulary divided among them gives what one rank gives."""

import importlib.util
import sys

import libtopk
import numpy as np
import pytest
from mpi4py import MPI

comm = MPI.COMM_WORLD
if sys.argv[1:] == ["cuda"]:
    from cupy import asarray as put
    from cupy import asnumpy as get
else:
    put = get = np.asarray

random = np.random.default_rng(1)
hidden = put(random.integers(-9, 9, (2, 5, 8)).astype("float32") / 8)
weights = put(random.integers(-9, 9, (700, 8)).astype("float32"))
logits = put(get(hidden) @ get(weights).T)
options = {"k": 12, "targets": random.integers(0, 700, (2, 5))}
first, last = [(0, 3), (3, 3), (3, 700)][comm.rank]
mine = {"comm": comm, "first_column": first, **options}


def check(top):
    whole = libtopk.select(logits, **options)
    for name in ("indices", "probabilities", "target_rank", "target_log_probability"):
        np.testing.assert_allclose(
            get(getattr(top, name)), get(getattr(whole, name)), 4e-5, 1e-6
        )


check(libtopk.linear_select(hidden, weights[first:last], **mine))
check(libtopk.select(logits[..., first:last], **mine))
check(libtopk.select(logits[..., first:last].T.copy().T, **mine))
place = {"start": (first,), "global_shape": (700,), "comm": comm}
check(libtopk.select(logits[..., first:last], **place, **options))

# One rank's mistake is every rank's error.
with pytest.raises(TypeError if comm.rank == 1 else ValueError, match="int32"):
    libtopk.select(logits.astype("int32") if comm.rank == 1 else logits, **mine)
for cause, mistake in [
    ("temprature", {"temprature": 2}),
    ("memory", {"memory": 1e9}),
    ("memory", {"memory": 1}),
    ("threads", {"threads": 2.0}),
    ("too large", {"first_column": 2**70}),
    ("outputs", {"outputs": ["\udc80\0"]}),
    ("give k", {"k": None, "top_p": 0.9}),
    ("multiple values", {"logits": logits, "inputs": hidden}),
]:
    given = mine | (mistake if comm.rank == 1 else {})
    with pytest.raises((TypeError, ValueError), match=cause):
        libtopk.select(logits[..., first:last], **given)
    with pytest.raises((TypeError, ValueError), match=cause):
        libtopk.linear_select(hidden, weights[first:last], **given)
with pytest.raises(ValueError, match="target 700"):
    libtopk.select(logits[0, 0, first:last], **mine | {"targets": 700})
with pytest.raises(ValueError, match="rank 2: .*softcap"):
    softcap = 30 if comm.rank == 2 else None
    libtopk.linear_select(hidden, weights[first:last], softcap=softcap, **mine)
with pytest.raises(ValueError, match="differ in k"):
    libtopk.select(logits[..., first:last], **mine | {"k": 1 + comm.rank})
with pytest.raises(ValueError, match="rank 2: .*targets"):
    targets = None if comm.rank == 2 else options["targets"]
    libtopk.linear_select(hidden, weights[first:last], **mine | {"targets": targets})
with pytest.raises(ValueError, match="rank 2: .*which is select"):
    if comm.rank == 2:
        libtopk.linear_select(hidden, weights[first:last], **mine)
    else:
        libtopk.select(logits[..., first:last], **mine)
with pytest.raises(ValueError, match="rank 1: .*rows"):
    rows = 1 + comm.rank
    libtopk.linear_select(
        hidden[0, :rows], weights[first:last], **mine | {"targets": [0] * rows}
    )
check(libtopk.select(logits[..., first:last], **mine))

if importlib.util.find_spec("torch"):
    import torch

    def gradient(x, **place):
        x = torch.tensor(x, requires_grad=True)
        top = libtopk.select(x, 5, outputs=("probabilities", "entropy"), **place)
        (top.probabilities.sum() + top.entropy.sum()).backward()
        return x.grad

    x = np.random.default_rng(2).normal(size=(4, logits.shape[-1]))
    own = gradient(x[:, first:last], first_column=first, comm=comm)
    torch.testing.assert_close(own, gradient(x)[:, first:last])

if put is not np.asarray:  # A collective call leaves a queued call's mistake alone.
    libtopk.select(logits[0, 0], targets=700)
    check(libtopk.select(logits[..., first:last], **mine))
    with pytest.raises(ValueError, match="target 700"):
        libtopk.synchronize()
