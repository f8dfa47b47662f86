"""Exact top-k with the full softmax, on arrays of PyTorch, JAX, CuPy and NumPy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native
from ._call import Options, Result, call
from ._ranks import fails_on_all_ranks
from ._sources import LinearLayer, Logits

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Options", "Result", "linear_select", "select", "synchronize"]
__version__ = _native.version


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
    In PyTorch, the real outputs carry their gradients.
    """
    source = Logits(
        logits, axis, first_column, column_ids, start, global_shape, options
    )
    if source.framework.wants_gradient(source.array):
        from . import _gradients  # It imports PyTorch.

        return _gradients.select(source, k, options)
    return call(source, k, options)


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
    source = LinearLayer(inputs, weights, first_column, bias, alpha, beta, softcap)
    return call(source, k, options)


def synchronize() -> None:
    """Waits for the GPUs that calls were queued on, and raises any mistake found since last time.

    Such a mistake lies inside an array, as a target past the row does, and gives a ValueError.
    """
    _native.synchronize()
