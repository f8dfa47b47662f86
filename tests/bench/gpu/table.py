"""Runs gpu_bench, times PyTorch beside the Python package if both are installed, and prints a table."""

import argparse
import csv
import functools
import importlib.util
import itertools
import statistics
import subprocess
import tempfile

TYPES = {"f32": "float32", "bf16": "bfloat16", "f16": "float16", "f64": "float64"}
SMALL_BYTES = 100_000_000
PEER_OPERATIONS = ("select", "unsorted", "argmax")
PEER_DATA = ("normal", "real-logits")


def python_calls(case, logits):
    """PyTorch's call and the Python package's, on one tensor."""
    import libtopk
    import torch

    rows, columns, inner, k = (int(case[n]) for n in ("rows", "columns", "inner", "k"))
    dtype = getattr(torch, TYPES[case["type"]])
    if case["data"] == "real-logits":
        x = torch.frombuffer(logits, dtype=dtype).view(-1, columns).cuda()
        x = x[torch.arange(rows) % len(x)]
    else:
        x = torch.empty(rows, columns, inner, dtype=dtype, device="cuda")
        x = x.normal_(0, 3).squeeze(2)
    ours = functools.partial(libtopk.select, x, k, axis=1)
    if case["operation"] == "argmax":
        return lambda: x.argmax(1), lambda: ours(outputs="argmax")
    if case["operation"] == "unsorted":
        return lambda: x.topk(k, 1, sorted=False), lambda: ours(
            outputs="indices", unsorted=True
        )
    real = torch.promote_types(dtype, torch.float32)
    return lambda: x.softmax(1, dtype=real).topk(k, 1), ours


def replay_us(case, call):
    """Graph replays, as in gpu_bench."""
    import torch

    calls = 20 if int(case["bytes"]) <= SMALL_BYTES else 1
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(calls):
            call()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(6)]
    for mark in marks:
        graph.replay()
        mark.record()
    torch.cuda.synchronize()
    times = [a.elapsed_time(b) for a, b in itertools.pairwise(marks)]
    return 1e3 * statistics.median(times) / calls


def shape_of(case):
    return tuple(case[name] for name in ("type", "rows", "columns", "inner", "k"))


def verdict(case):
    target, unit = float(case["target"]), case["unit"]
    if unit == "none" or (unit in ("normal", "over") and not case["normal_us"]):
        return ""
    if unit == "over":
        target, unit = (
            round(case["normal_us"] + max(target, 0.03 * case["normal_us"]), 1),
            "us",
        )
    scale = 1 if unit == "us" else float(case[f"{unit}_us"])
    name = {"us": "µs", "read": "× read", "cub": "× CUB", "normal": "× normal"}[unit]
    return f"{target:g} {name}" + ("" if case["us"] <= target * scale else ", missed")


def print_table(cases):
    print(
        "| case | kernel | µs | GB/s | ÷ bare read | CUB ÷ ours | PyTorch ÷ libtopk.select | target |"
    )
    print("|---|---|--:|--:|--:|--:|--:|---|")
    for case in cases:
        us = case["us"]
        peers = [float(case["cub_us"]) / us, case.get("pytorch_ratio")]
        cells = [
            case["case"],
            case["kernel"],
            f"{us:.{1 if us < 100 else 0}f}",
            f"{int(case['bytes']) / us / 1e3:.0f}",
            f"{us / float(case['read_us']):.2f}",
            *(f"{peer:.1f}" if peer else "" for peer in peers),
            verdict(case),
        ]
        print(f"| {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--filter", default="", help="a part of the cases' names")
    parser.add_argument("--logits", default="", help="HDF5 with bf16 rows of 50257")
    args = parser.parse_args()
    logits = bytearray()
    with tempfile.NamedTemporaryFile() as raw:
        if args.logits:
            import h5py

            with h5py.File(args.logits) as file:
                if file["logits"].dtype.itemsize != 2:
                    parser.error(f"{args.logits} is not bf16: make it with --type bf16")
                logits += file["logits"][:].tobytes()
            raw.write(logits)
            raw.flush()
        options = ["--logits", raw.name] if logits else []
        run = subprocess.run(
            [args.program, *options, args.filter],
            check=False,
            stdout=subprocess.PIPE,
            text=True,
        )
    device, *lines = run.stdout.splitlines() or [""]
    cases = list(csv.DictReader(lines, delimiter="\t"))
    if run.returncode or not cases:
        raise SystemExit(run.stdout if run.returncode else "no case has such a name")
    normal_us = {}
    for case in cases:
        case["us"] = float(case["us"])
        if case["data"] == "normal" and case["operation"] == "select":
            normal_us[shape_of(case)] = case["us"]
        case["normal_us"] = normal_us.get(shape_of(case))
        has_peer = case["operation"] in PEER_OPERATIONS and case["data"] in PEER_DATA
        if has_peer and all(map(importlib.util.find_spec, ("torch", "libtopk"))):
            theirs, ours = (
                replay_us(case, call) for call in python_calls(case, logits)
            )
            case["pytorch_ratio"] = theirs / ours
    print(f"{device}\n")
    print_table(cases)


if __name__ == "__main__":
    main()
