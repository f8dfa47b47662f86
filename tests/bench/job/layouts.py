"""The inputs of the benchmark's `layouts` part that topk-sample cannot write.

layouts.py sources FOLDER COUNT   writes a virtual dataset of so many files
layouts.py numpy FOLDER           prints NumPy's seconds for the top 3 of those files
layouts.py masks FILE ROWS        writes one array under each of the masking attributes
layouts.py sparse FILE            declares 10^8 chunks, and writes one
"""

import sys
import time
from pathlib import Path

import h5py
import numpy as np

FIELD = 100, 100
random = np.random.default_rng(0)


def sources(folder, count):
    layout = h5py.VirtualLayout((int(count), *FIELD), "f4")
    for step in range(int(count)):
        with h5py.File(Path(folder, f"step{step}.h5"), "w") as file:
            file["field"] = random.standard_normal(FIELD, "f4")
        layout[step] = h5py.VirtualSource(f"step{step}.h5", "field", FIELD)
    with h5py.File(Path(folder, "virtual.h5"), "w") as file:
        file.create_virtual_dataset("logits", layout)


def numpy(folder):
    start = time.perf_counter()
    fields = []
    for step in range(len(list(Path(folder).glob("step*.h5")))):
        with h5py.File(Path(folder, f"step{step}.h5")) as file:
            fields.append(file["field"][()])
    np.argpartition(-np.stack(fields), 2, axis=0)
    print(time.perf_counter() - start)


def masks(path, rows):
    values = random.standard_normal((int(rows), 65536), "f4")
    attributes = {"fill": ["_FillValue"], "both": ["_FillValue", "missing_value"]}
    with h5py.File(path, "w") as file:
        for name, keys in attributes.items():
            file[name] = values
            file[name].attrs.update(dict.fromkeys(keys, np.float32(1e20)))


def sparse(path):
    with h5py.File(path, "w", libver="latest") as file:
        shape = 10**5, 10**5
        logits = file.create_dataset(
            "logits", shape, "f4", chunks=(1, 100), maxshape=(None, shape[1])
        )
        logits[-1, -100:] = 1


INPUTS = {step.__name__: step for step in (sources, numpy, masks, sparse)}
INPUTS[sys.argv[1]](*sys.argv[2:])
