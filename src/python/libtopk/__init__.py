"""Exact top-k with the full softmax, on arrays of PyTorch, JAX, CuPy and NumPy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native
from ._call import Result, call
from ._sources import LinearLayer, Logits

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Options", "Result", "linear_select", "select"]
__version__ = _native.version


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
    The results carry no gradients.
    """
    arguments = (logits, axis, first_column, column_ids, start, global_shape)
    return call(Logits, arguments, k, **options)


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
    arguments = (inputs, weights, first_column, bias, alpha, beta, softcap)
    return call(LinearLayer, arguments, k, **options)
