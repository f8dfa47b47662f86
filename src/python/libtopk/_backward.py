"""The backward passes, in operations that PyTorch and JAX share. A layer's ends in the C library."""

import math
from typing import Any

from ._arrays import Framework
from ._gradients import Gradients, reduce
from ._operators import (
    FOR_EACH_TARGET,
    LINEAR_BACKWARD,
    LINEAR_LOOK_UP,
    LINEAR_SELECT,
    LISTS,
    SAME_FOR_ALL_ROWS,
    SAMPLE,
    SELECT,
    Arrays,
    Operator,
    Settings,
    is_collective,
    real_type,
)

GRADIENT_NAMES = {
    "inputs": "input_gradients",
    "weights": "weight_gradients",
    "bias": "bias_gradients",
}


class Differentiating(Framework):
    """A library that computes gradients."""

    def arange(self, count: int, like: Any) -> Any:
        raise NotImplementedError

    def add_at(self, array: Any, columns: Any, amounts: Any) -> Any:
        """A copy of the array with the amounts added along its last dimension."""
        raise NotImplementedError


def _ordered(xp: Any, settings: Settings, x: Any) -> Any:
    """The scores before the temperature divides them."""
    compared = xp.abs(x) if settings.get("magnitude") else x
    return -compared if settings.get("smallest") else compared


def _slopes(xp: Any, settings: Settings, x: Any) -> Any:
    """The derivative of the scores. Only `magnitude` needs x."""
    slope = (-1 if settings.get("smallest") else 1) / settings.get("temperature", 1)
    return xp.sign(x) * slope if settings.get("magnitude") else slope


def _ids_of(
    framework: Differentiating, arrays: Arrays, settings: Settings
) -> Any | None:
    """Each column's global index, counted from 0, unless first_column alone places them."""
    xp, logits = framework.xp, arrays["logits"]
    if "column_ids" in arrays:
        return xp.reshape(arrays["column_ids"], (-1,))
    place: Settings = {
        name: settings[name] for name in ("start", "global_shape") if name in settings
    }
    if not place:
        return None
    # Equal values come in the order of their indices, so the library lists a block's.
    sides = tuple(logits.shape[axis] for axis in settings["axes"])
    cells = math.prod(sides)
    zeros = xp.zeros_like(framework.arange(cells, logits), dtype=xp.float32)
    place |= {"outputs": "indices", "k": cells, "axes": tuple(range(len(sides)))}
    return framework.apply(SELECT, {"logits": xp.reshape(zeros, sides)}, place)[
        "indices"
    ]


def _columns_at(xp: Any, positions: Any, ids: Any) -> Any:
    """The columns that have these ids, or -1."""
    order = xp.argsort(ids)
    columns = order[xp.clip(xp.searchsorted(ids[order], positions), 0, len(ids) - 1)]
    return xp.where((ids[columns] == positions) & (positions >= 0), columns, -1)


def _of_whole_rows(
    xp: Any, settings: Settings, saved: Arrays, found: Gradients, x: Any, is_kept: Any
) -> Any:
    """The gradient of x that comes through logsumexp and the entropy."""
    ordered, temperature = _ordered(xp, settings, x), settings.get("temperature", 1)
    is_kept = is_kept & (ordered != -math.inf)
    ordered = xp.where(is_kept, ordered, -math.inf)
    peak = xp.amax(ordered, axis=-1, keepdims=True)
    peak = xp.where(peak == -math.inf, 0, peak)
    gaps = (ordered - peak) / temperature
    if is_collective(settings):
        log_sum = saved["logsumexp"] - peak / temperature
    else:  # The rounded logsumexp would cost digits where the scores are far from 0.
        log_sum = xp.log(xp.clip(xp.sum(xp.exp(gaps), axis=-1, keepdims=True), 1))
    logarithms = xp.where(is_kept, gaps - log_sum, 0)
    factor = 0 if found.of_logsumexp is None else found.of_logsumexp
    if found.of_entropy is not None:
        factor = factor - found.of_entropy * (logarithms + saved["entropy"])
    return xp.where(
        is_kept, xp.exp(logarithms) * (factor * _slopes(xp, settings, x)), 0
    )


def _of_logits(
    framework: Differentiating, settings: Settings, saved: Arrays, found: Gradients
) -> Any:
    xp, logits, axes = framework.xp, saved["logits"], tuple(settings["axes"])
    if 0 in logits.shape:
        return xp.zeros_like(logits)
    last, dtype = tuple(range(-len(axes), 0)), framework.describe(logits, "logits")[1]
    moved = xp.moveaxis(logits, axes, last)
    x = xp.reshape(moved, (*moved.shape[: last[0]], -1))
    count, first = x.shape[-1], settings.get("first_column", 0)
    ids, real = _ids_of(framework, saved, settings), real_type(dtype)

    if found.of_logsumexp is None and found.of_entropy is None:
        gradient = xp.zeros_like(x, dtype=getattr(xp, real))
    else:
        positions = framework.arange(count, x) + first if ids is None else ids
        is_kept = positions >= 0
        if "lengths" in saved:
            is_kept = is_kept & (positions < saved["lengths"])
        wide = framework.astype(x, real)
        gradient = _of_whole_rows(xp, settings, saved, found, wide, is_kept)

    if found.indices is not None:
        positions = found.indices - settings.get("index_base", 0)
        columns = positions - first if ids is None else _columns_at(xp, positions, ids)
        # Padding, and the columns of other ranks, have no place here.
        is_here = (found.indices >= 0) & (columns >= 0) & (columns < count)
        columns = xp.where(is_here, columns, 0)
        listed = framework.astype(framework.take(x, columns, -1), real)
        amounts = found.of_x + found.of_scores * _slopes(xp, settings, listed)
        is_here = is_here & (_ordered(xp, settings, listed) != -math.inf)
        gradient = framework.add_at(gradient, columns, xp.where(is_here, amounts, 0))
    gradient = xp.reshape(framework.astype(gradient, dtype), moved.shape)
    return xp.moveaxis(gradient, last, axes)


def _of_layer(
    framework: Differentiating,
    settings: Settings,
    saved: Arrays,
    found: Gradients,
    wanted: list[str],
) -> Arrays:
    arrays = {name: saved[name] for name in GRADIENT_NAMES if name in saved}
    if found.indices is not None:
        arrays["targets"], x = found.indices, None
        if settings.get("magnitude"):
            look_up = settings | {
                "outputs": "found_values",
                "comm": None,
                "group": None,
            }
            x = framework.apply(LINEAR_LOOK_UP, arrays, look_up)["found_values"]
        slopes = _slopes(framework.xp, settings, x)
        arrays["value_gradients"] = found.of_x + found.of_scores * slopes
    of_rows = {name: saved.get(name) for name in ("lengths", "logsumexp", "entropy")}
    of_rows["logsumexp_gradients"] = found.of_logsumexp
    of_rows["entropy_gradients"] = found.of_entropy
    arrays |= {n: array[..., 0] for n, array in of_rows.items() if array is not None}

    # Every rank adds its share to the inputs' gradient, whether or not it needs the sum itself.
    names = [
        output
        for name, output in GRADIENT_NAMES.items()
        if name in wanted or (name == "inputs" and is_collective(settings))
    ]
    backward = settings | {"outputs": " ".join(names)}
    outputs = framework.apply(LINEAR_BACKWARD, arrays, backward)
    return {name: outputs[GRADIENT_NAMES[name]] for name in wanted}


def _of_sample(
    framework: Differentiating, settings: Settings, saved: Arrays, given: Any
) -> Any:
    """The kept columns are the first `count` in the usual order."""
    xp, logits = framework.xp, saved["logits"]
    if 0 in logits.shape:
        return xp.zeros_like(logits)
    _, dtype = framework.describe(logits, "logits")
    x = framework.astype(logits, real_type(dtype))
    temperature = settings.get("temperature", 1)
    if "temperatures" in saved:
        temperature = xp.where(saved["temperatures"] == 0, 1, saved["temperatures"])
    columns, count = framework.arange(x.shape[-1], x), saved["count"]
    last = framework.take(xp.argsort(-x, stable=True), xp.clip(count - 1, 0), -1)
    least = framework.take(x, last, -1)
    is_kept = ((x > least) | ((x == least) & (columns <= last))) & (count > 0)
    is_drawn = columns == saved["sample"]
    gaps = (x - framework.take(x, xp.clip(saved["sample"], 0), -1)) / temperature
    probabilities = xp.exp(xp.where(is_kept, gaps + saved["log_probability"], 0))
    slopes = xp.where(is_drawn, 1 - probabilities, -probabilities) / temperature
    return framework.astype(xp.where(is_kept, given * slopes, 0), dtype)


def backward(
    called: Operator,
    framework: Differentiating,
    settings: Settings,
    saved: Arrays,
    given: Arrays,
    wanted: list[str],
) -> Arrays:
    """The gradients of the wanted arrays, given those of some outputs.

    `saved` has the call's arrays and its outputs.
    """
    if not given:
        return {}
    if called not in (SELECT, LINEAR_SELECT, SAMPLE) or "temperatures" in wanted:
        raise NotImplementedError(f"libtopk.{called.name} has no gradient for {wanted}")
    # The other arrays, such as the uniforms, change no real output smoothly.
    wanted = [name for name in wanted if name == "logits" or name in GRADIENT_NAMES]
    if not wanted:
        return {}
    axes = settings.get("axes", (-1,))
    row_dimensions = len(saved[called.arrays[0]].shape) - len(axes)

    def with_entries_last(name: str, array: Any) -> Any:
        if name in LISTS:
            return framework.xp.moveaxis(array, axes[0], -1)
        has_entries = name in FOR_EACH_TARGET and len(array.shape) > row_dimensions
        is_source = name == called.arrays[0] or name in SAME_FOR_ALL_ROWS
        return array if has_entries or is_source else array[..., None]

    saved = {name: with_entries_last(name, array) for name, array in saved.items()}
    given = {name: with_entries_last(name, array) for name, array in given.items()}
    if called is SAMPLE:
        of_logarithm = given["log_probability"]
        return {"logits": _of_sample(framework, settings, saved, of_logarithm)}
    found = reduce(framework.xp, settings, saved, given)
    if called is SELECT:
        return {"logits": _of_logits(framework, settings, saved, found)}
    return _of_layer(framework, settings, saved, found, wanted)
