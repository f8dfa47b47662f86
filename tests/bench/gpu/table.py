"""Runs gpu_bench, times torch.topk if PyTorch is installed, and prints a table."""

import argparse
import csv
import importlib.util
import itertools
import statistics
import subprocess
import tempfile

TYPES = {"f32": "float32", "bf16": "bfloat16", "f16": "float16", "f64": "float64"}
SMALL_BYTES = 100_000_000
PEER_OPERATIONS = ("select", "unsorted", "argmax")
PEER_DATA = ("normal", "real-logits")


def torch_call(case, logits):
    """Returns PyTorch's selection for the case, which takes no softmax."""
    import torch

    rows, columns, inner, k = (int(case[n]) for n in ("rows", "columns", "inner", "k"))
    dtype = getattr(torch, TYPES[case["type"]])
    if case["data"] == "real-logits":
        x = torch.frombuffer(logits, dtype=dtype).view(-1, columns).cuda()
        x = x[torch.arange(rows) % len(x)]
    else:
        x = torch.empty(rows, columns, inner, dtype=dtype, device="cuda")
        x = x.normal_(0, 3).squeeze(2)
    if case["operation"] == "argmax":
        return lambda: x.argmax(1)
    return lambda: x.topk(k, 1, sorted=case["operation"] == "select")


def replay_us(case, call):
    """Times graph replays, as gpu_bench does."""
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


def print_table(cases):
    print(
        "| case | kernel | µs | GB/s | ÷ bare read | torch.topk ÷ ours | CUB ÷ ours |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for case in cases:
        us = float(case["us"])
        peers = [case.get("torch_us", 0) / us, float(case["cub_us"]) / us]
        cells = [
            case["case"],
            case["kernel"],
            f"{us:.{1 if us < 100 else 0}f}",
            f"{int(case['bytes']) / us / 1e3:.0f}",
            f"{us / float(case['read_us']):.2f}",
            *(f"{peer:.1f}" if peer else "" for peer in peers),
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
    for case in cases:
        has_peer = case["operation"] in PEER_OPERATIONS and case["data"] in PEER_DATA
        if has_peer and importlib.util.find_spec("torch"):
            case["torch_us"] = replay_us(case, torch_call(case, logits))
    print(f"{device}\n")
    print_table(cases)


if __name__ == "__main__":
    main()
