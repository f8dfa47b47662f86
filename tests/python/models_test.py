"""The recipes of models.md, with the package in place of the program."""

import re
from pathlib import Path

import libtopk
import numpy as np
import pytest

h5py = pytest.importorskip("h5py")
PAGE = (Path(__file__).parents[2] / "docs/models.md").read_text()
LOSS, SEARCH = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("top_p", [None, 0.5])
def test_the_distillation_loss(random, top_p):
    pytest.importorskip("torch")
    logits = random.normal(0, 6, (8, 50257)).astype("float32")
    logits[0, 0] = 40  # Padding must not be taken for this token.
    outputs = ("indices", "log_probabilities", "tail_probability", "count")
    top = libtopk.select(logits, 64, top_p=top_p, outputs=outputs)
    assert (top.count.max() < 64) == bool(top_p)
    with h5py.File("cache.h5", "w") as file:
        for name in outputs:
            file[name] = getattr(top, name)
    names = {}
    exec(LOSS, names)  # noqa: S102

    student, wanted = names["student"].detach().double().numpy(), 0
    for row, count in enumerate(top.count):
        listed = student[row, top.indices[row, :count]]
        wanted -= np.exp(top.log_probabilities[row, :count]) @ listed
        wanted -= top.tail_probability[row] * np.log1p(-np.exp(listed).sum())
    assert names["loss"].item() == pytest.approx(wanted / 8, rel=1e-5)
    names["student"].retain_grad()
    names["loss"].backward()
    assert names["student"].grad.isfinite().all()


@pytest.mark.parametrize("kind", ["offset", "two clusters", "bytes"])
def test_the_euclidean_search(random, kind):
    if kind == "bytes":
        data = random.integers(0, 256, (2050, 32), "uint8")
    else:
        signs = random.choice([-1, 1], (2050, 1)) if kind == "two clusters" else 1
        data = (random.normal(size=(2050, 32)) + 1000 * signs).astype("float32")
    points, queries = data[50:], data[:50]
    names = {"h5py": h5py, "np": np, "points": points, "queries": queries}
    exec(SEARCH[SEARCH.index("centre =") :], names)  # noqa: S102
    with h5py.File("search.h5") as file:
        layer = file["queries"][:], file["points"][:]
        top = libtopk.linear_select(*layer, 5, bias=file["bias"][:])
    distances = ((queries[:, None].astype("float64") - points) ** 2).sum(-1)
    found = np.take_along_axis(distances, top.indices, 1)
    np.testing.assert_array_equal(found, np.sort(distances)[:, :5])
