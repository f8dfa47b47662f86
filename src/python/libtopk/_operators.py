"""Describes the C calls as operators, for PyTorch and JAX to register.

An operator takes arrays and settings, and returns the arrays that the setting `outputs` names. Most
of the names are keys of fields.c.
"""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

Shape = tuple[int, ...]
Arrays = dict[str, Any]
Settings = dict[str, Any]

# The topk_type and the size of each type of logits.
TYPES = {"float32": (1, 4), "float64": (2, 8), "float16": (3, 2), "bfloat16": (4, 2)}

# These say what an array holds, by its name. Any other has one real for each row.
LISTS = (
    *("indices", "values", "probabilities", "log_probabilities"),
    *("uncut_indices", "uncut_probabilities"),
)
FOR_EACH_TARGET = (
    *("targets", "target_values", "target_log_probability"),
    *("found_values", "value_gradients"),
)
SAME_FOR_ALL_ROWS = ("column_ids", "weights", "bias")
INTEGERS = (
    *("indices", "uncut_indices", "argmax", "target_rank", "count", "sample"),
    *("targets", "lengths", "column_ids", "top_ks"),
)

SETTING_TYPES = {
    "outputs": "text",  # their names, with spaces between
    "k": "integer",
    "temperature": "real",
    "smallest": "flag",
    "magnitude": "flag",
    "renormalize": "flag",
    "ragged": "flag",
    "unsorted": "flag",
    "top_p": "real",
    "index_base": "integer",
    "first_column": "integer",
    "threads": "integer",
    "memory": "integer",
    "comm": "integer",  # a Fortran handle
    "group": "text",  # a process group's name
    "axes": "integers",  # in ascending order
    "start": "integers",
    "global_shape": "integers",
    "alpha": "real",
    "beta": "real",
    "softcap": "real",
    "top_k": "integer",
    "min_p": "real",
}


class Function:
    """The values of topk_python_function."""

    SELECT, LOOK_UP, BACKWARD, SAMPLE, PACK, UNPACK = range(6)


class Operator(NamedTuple):
    name: str
    function: int
    arrays: tuple[str, ...]  # Only the first must be given.
    settings: tuple[str, ...]


ROW_OPTIONS = ("targets", "target_values", "lengths", "uniforms")
_LAYER = ("inputs", "weights", "bias")
_OF_BOTH = (
    *("outputs", "k", "temperature", "smallest", "magnitude", "renormalize"),
    *("ragged", "unsorted", "top_p", "index_base", "first_column"),
    *("threads", "memory", "comm", "group"),
)
_LOGITS_SETTINGS = (*_OF_BOTH, "axes", "start", "global_shape")
_LAYER_SETTINGS = (*_OF_BOTH, "alpha", "beta", "softcap")

SELECT = Operator(
    "select", Function.SELECT, ("logits", "column_ids", *ROW_OPTIONS), _LOGITS_SETTINGS
)
LINEAR_SELECT = Operator(
    "linear_select", Function.SELECT, (*_LAYER, *ROW_OPTIONS), _LAYER_SETTINGS
)
LINEAR_LOOK_UP = Operator(
    "linear_look_up", Function.LOOK_UP, (*_LAYER, "targets"), _LAYER_SETTINGS
)
# The targets of a backward pass are the indices that value_gradients belong to.
LINEAR_BACKWARD = Operator(
    "linear_backward",
    Function.BACKWARD,
    (
        *(*_LAYER, "lengths", "logsumexp", "entropy", "targets"),
        *("value_gradients", "logsumexp_gradients", "entropy_gradients"),
    ),
    _LAYER_SETTINGS,
)
SAMPLE = Operator(
    "sample",
    Function.SAMPLE,
    ("logits", "uniforms", "temperatures", "top_ks", "top_ps", "min_ps"),
    ("outputs", "temperature", "top_k", "top_p", "min_p", "threads", "memory"),
)
OPERATORS = (SELECT, LINEAR_SELECT, LINEAR_LOOK_UP, LINEAR_BACKWARD, SAMPLE)


def is_collective(settings: Settings) -> bool:
    return "comm" in settings or "group" in settings


def real_type(dtype: str) -> str:
    return "float64" if dtype == "float64" else "float32"


def type_of(name: str, dtype: str) -> str:
    """An array's type in a call whose logits or layer have the given one."""
    if name in ("weights", "input_gradients", "weight_gradients"):
        return dtype
    return "int64" if name in INTEGERS else real_type(dtype)


def shape_of(
    name: str, outer: Shape, inner: Shape, k: int, shapes: dict[str, Shape]
) -> Shape:
    """An array's shape, given the rows' dimensions before and after the axis."""
    if name in LISTS:
        return (*outer, k, *inner)
    if name in FOR_EACH_TARGET:
        return (*outer, *inner, *shapes["targets"][len(outer) + len(inner) :])
    if name == "input_gradients":
        return shapes["inputs"]
    if name in ("weights", "weight_gradients"):
        return (shapes["weights"][0], shapes["inputs"][-1])
    if name in ("bias", "bias_gradients"):
        return shapes["weights"][:1]
    return (*outer, *inner)


def rows_of(shape: Shape, axes: Shape) -> Shape:
    """The shape without the axes, which are in ascending order."""
    rows = list(shape)
    for axis in axes[::-1]:
        rows.pop(axis)
    return tuple(rows)


def outputs_of(
    called: Operator, shapes: dict[str, Shape], dtype: str, settings: Settings
) -> dict[str, tuple[Shape, str]]:
    """The shape and the type of each output."""
    shape = shapes[called.arrays[0]]
    axes = settings.get("axes") or (len(shape) - 1,)
    rows, k = rows_of(shape, axes), settings.get("k", 0)
    outer, inner = rows[: axes[0]], rows[axes[0] :]
    return {
        name: (shape_of(name, outer, inner, k, shapes), type_of(name, dtype))
        for name in settings["outputs"].split()
    }


def batches_as_rows(called: Operator, batched: Iterable[str]) -> bool:
    """Tells whether a batch of calls can be one call with a new first dimension."""
    sums_over_rows = called is LINEAR_BACKWARD
    return not sums_over_rows and not any(name in SAME_FOR_ALL_ROWS for name in batched)


def with_batch(settings: Settings) -> Settings:
    """The settings of that one call."""
    if not settings.get("axes"):
        return settings
    return settings | {"axes": tuple(axis + 1 for axis in settings["axes"])}


def integer(name: str, value: Any) -> Any:
    """Leaves PyTorch's symbolic integers as they are, so that they stay symbolic."""
    if isinstance(value, int) or type(value).__name__ == "SymInt":
        return value
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}, but must be of an integer type")
    return operator.index(value)


def _as_builtin(name: str, value: Any) -> Any:
    kind = SETTING_TYPES[name]
    if kind == "integer":
        return integer(name, value)
    if kind == "integers":
        return tuple(integer(name, entry) for entry in value)
    if kind == "real" and not isinstance(value, float):
        if isinstance(value, str) or getattr(value, "requires_grad", False):
            raise TypeError(f"{name} is {value!r}, but must be a plain number")
        return float(value)
    return bool(value) if kind == "flag" else value


def as_builtins(settings: Settings) -> Settings:
    """The settings that are given, in Python's own types, which a traced program can hold."""
    return {
        name: _as_builtin(name, value)
        for name, value in settings.items()
        if value is not None
    }
