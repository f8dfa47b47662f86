"""`select` and `linear_select`, up to their operators."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict

from ._arguments import describe_reals, refuse_mask, small_array
from ._arrays import Framework
from ._frameworks import with_framework
from ._gradients import needed_outputs
from ._layout import axes_of
from ._operators import (
    INTEGERS,
    LINEAR_SELECT,
    LISTS,
    ROW_OPTIONS,
    SELECT,
    Arrays,
    Operator,
    Settings,
    Shape,
    integer,
    is_collective,
    real_type,
    rows_of,
    type_of,
)
from ._ranks import fails_on_all_ranks
from ._results import DEFAULT_K, DEFAULT_OUTPUTS, OUTPUTS, Result, names_in

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
    group: Any


KEYWORDS = frozenset(Options.__annotations__)
NEEDS = {
    "target_log_probability": "targets",
    "target_rank": "targets with one entry for each row",
    "sample": "uniforms",
}


def _add_row_arrays(
    framework: Framework,
    like: Any,
    arrays: Arrays,
    given: Arrays,
    rows: Shape,
    dtype: str,
) -> list[str]:
    """Returns the outputs that these arrays add."""
    added = []
    for name, values in given.items():
        if name != "target_values":
            own_type = type_of(name, dtype)
            arrays[name] = small_array(framework, name, values, like, own_type, rows)
    if "targets" in given:
        added.append("target_log_probability")
        if arrays["targets"].ndim == len(rows):
            added.append("target_rank")
        if "target_values" in given:
            form = real_type(dtype), arrays["targets"].shape
            arrays["target_values"] = small_array(
                framework, "target_values", given["target_values"], like, *form
            )
    return [*added, "sample"] if "uniforms" in given else added


def _checked_names(outputs: Iterable[str] | None, added: list[str]) -> list[str]:
    if outputs is None:
        return added + DEFAULT_OUTPUTS
    names = added
    for name in names_in(outputs):
        if name not in OUTPUTS:
            known = ", ".join(OUTPUTS)
            raise ValueError(f"outputs has {name!r}, which is none of {known}")
        if name not in names:
            if name in NEEDS:
                raise ValueError(f"the output {name} needs {NEEDS[name]}")
            names.append(name)
    return names


def _checked_k(
    k: int | None, columns: int, names: list[str], arrays: Arrays, settings: Settings
) -> Any:
    if k is None:
        if "top_p" in settings or "uniforms" in arrays:
            name = "top_p" if "top_p" in settings else "uniforms"
            raise ValueError(
                f"{name} applies to the best k, so give k: the row's length keeps all"
            )
        return DEFAULT_K if is_collective(settings) else max(min(DEFAULT_K, columns), 1)
    k = k if type(k) is int else integer("k", k)
    if k < 1:
        raise ValueError(f"k is {k}, but must be above 0")
    may_exceed = "comm" in settings or "group" in settings or "top_p" in settings
    if may_exceed or "lengths" in arrays or settings.get("ragged") or k <= columns:
        return k
    if any(name in LISTS for name in names):
        raise ValueError(f"k is {k}, more than the {columns} columns")
    return k


def _select(
    called: Operator,
    framework: Framework,
    arrays: Arrays,
    settings: Settings,
    options: Any,
    k: int | None,
    columns: int,
    shape: Shape,
    dtype: str,
) -> Result:
    """The shape and the type are those of the logits or the inputs."""
    given, added = {}, []
    for name, value in options.items():
        if name not in KEYWORDS:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is None:
            continue
        if name in ROW_OPTIONS:
            given[name] = value
        else:
            settings[name] = value
    if given:
        like = arrays[called.arrays[0]]
        rows = rows_of(shape, settings.get("axes", (-1,)))
        added = _add_row_arrays(framework, like, arrays, given, rows, dtype)
    names = _checked_names(settings.get("outputs"), added)
    settings["k"] = _checked_k(k, columns, names, arrays, settings)
    if "index_base" in settings and settings["index_base"] not in (0, 1):
        raise ValueError(f"index_base is {settings['index_base']}, but must be 0 or 1")

    is_traced = framework.is_traced(*arrays.values())
    # A group's ranks must make the same outputs, even if only some of them need a gradient.
    if not is_traced and "group" not in settings:
        settings["outputs"] = " ".join(names)
        return Result(**framework.run(called, arrays, settings))
    made = names + needed_outputs(names, settings)
    # torch.library.opcheck adds the other outputs to the first, so that must be real.
    reals = [name for name in made if name not in INTEGERS]
    settings["outputs"] = " ".join(reals + [name for name in made if name in INTEGERS])
    call = framework.apply if is_traced else framework.run
    outputs = call(called, arrays, settings)
    return Result(**{name: outputs[name] for name in names})


def _in_array_order(name: str, entries: Shape, axes: Shape) -> Shape:
    if len(entries) != len(axes):
        raise ValueError(f"{name} needs {len(axes)} entries, as axis has")
    return tuple(entries[axes.index(d)] for d in sorted(axes))


@fails_on_all_ranks
def select(
    logits: Any,
    k: int | None = None,
    *,
    axis: int | tuple[int, ...] | None = -1,
    first_column: int = 0,
    column_ids: Any = None,
    start: tuple[int, ...] | None = None,
    global_shape: tuple[int, ...] | None = None,
    **options: Unpack[Options],
) -> Result:
    """The k largest along an axis, with their softmax over the whole axis.

    k is 10, or the axis's length if that is less. Several axes, or None for all, count as one in
    C order. `Options` lists the other keywords, and `Result` the names that `outputs` may have.
    In PyTorch and JAX, the real outputs carry their gradients.
    """
    refuse_mask(logits, options)
    logits, framework = with_framework(logits, "logits")
    shape, dtype = describe_reals(framework, logits, "logits")
    axes = axes_of(axis, len(shape))
    arrays = {"logits": logits}
    settings: Settings = {"axes": tuple(sorted(axes)) if len(axes) > 1 else axes}
    if first_column:
        settings["first_column"] = first_column
    if start is not None:
        settings["start"] = _in_array_order("start", start, axes)
    if global_shape is not None:
        settings["global_shape"] = _in_array_order("global_shape", global_shape, axes)
    if column_ids is not None:
        sides = tuple(shape[d] for d in settings["axes"])
        arrays["column_ids"] = small_array(
            framework, "column_ids", column_ids, logits, "int64", sides
        )
    columns = 1
    for d in axes:
        columns *= shape[d]
    return _select(
        SELECT, framework, arrays, settings, options, k, columns, shape, dtype
    )


@fails_on_all_ranks
def linear_select(
    inputs: Any,
    weights: Any,
    k: int | None = None,
    *,
    first_column: int = 0,
    bias: Any = None,
    alpha: float = 1,
    beta: float = 1,
    softcap: float | None = None,
    **options: Unpack[Options],
) -> Result:
    """`select` on alpha * inputs @ weights.T + beta * bias, which is never stored whole."""
    inputs, framework = with_framework(inputs, "inputs")
    weights, other = with_framework(weights, "weights")
    if type(other) is not type(framework):
        framework.check(inputs, "inputs")
        other.check(weights, "weights")
        raise TypeError("inputs and weights must be of one library")
    inputs, weights = framework.autocast(inputs), framework.autocast(weights)
    shape, dtype = describe_reals(framework, inputs, "inputs")
    matrix, weight_type = describe_reals(framework, weights, "weights")
    if weight_type != dtype:
        raise TypeError(f"inputs holds {dtype}, but weights {weight_type}")
    if len(matrix) != 2 or not shape or matrix[1] != shape[-1]:
        raise ValueError(
            f"inputs has the shape {tuple(shape)} and weights {tuple(matrix)}, "
            "but they must be (..., depth) and (columns, depth)"
        )
    if alpha == 0:
        raise ValueError("alpha must not be 0")
    arrays = {"inputs": inputs, "weights": weights}
    settings: Settings = {"first_column": first_column, "alpha": alpha, "beta": beta}
    if softcap is not None:
        settings["softcap"] = softcap
    if bias is not None and beta != 0:
        bias, real = framework.autocast(bias), real_type(dtype)
        arrays["bias"] = small_array(framework, "bias", bias, inputs, real, matrix[:1])
    return _select(
        LINEAR_SELECT, framework, arrays, settings, options, k, matrix[0], shape, dtype
    )
