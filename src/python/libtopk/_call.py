"""Checks the options, makes the outputs, and calls the C library on a source."""

import dataclasses
import functools
import operator
import os
from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict

from . import _native
from ._frameworks import CPU
from ._sources import Source


class Options(TypedDict, total=False):
    """The keywords that both calls take. Most are fields of topk_options."""

    outputs: Iterable[str]
    temperature: float
    smallest: bool
    magnitude: bool
    renormalize: bool
    ragged: bool
    unsorted: bool
    top_p: float | None
    index_base: int
    targets: Any
    lengths: Any
    uniforms: Any
    target_values: Any
    threads: int | None
    memory: int
    comm: Any


@dataclasses.dataclass(slots=True, eq=False)
class Result:
    """The outputs, as in topk_output. Those that were not asked for are None."""

    indices: Any = None
    values: Any = None
    probabilities: Any = None
    log_probabilities: Any = None
    logsumexp: Any = None
    entropy: Any = None
    argmax: Any = None
    argmax_value: Any = None
    target_log_probability: Any = None
    target_rank: Any = None
    count: Any = None
    tail_probability: Any = None
    sample: Any = None


OUTPUTS = tuple(field.name for field in dataclasses.fields(Result))
LISTS = OUTPUTS[:4]
INTEGERS = ("indices", "argmax", "target_rank", "count", "sample")
NEEDS = {
    "target_log_probability": "targets",
    "target_rank": "targets",
    "sample": "uniforms",
}
# The options that have an entry for each selection, and whether that is an integer.
ARRAYS = {"targets": True, "lengths": True, "uniforms": False, "target_values": False}
DEFAULT_OUTPUTS = ("indices", "probabilities")
DEFAULT_K = 10
ALL_CORES = 0
HOST_MEMORY = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


class Outputs(NamedTuple):
    arrays: tuple[tuple[str, str, bool], ...]  # name, type, and whether it is a list
    entry_bytes: int  # of all the lists, for each of their k entries
    other_bytes: int  # of all the others, for each selection


def names_in(outputs: Iterable[str]) -> tuple[str, ...]:
    return (outputs,) if isinstance(outputs, str) else tuple(outputs)


@functools.lru_cache(maxsize=256)
def _outputs_for(names: tuple[str, ...], arrays: tuple[str, ...], real: str) -> Outputs:
    """The outputs that are named, and those that the arrays among the options add."""
    for name in names:
        if name not in OUTPUTS:
            raise ValueError(
                f"outputs has {name!r}, which is none of {', '.join(OUTPUTS)}"
            )
        if name in NEEDS and NEEDS[name] not in arrays:
            raise ValueError(f"the output {name} needs {NEEDS[name]}")
    wanted = tuple(
        (name, "int64" if name in INTEGERS else real, name in LISTS)
        for name in OUTPUTS
        if name in names or NEEDS.get(name) in arrays
    )
    sizes = {name: 4 if dtype == "float32" else 8 for name, dtype, _ in wanted}
    entry_bytes = sum(sizes.get(name, 0) for name in LISTS)
    return Outputs(wanted, entry_bytes, sum(sizes.values()) - entry_bytes)


def _default_k(source: Source, options: dict[str, Any], is_collective: bool) -> int:
    for name in ("top_p", "uniforms"):
        if options.get(name) is not None:
            raise ValueError(
                f"{name} applies to the best k, so give k: the row's length keeps all"
            )
    return DEFAULT_K if is_collective else max(min(DEFAULT_K, source.columns), 1)


def _check_size(
    source: Source,
    k: int,
    options: dict[str, Any],
    outputs: Outputs,
    is_collective: bool,
) -> None:
    """Refuses a call before anything is allocated for it."""
    if k < 1:
        raise ValueError(f"k is {k}, but must be above 0")
    if k > source.columns and outputs.entry_bytes and not is_collective:
        is_cut = options.get("top_p") is not None or options.get("lengths") is not None
        if not (is_cut or options.get("ragged")):
            raise ValueError(f"k is {k}, more than the {source.columns} columns")
    # A broadcast array can have any size, and Linux may grant memory that it cannot supply.
    selection_bytes = k * outputs.entry_bytes + outputs.other_bytes
    needed = source.layout.selections * selection_bytes + source.copied_bytes
    if needed > HOST_MEMORY and source.view.device == CPU:
        raise MemoryError(
            f"the outputs and copies need {needed} bytes, but the machine has {HOST_MEMORY}"
        )


def call(source: Source, k: int | None, options: Any) -> Result:
    """Turns the dictionary of Options into the library's, which refuses unknown keys."""
    framework, layout, device = source.framework, source.layout, source.view.device
    ranks = options.pop("comm", None)
    names = names_in(options.pop("outputs", DEFAULT_OUTPUTS))
    given: tuple[str, ...] = ()
    for name in options:
        if name in ARRAYS and options[name] is not None:
            given += (name,)
    outputs = _outputs_for(names, given, source.real)

    is_collective = ranks is not None
    k = _default_k(source, options, is_collective) if k is None else operator.index(k)
    _check_size(source, k, options, outputs, is_collective)
    if options.get("index_base", 0) not in (0, 1):
        raise ValueError(f"index_base is {options['index_base']}, but must be 0 or 1")
    if device == CPU and options.get("threads") is None:
        options["threads"] = framework.threads() or (1 if is_collective else ALL_CORES)
    options["k"] = k
    for name in given:
        dtype = "int64" if ARRAYS[name] else source.real
        options[name] = source.take(
            name, options[name], dtype, layout.row_shape, layout.stored_order
        )

    arrays, addresses = {}, {}
    list_shape = (*layout.outer_shape, k, *layout.inner_shape)
    for name, dtype, is_list in outputs.arrays:
        shape = list_shape if is_list else layout.outer_shape + layout.inner_shape
        arrays[name], addresses[name] = framework.empty(source.array, shape, dtype)
    packed = _native.pack(
        device,
        framework.stream(device),
        framework.waits,
        source.is_linear,
        source.fields(),
        options,
        addresses,
    )
    (ranks.run if is_collective else _native.run)(packed)

    if layout.list_order:
        with framework.scope(source.array):
            for name, _, is_list in outputs.arrays:
                if order := layout.list_order if is_list else layout.row_order:
                    arrays[name] = framework.permute(arrays[name], order)
    return Result(**arrays)
