"""torch_job.py K INPUT OUTPUT: topk's job, as one would write it with h5py and PyTorch.

It prints its seconds, less those of starting up.
"""

import sys
import time

import h5py
import torch

BATCH = 256
k, source, target = int(sys.argv[1]), sys.argv[2], sys.argv[3]
device = "cuda" if torch.cuda.is_available() else "cpu"

with h5py.File(source) as reading, h5py.File(target, "w") as writing:
    logits = reading["logits"]
    rows, columns = logits.shape
    indices = writing.create_dataset("indices", (rows, k), "i8")
    probabilities = writing.create_dataset("probabilities", (rows, k), "f4")
    buffer = torch.zeros(BATCH, columns, dtype=torch.int16, pin_memory=device == "cuda")
    buffer[:1].to(device).float().softmax(-1).topk(k).values.cpu()

    start = time.perf_counter()
    for first in range(0, rows, BATCH):
        bits = buffer[: rows - first]
        # Read in the file's own type: converting bf16 would take far longer.
        space = logits.id.get_space()
        space.select_hyperslab((first, 0), tuple(bits.shape))
        in_memory = h5py.h5s.create_simple(tuple(bits.shape))
        logits.id.read(in_memory, space, bits.numpy(), logits.id.get_type())
        x = bits.to(device).view(torch.bfloat16)
        best = x.softmax(-1, dtype=torch.float32).topk(k)
        indices[first : first + BATCH] = best.indices.cpu().numpy()
        probabilities[first : first + BATCH] = best.values.cpu().numpy()
print(time.perf_counter() - start)
