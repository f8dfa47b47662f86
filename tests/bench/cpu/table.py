"""Prints cpu_bench's output as a table, with PyTorch's time for the same shapes if it is installed."""

import csv
import importlib.util
import sys
import time
from pathlib import Path

PERIOD = 1 << 21


def pytorch_ms(case):
    """The better of two turns, or one if it is long: softmax then topk, or argmax."""
    import torch

    types = {"f32": "float32", "bf16": "bfloat16", "f16": "float16", "f64": "float64"}
    dtype = getattr(torch, types[case["type"]])
    rows, columns, inner, k = (
        int(case[name]) for name in ("rows", "columns", "inner", "k")
    )
    torch.set_num_threads(int(case["threads"]))
    torch.manual_seed(1)
    count = rows * columns * inner
    data = (3 * torch.randn(PERIOD + 1)).to(dtype).repeat(count // PERIOD + 1)[:count]
    data = data.view(rows, columns, inner).squeeze(2)
    clock = time.process_time if case["threads"] == "1" else time.perf_counter
    turns = []
    while len(turns) < 2 and sum(turns) < 0.4:
        start = clock()
        if case["operation"] == "argmax":
            data.argmax(1)
        else:
            data.softmax(1, dtype=torch.promote_types(dtype, torch.float32)).topk(k, 1)
        turns.append(clock() - start)
    return 1e3 * min(turns)


def describe(case):
    shape = " × ".join(
        case[name] for name in ("rows", "columns", "inner")
    ).removesuffix(" × 1")
    size = {"argmax": "", "split-K": f", {case['k']} partitions"}
    name = f"{case['operation']} {case['type']} {shape}".removeprefix("select ")
    name += size.get(case["operation"], f", k = {case['k']}")
    return name if case["data"] == "normal" else f"{name}, {case['data']}"


def main():
    has_pytorch = importlib.util.find_spec("torch") is not None
    print("| case | threads | kernel | ms | GB/s | ÷ bare read | PyTorch ÷ ours |")
    print("|---|--:|---|--:|--:|--:|--:|")
    for case in csv.DictReader(
        Path(sys.argv[1]).read_text().splitlines(), delimiter="\t"
    ):
        ms = float(case["ms"])
        peer = ""
        if (
            has_pytorch
            and case["operation"] in ("select", "argmax")
            and case["data"] == "normal"
        ):
            peer = f"{pytorch_ms(case) / ms:.1f}"
        speed = f"{ms:.4g} | {int(case['bytes']) / ms / 1e6:.1f} | {ms / float(case['read_ms']):.2f}"
        print(
            f"| {describe(case)} | {case['threads']} | {case['kernel']} | {speed} | {peer} |"
        )


if __name__ == "__main__":
    main()
