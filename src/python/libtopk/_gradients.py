"""The gradient of `select` for PyTorch, in its own operations.

Every real output is a function of x at some indices, of logsumexp and of the entropy. The backward
pass first finds the gradients of those three, and then that of the logits.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import torch

from ._call import DEFAULT_OUTPUTS, INTEGERS, LISTS, OUTPUTS, Result, call, names_in
from ._sources import Logits

Tensors = dict[str, Any]
REALS = tuple(name for name in OUTPUTS if name not in INTEGERS)
OF_THE_LIST = {"values", "probabilities", "log_probabilities", "tail_probability"}
OF_THE_SOFTMAX = set(REALS) - {"values", "argmax_value"}


@dataclasses.dataclass
class Settings:
    axes: tuple[int, ...]
    temperature: float  # negative with `smallest`
    magnitude: bool
    renormalize: bool
    index_base: int

    def scores(self, x: Any) -> Any:
        return (x.abs() if self.magnitude else x) / self.temperature

    def slopes(self, x: Any) -> Any:
        """The derivative of the scores."""
        return (x.sign() if self.magnitude else 1) / self.temperature


class Gradients(NamedTuple):
    """Those of x and of the scores at indices, as (indices, gradients), and of two row outputs."""

    of_x: list[tuple[Any, Any]]
    of_scores: list[tuple[Any, Any]]
    of_logsumexp: list[Any]
    of_entropy: Any


def _reduce(settings: Settings, saved: Tensors, given: Tensors) -> Gradients:
    """All tensors have the list, or else one entry, as their last dimension."""
    found = Gradients([], [], [], given.get("entropy"))
    if "values" in given:
        indices = saved["uncut_indices"].where(saved["indices"] >= 0, -1)
        found.of_x.append((indices, given["values"]))
    if "argmax_value" in given:
        found.of_x.append((saved["argmax"], given["argmax_value"]))
    if "logsumexp" in given:
        found.of_logsumexp.append(given["logsumexp"])
    if "target_log_probability" in given:
        counts = (saved["targets"] >= 0) & (
            saved["target_log_probability"] != -math.inf
        )
        gradient = given["target_log_probability"].where(counts, 0)
        found.of_scores.append((saved["targets"], gradient))
        found.of_logsumexp.append(-gradient)
    if not given.keys() & (OF_THE_LIST - {"values"}):
        return found

    indices = saved["uncut_indices"]
    scores = settings.scores(saved["uncut_values"]).where(indices >= 0, -math.inf)
    is_masked = scores == -math.inf
    counts = (saved["indices"] >= 0) & ~is_masked
    of_row = (scores - saved["logsumexp"]).exp().where(~is_masked, 0)
    listed = scores.softmax(-1).where(~is_masked, 0) if settings.renormalize else of_row
    of_logarithms = given.get("probabilities", 0) * listed
    of_logarithms = (of_logarithms + given.get("log_probabilities", 0)).where(counts, 0)
    total = of_logarithms.sum(-1, keepdim=True)
    found.of_scores.append((indices, of_logarithms))
    if settings.renormalize:
        found.of_scores.append((indices, -total * listed))
    else:
        found.of_logsumexp.append(-total)
    if "tail_probability" in given:
        of_listed = (given["tail_probability"] * of_row).where(counts, 0)
        found.of_scores.append((indices, -of_listed))
        found.of_logsumexp.append(of_listed.sum(-1, keepdim=True))
    return found


def _add_at(gradient: Any, ids: Any, additions: list[tuple[Any, Any]]) -> None:
    """Padding, and the columns of other ranks, have no place among the ids."""
    if not additions or not len(ids):
        return
    ordered, places = ids.sort()
    for indices, amounts in additions:
        nth = torch.searchsorted(ordered, indices.contiguous()).clamp(max=len(ids) - 1)
        is_here = (ordered[nth] == indices) & (indices >= 0)
        gradient.scatter_add_(-1, places[nth], amounts.where(is_here, 0))


def _of_logits(settings: Settings, saved: Tensors, x: Any, found: Gradients) -> Any:
    scores, ids = settings.scores(x), saved["ids"]
    is_kept = (scores != -math.inf) & (ids >= 0)
    if "lengths" in saved:
        is_kept &= ids < saved["lengths"]
    if found.of_logsumexp or found.of_entropy is not None:
        logarithms, factor = scores - saved["logsumexp"], sum(found.of_logsumexp)
        if found.of_entropy is not None:
            factor = factor - found.of_entropy * (logarithms + saved["entropy"])
        gradient = logarithms.exp() * factor
    else:
        gradient = x.new_zeros(x.shape)
    ids = (ids + settings.index_base).where(ids >= 0, -1)
    _add_at(gradient, ids, found.of_scores)
    gradient *= settings.slopes(x)
    _add_at(gradient, ids, found.of_x)
    return gradient.where(is_kept, 0)


def _as_integers(values: Any, logits: Any, shape: tuple[int, ...]) -> Any:
    return torch.as_tensor(values, device=logits.device).long().reshape(shape)


def _global_positions(source: Logits) -> Any:
    """Each column's index, counted from 0."""
    logits, columns = source.array, source.columns
    if source.column_ids is not None:
        return _as_integers(source.column_ids, logits, (columns,))
    shape = [logits.shape[axis] for axis in sorted(source.axes)]
    starts = source.place.get("start", [0] * len(shape))
    sides = source.place.get("global_shape", shape)
    positions = logits.new_zeros((), dtype=torch.int64)
    for length, start, side in zip(shape, starts, sides, strict=True):
        own = torch.arange(start, start + length, device=logits.device)
        positions = positions[..., None] * (side or length) + own
    return positions.reshape(columns) + source.first_column


def _select_and_save(
    source: Logits, k: int | None, options: Any
) -> tuple[Result, Tensors]:
    """The result that was asked for, and what the backward pass needs."""
    names = set(names_in(options.get("outputs", DEFAULT_OUTPUTS)))
    has_targets = options.get("targets") is not None
    extra = {"logsumexp"} if names & OF_THE_SOFTMAX or has_targets else set()
    extra |= {"indices", "values"} if names & OF_THE_LIST else set()
    extra |= {"argmax"} if "argmax_value" in names else set()
    result = uncut = call(source, k, options | {"outputs": sorted(names | extra)})
    if names & OF_THE_LIST and options.get("renormalize") and options.get("top_p"):
        # The entries that top_p has cut are still in the softmax's denominator.
        whole = {"outputs": ("indices", "values"), "top_p": 1}
        uncut = call(source, k, options | whole)
    needed = "indices", "logsumexp", "entropy", "argmax", "target_log_probability"
    saved = {name: getattr(result, name) for name in needed}
    saved |= {"uncut_indices": uncut.indices, "uncut_values": uncut.values}
    for name in "targets", "lengths":
        if options.get(name) is not None:
            saved[name] = _as_integers(
                options[name], source.array, source.layout.row_shape
            )
    saved = {name: tensor for name, tensor in saved.items() if tensor is not None}
    return dataclasses.replace(result, **dict.fromkeys(extra - names)), saved


def _with_list_last(settings: Settings, name: str, tensor: Any) -> Any:
    is_list = name.removeprefix("uncut_") in LISTS
    return tensor.movedim(settings.axes[0], -1) if is_list else tensor[..., None]


class Select(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        context: Any, logits: Any, source: Logits, k: int | None, options: Any
    ) -> tuple[Any, ...]:
        result, saved = _select_and_save(source, k, options)
        sign = -1 if options.get("smallest") else 1
        context.settings = Settings(
            tuple(sorted(source.axes)),
            sign * float(options.get("temperature", 1)),
            bool(options.get("magnitude")),
            bool(options.get("renormalize")),
            options.get("index_base", 0),
        )
        context.names = tuple(saved)
        context.save_for_backward(logits, _global_positions(source), *saved.values())
        context.set_materialize_grads(False)
        return tuple(getattr(result, name) for name in OUTPUTS)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        settings, (logits, ids, *tensors) = context.settings, context.saved_tensors
        saved, given = (
            {
                name: _with_list_last(settings, name, tensor)
                for name, tensor in zip(names, values, strict=True)
                if tensor is not None
            }
            for names, values in ((context.names, tensors), (OUTPUTS, gradients))
        )
        last = tuple(range(-len(settings.axes), 0))
        moved = logits.movedim(settings.axes, last)
        x = moved.flatten(last[0]).to(torch.promote_types(logits.dtype, torch.float32))
        found = _reduce(settings, saved, given)
        gradient = _of_logits(settings, saved | {"ids": ids}, x, found)
        gradient = gradient.reshape(moved.shape).movedim(last, settings.axes)
        return gradient.to(logits.dtype), None, None, None


def select(source: Logits, k: int | None, options: Any) -> Result:
    return Result(*Select.apply(source.array, source, k, options))
