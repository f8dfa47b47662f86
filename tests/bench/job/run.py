"""Times the topk program beside its yardsticks. Run it through `make bench-job`."""

import argparse
import importlib.util
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
FEED = "tests/bench/job/feed_bench"
ROWS, COLUMNS, K = 32768, 131072, 64
CORES = len(os.sched_getaffinity(0))
THREADS = min(8, CORES)
SIZES = {"bf16": 2, "f32": 4}


@dataclass
class Timing:
    seconds: float  # once started
    whole_seconds: float
    peak_mib: float  # of the largest process
    said: str


@dataclass
class Sample:
    path: Path
    shape: str
    gigabytes: float


def execute(*command):
    """The seconds are those of the whole process, until the caller knows better."""
    command = [str(word) for word in command]
    start = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    said = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{shlex.join(command)} failed:\n{said}")
    return Timing(seconds, seconds, usage.ru_maxrss / 1024, said)


def yardstick(*command):
    timing = execute(*command)
    timing.seconds = float(timing.said.split()[-1])
    return timing


def evict(sample):
    with open(sample.path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def report(name, sample, timing, remark=""):
    print(
        f"  {name:40}{timing.seconds:9.3f}{sample.gigabytes / timing.seconds:8.2f}"
        f"{timing.whole_seconds:9.2f}{timing.peak_mib:9.0f}  {remark}",
        flush=True,
    )


class Bench:
    def __init__(self, folder, options):
        self.folder, self.options = Path(folder), options
        self.output = self.folder / "top.h5"

    def sample(self, sides, *layout, name="logits.h5", kind="bf16"):
        path, shape = self.folder / name, "x".join(map(str, sides))
        path.unlink(missing_ok=True)
        execute("./topk-sample", "--type", kind, *layout, shape, path)
        # Or writing it back would go on during the timings.
        with open(path, "rb") as file:
            os.fsync(file.fileno())
        return Sample(path, shape, SIZES[kind] * math.prod(sides) / 1e9)

    def scaled(self, size):
        return math.ceil(size * self.options.scale)

    def topk_once(self, sample, *options, ranks=1, k=K):
        launcher = [*shlex.split(os.environ["MPIEXEC"]), "-n", ranks] * (ranks > 1)
        self.output.unlink(missing_ok=True)
        options += tuple(shlex.split(self.options.topk))
        timing = execute(
            *launcher, "./topk", "-k", k, *options, sample.path, self.output
        )
        timing.seconds = float(re.search(r"GB in ([\d.]+) s", timing.said)[1])
        if self.options.verbose:
            print(timing.said, flush=True)
        return timing

    def topk(self, *arguments, **keywords):
        runs = [
            self.topk_once(*arguments, **keywords) for _ in range(self.options.runs)
        ]
        best = min(runs, key=lambda run: run.seconds)
        best.whole_seconds = min(run.whole_seconds for run in runs)
        return best

    def script(self, sample):
        if not all(importlib.util.find_spec(name) for name in ("h5py", "torch")):
            print(f"  {sys.executable} lacks h5py or torch: name another in PYTHON")
            return None
        command = sys.executable, HERE / "torch_job.py", K
        output = self.folder / "torch.h5"
        # The first run brings PyTorch's own files into the page cache.
        execute(*command, self.sample((1, COLUMNS), name="row.h5").path, output)
        timing = yardstick(*command, sample.path, output)
        report("h5py + PyTorch", sample, timing)
        return timing

    def contiguous(self):
        sample = self.sample((self.scaled(ROWS), COLUMNS))
        print(f"contiguous, {sample.shape}, in the page cache")
        bare = math.inf
        for threads in sorted({THREADS, min(16, CORES)}):
            timing = yardstick(FEED, "bare", sample.path, threads, 3)
            report(f"bare read and copy, {threads} threads", sample, timing)
            bare = min(bare, timing.seconds)
        script = self.script(sample)
        for ranks, split in (1, "auto"), (4, "rows"), (4, "columns"):
            timing = self.topk(sample, "--split", split, ranks=ranks)
            remark = f"{bare / timing.seconds:.0%} of bare"
            if script:
                gain = script.whole_seconds / timing.whole_seconds
                remark += f"; process {gain:.1f} x as fast as the script"
                outputs = self.output, self.folder / "torch.h5"
                execute(sys.executable, HERE / "compare.py", *outputs)
            report(f"topk -n {ranks} --split {split}", sample, timing, remark)

    def split(self, sample, k, device, ranks):
        one = self.topk(sample, "--device", device, k=k)
        report(f"k = {k}, --device {device}, 1 rank", sample, one)
        options = "--device", device, "--split", "columns"
        split = self.topk(sample, *options, ranks=ranks, k=k)
        share = f"{one.seconds / split.seconds:.0%} of 1 rank"
        report(f"  {ranks} ranks, --split columns", sample, split, share)

    def splits(self):
        sample = self.sample((self.scaled(16384), 151936))
        print(f"contiguous, {sample.shape}, in the page cache")
        threads = min(16, CORES)
        bare = yardstick(FEED, "bare", sample.path, threads, 3)
        report(f"bare read and copy, {threads} threads", sample, bare)
        self.split(sample, K, "auto", 4)
        self.split(sample, 1024, "auto", 4)
        self.split(sample, K, "cpu", max(threads, 2))
        sample = self.sample((self.scaled(10**6), 1000), kind="f32")
        print(f"contiguous, {sample.shape} f32, in the page cache")
        self.split(sample, 5, "auto", 4)

    def weights(self):
        depth, columns, total = 4096, 151936, self.scaled(2**20)
        head = self.sample((columns, depth), name="weights.h5")
        rows = min(total, 65536)
        sample = self.sample((rows, depth))
        # Naming one file several times makes a long job from a small file.
        copies, band = total // rows, min(rows, 4096)
        sample.gigabytes *= copies
        print(f"--weights of {head.shape}, {copies * rows} rows, in the page cache")
        passes = max(total // band // 2, 1)
        call = yardstick(FEED, "linear", sample.path, head.path, band, K, passes)
        library = band / call.seconds
        print(
            f"  {f'topk_linear_select, {band} rows':40}{call.seconds:9.4f}  {library:.0f} rows/s"
        )
        options = ["--weights", "logits", "--weights-file", head.path]
        options += [
            "--temperature",
            3 * math.sqrt(depth),
            *[sample.path] * (copies - 1),
        ]
        small = "--index-type", "int32", "--real-type", "f16"
        for name, types in ("topk", ()), ("topk, stored as int32 and f16", small):
            timing = self.topk(sample, *options, *types)
            rate = copies * rows / timing.seconds
            remark = f"{rate:.0f} rows/s, {rate / library:.0%} of the library"
            report(name, sample, timing, remark)

    def startup(self):
        sample = self.sample((1, 1000))
        runs = range(self.options.runs)
        print("start-up, on one short row")
        alone = min(yardstick(FEED, "start").seconds for _ in runs)
        print(f"  {'the device alone':40}{alone:9.3f}")
        seconds = {}
        for device in "cpu", "auto":
            said = (self.topk_once(sample, "--device", device).said for _ in runs)
            pattern = r"after ([\d.]+) s of start-up"
            seconds[device] = min(float(re.search(pattern, text)[1]) for text in said)
        longer, both = max(alone, seconds["cpu"]), alone + seconds["cpu"]
        print(f"  {'MPI and files: topk --device cpu':40}{seconds['cpu']:9.3f}")
        print(
            f"  {'topk --device auto':40}{seconds['auto']:9.3f}"
            f"  {seconds['auto'] / longer:.2f} x the longer, "
            f"{seconds['auto'] / both:.2f} x the sum"
        )

    def chunks_beside_contiguous(self, sides, chunks, k):
        plain = None
        for layout in (), ("--chunks", chunks):
            sample = self.sample(sides, *layout, kind="f32")
            timing = self.topk(sample, "--axis", 0, k=k)
            remark = plain and f"{timing.seconds / plain.seconds:.2f} x contiguous"
            name = f"chunks of {chunks}" if layout else f"{sample.shape}, k = {k}"
            report(name, sample, timing, remark or "")
            plain = plain or timing

    def steps(self):
        print("f32, along the first axis")
        sides, chunks = (max(self.scaled(730), 10), 721, 1440), "1x721x1440"
        self.chunks_beside_contiguous(sides, chunks, 10)
        sample = self.sample(sides, "--chunks", chunks, "--gzip", 1, kind="f32")
        # Its batches are whole chunks, so this job decompresses the file just once.
        once = self.topk(sample, "--axis", "all", "--outputs", "argmax", k=1)
        report("the same with gzip, decompressed once", sample, once)
        timing = self.topk(sample, "--axis", 0, k=10)
        remark = f"{timing.seconds / once.seconds:.2f} x one decompression"
        report("the same with gzip", sample, timing, remark)
        self.chunks_beside_contiguous((20, 1000, 300), "20x1000x1", 3)

    def layouts(self):
        if not importlib.util.find_spec("h5py"):
            print(f"  {sys.executable} lacks h5py: name another in PYTHON")
            return
        script = sys.executable, HERE / "layouts.py"
        count = max(self.scaled(2000), 3)
        print(f"a virtual dataset of {count} files, along the first axis, k = 3")
        execute(*script, "sources", self.folder, count)
        sample = Sample(self.folder / "virtual.h5", "", count * 4e4 / 1e9)
        numpy = yardstick(*script, "numpy", self.folder)
        report("h5py + NumPy", sample, numpy)
        timing = self.topk(sample, "--axis", 0, "--memory", "64M", k=3)
        remark = f"process {numpy.whole_seconds / timing.whole_seconds:.1f} x as fast"
        report("topk --memory 64M", sample, timing, remark)

        rows = self.scaled(2048)
        print(f"{rows}x65536 f32 with masks, on the CPU")
        sample = Sample(self.folder / "masks.h5", "", rows * 65536 * 4 / 1e9)
        execute(*script, "masks", sample.path, rows)
        one = self.topk(sample, "--device", "cpu", "-d", "fill")
        report("_FillValue", sample, one)
        both = self.topk(sample, "--device", "cpu", "-d", "both")
        remark = f"{both.seconds / one.seconds:.2f} x _FillValue"
        report("and an equal missing_value", sample, both, remark)

        print("10^8 declared chunks")
        sample = Sample(self.folder / "sparse.h5", "", 4e5 / 1e9)
        execute(*script, "sparse", sample.path)
        report(
            "the first row",
            sample,
            self.topk(sample, "--rows", "0:1", "--unwritten", "fill"),
        )

    def cold(self):
        sample = self.sample((self.scaled(ROWS / 4), COLUMNS))
        print(f"contiguous, {sample.shape}, dropped from the page cache")
        evict(sample)
        bare = yardstick(FEED, "bare", sample.path, THREADS, 1)
        report(f"bare read and copy, {THREADS} threads", sample, bare)
        evict(sample)
        timing = self.topk_once(sample)
        report("topk", sample, timing, f"{bare.seconds / timing.seconds:.0%} of bare")

    def chunked(self):
        rows = max(self.scaled(ROWS / 8), 391)
        for name, layout in ("gzip and shuffle", ("--gzip", 1)), ("no filter", ()):
            sample = self.sample((rows, COLUMNS), "--chunks", "391x393", *layout)
            print(f"chunks of 391x393, {name}, {sample.shape}")
            serial = yardstick(FEED, "h5dread", sample.path)
            report("H5Dread, 1 thread", sample, serial)
            timing = self.topk(sample, "--threads", THREADS)
            gain = f"{serial.seconds / timing.seconds:.1f} x H5Dread"
            report(f"topk --threads {THREADS}", sample, timing, gain)

    def tenfold(self, title, rows, columns, *layout, k=K):
        print(f"{title}, --memory 256M")
        before = None
        for size in rows, 10 * rows:
            sample = self.sample((size, columns), *layout)
            timing = self.topk_once(sample, "--memory", "256M", k=k)
            remark = before and (
                f"time x {timing.seconds / before.seconds:.1f}, "
                f"memory {timing.peak_mib - before.peak_mib:+.0f} MiB"
            )
            report(f"topk, {sample.shape}", sample, timing, remark or "")
            before = timing

    def growth(self):
        self.tenfold("long rows", self.scaled(ROWS / 10), COLUMNS)
        self.tenfold("short rows, k = 3", self.scaled(2_000_000), 19, k=3)
        width = self.scaled(1024)
        layout = "--chunks", f"4x{width}", "--gzip", 1
        self.tenfold("10,000 and 100,000 gzip chunks", 400, 100 * width, *layout)


def main():
    parts = ["contiguous", "splits", "startup", "cold", "chunked"]
    parts += ["steps", "layouts", "growth", "weights"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default all")
    parser.add_argument("--scale", type=float, default=1, help="1 means 8 GiB")
    parser.add_argument("--runs", type=int, default=2, help="the best one counts")
    parser.add_argument("--folder", default=".", help="on the disk to be measured")
    parser.add_argument("--topk", default="", help="more options, as --topk='-a -b'")
    parser.add_argument("--verbose", action="store_true", help="show topk's summaries")
    options = parser.parse_args()
    if set(options.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    print(f"{CORES} cores; bf16 and k = {K} unless named. Seconds leave out start-up.")
    print(f"{'seconds':>51}{'GB/s':>8}{'process':>9}{'peak MiB':>9}")
    with tempfile.TemporaryDirectory(prefix="bench-job.", dir=options.folder) as folder:
        for part in options.parts or parts:
            start = time.perf_counter()
            getattr(Bench(folder, options), part)()
            print(f"({part} took {time.perf_counter() - start:.0f} s)\n", flush=True)


if __name__ == "__main__":
    main()
