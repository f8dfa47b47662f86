"""Makes the outputs, and calls the C library on a source."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any

from . import _native
from ._sources import Source, positive


@dataclasses.dataclass(slots=True, eq=False)
class Result:
    """The outputs, as in topk_output. Those that were not asked for are None."""

    indices: Any
    values: Any
    probabilities: Any
    log_probabilities: Any
    logsumexp: Any
    entropy: Any
    argmax: Any
    argmax_value: Any
    target_log_probability: Any
    target_rank: Any
    count: Any
    tail_probability: Any
    sample: Any


NAMES = tuple(field.name for field in dataclasses.fields(Result))
LISTS = NAMES[:4]
INTEGERS = ("indices", "argmax", "target_rank", "count", "sample")
WITH_K = {*LISTS, "count", "tail_probability", "sample"}
NEEDS = {
    "target_log_probability": "targets",
    "target_rank": "targets",
    "sample": "uniforms",
}


@functools.lru_cache(maxsize=256)
def _fields_of(
    names: tuple[str, ...], real: str, has_targets: bool, has_uniforms: bool
) -> tuple[tuple[tuple[int, str, bool], ...], bool]:
    """Each output's number, its type and whether it is a list; and whether any needs k."""
    given = {"targets": has_targets, "uniforms": has_uniforms}
    for name in names:
        if name not in NAMES:
            raise ValueError(
                f"outputs has {name!r}, which is none of {', '.join(NAMES)}"
            )
        if name in NEEDS and not given[NEEDS[name]]:
            raise ValueError(f"the output {name} needs {NEEDS[name]}")
    wanted = {*names, *(name for name, need in NEEDS.items() if given[need])}
    fields = tuple(
        (NAMES.index(name), "int64" if name in INTEGERS else real, name in LISTS)
        for name in sorted(wanted)
    )
    return fields, bool(wanted & WITH_K)


def _moved(addresses: list[int], sizes: list[int], selections: int) -> list[int]:
    pairs = zip(addresses, sizes, strict=True)
    return [address and address + size * selections for address, size in pairs]


def call(
    make_source: Callable[..., Source],
    arguments: tuple[object, ...],
    k: int | None,
    /,
    *,
    outputs: Iterable[str] = ("indices", "probabilities"),
    temperature: float = 1,
    smallest: bool = False,
    magnitude: bool = False,
    renormalize: bool = False,
    ragged: bool = False,
    unsorted: bool = False,
    top_p: float | None = None,
    index_base: int = 0,
    targets: Any = None,
    lengths: Any = None,
    uniforms: Any = None,
    target_values: Any = None,
    threads: int | None = None,
    memory: int = 1 << 30,
    comm: Any = None,
) -> Result:
    is_collective = comm is not None
    if is_collective and not hasattr(comm, "py2f"):
        raise TypeError(
            f"comm is a {type(comm).__name__}, not a communicator of mpi4py"
        )
    try:
        source = make_source(is_collective, *arguments)
        framework, layout, real = source.framework, source.layout, source.real
        names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
        fields, needs_k = _fields_of(
            names, real, targets is not None, uniforms is not None
        )
        if k is None:
            k = 10 if is_collective else max(min(10, source.columns), 1)
        positive("k", operator.index(k))
        may_exceed = is_collective or ragged or top_p is not None or lengths is not None
        if (
            k > source.columns and needs_k and not may_exceed
        ):  # before allocating for it
            raise ValueError(f"k is {k}, more than the {source.columns} columns")
        if index_base not in (0, 1):
            raise ValueError(f"index_base is {index_base}, but must be 0 or 1")
        options = (
            k,
            positive("temperature", temperature),
            0 if top_p is None else positive("top_p", top_p),
            index_base,
            smallest,
            magnitude,
            renormalize,
            ragged,
            unsorted,
        )
        take = source.take_for_rows
        given = [
            0 if targets is None else take("targets", targets, "int64"),
            0 if lengths is None else take("lengths", lengths, "int64"),
            0 if uniforms is None else take("uniforms", uniforms, real),
            0 if target_values is None else take("target_values", target_values, real),
        ]
        arrays: list[Any] = [None] * len(NAMES)
        addresses = [0] * len(NAMES)
        row_shape = layout.outer_shape + layout.inner_shape
        list_shape = (*layout.outer_shape, k, *layout.inner_shape)
        for field, dtype, is_list in fields:
            shape = list_shape if is_list else row_shape
            arrays[field], addresses[field] = framework.empty(
                source.array, shape, dtype
            )
        device = source.view.device
        placement = (
            device,
            framework.stream(device),
            framework.waits,
            int(is_collective) if threads is None else threads,
            memory,
            is_collective,
            comm.py2f() if is_collective else 0,
        )
    except Exception as error:
        if is_collective:  # The other ranks would wait for ever.
            _native.refuse(comm.py2f(), str(error))
        raise

    for nth, offset in enumerate(layout.offsets):
        if nth:
            size, selections = (
                8 if real == "float64" else 4,
                layout.rows * layout.inner_count,
            )
            given = _moved(given, [8, 8, size, size], selections)
            sizes = [
                (8 if name in INTEGERS else size) * (k if name in LISTS else 1)
                for name in NAMES
            ]
            addresses = _moved(addresses, sizes, selections)
        data = source.address + offset * source.element_size
        _native.run(
            placement, source.is_linear, data, source.fields, options, given, addresses
        )
    if layout.list_order:
        with framework.scope(source.array):
            for field, _, is_list in fields:
                if order := layout.list_order if is_list else layout.row_order:
                    arrays[field] = framework.permute(arrays[field], order)
    return Result(*arrays)
