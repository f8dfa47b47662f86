"""Prints the host's time for a small libtopk.select on the GPU, beside that of the C call alone."""

import ctypes
import importlib.util
import struct
import timeit

import libtopk
import torch

ROWS, COLUMNS, K = 8, 1024, 10


def host_us(call):
    """Few enough calls at a time that CUDA's queue never fills."""
    times = timeit.repeat(call, torch.cuda.synchronize, number=200, repeat=25)
    return min(times) / 200 * 1e6


def c_call(x, top):
    library, context = ctypes.CDLL(libtopk._native.__file__), ctypes.c_void_p()
    heads = (
        struct.pack("Piqq", x.data_ptr(), 1, ROWS, COLUMNS),
        struct.pack("q", K),
        struct.pack("PPP", top.indices.data_ptr(), 0, top.probabilities.data_ptr()),
    )
    structs = [head.ljust(256, b"\0") for head in heads]
    assert library.topk_create(ctypes.byref(context), 0) == 0
    assert library.topk_select(context, *structs) == 0
    return lambda: library.topk_select(context, *structs)


def main():
    arrays = {"PyTorch": torch.randn(ROWS, COLUMNS, device="cuda")}
    if importlib.util.find_spec("cupy"):
        arrays["CuPy"] = importlib.import_module("cupy").from_dlpack(arrays["PyTorch"])
    top = libtopk.select(arrays["PyTorch"], k=K)
    alone = host_us(c_call(arrays["PyTorch"], top))
    print(f"topk_select through ctypes: {alone:.1f} µs")
    for name, x in arrays.items():
        us = host_us(lambda x=x: libtopk.select(x, k=K))
        print(f"libtopk.select on {name}: {us:.1f} µs, or {us - alone:.1f} more")


if __name__ == "__main__":
    main()
