"""Fails if the product's includes form a cycle between files or between folders.

A source file and its header count as one file.
"""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

ROOTS = [Path(root) for root in ("src", "src/include", "mpi", "kernels", "jobs/topk")]

files: defaultdict[Path, set[Path]] = defaultdict(set)
folders: defaultdict[Path, set[Path]] = defaultdict(set)
for path in map(Path, sys.argv[1:]):
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        places = [root / name for root in (path.parent, *ROOTS)]
        header = next((place for place in places if place.exists()), path)
        files[path.with_suffix("")] |= {header.with_suffix("")} - {path.with_suffix("")}
        folders[path.parent] |= {header.parent} - {path.parent}

for graph in files, folders:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        sys.exit("a cycle: " + " <- ".join(map(str, error.args[1])))
