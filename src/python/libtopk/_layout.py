"""Describes a strided array to the C library, which takes [rows][columns][inner] or blocks."""

import functools
import itertools
import math
import operator
from typing import NamedTuple

Shape = tuple[int, ...]

MAX_BLOCK_DIMENSIONS = 6

# Rows with no common stride take several calls. A copy is cheaper than many small ones.
FEW_CALLS = 16
LARGE_CALL = 1 << 20


class Layout(NamedTuple):
    """The outputs lie in memory as the `outer` dimensions, k, and the `inner` ones."""

    outer: Shape
    inner: Shape
    outer_shape: Shape
    inner_shape: Shape
    rows: int  # of one call
    columns: int
    inner_count: int
    row_stride: int
    block: tuple[tuple[int, int], ...]  # extents and strides, if it is one
    offsets: Shape  # of each call's first element
    list_order: Shape  # the permutation that gives a list the input's order, or ()
    row_order: Shape  # and that for the other outputs


@functools.lru_cache(maxsize=256)
def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[after:]) for after in range(1, len(shape) + 1))


@functools.lru_cache(maxsize=256, typed=True)
def axes_of(axis: int | Shape | None, dimensions: int) -> Shape:
    if dimensions == 0:
        raise ValueError("the array is a scalar, and has no axis to select along")
    if axis is None:
        return tuple(range(dimensions))
    axes = []
    for given in axis if isinstance(axis, tuple) else (axis,):
        if not -dimensions <= operator.index(given) < dimensions:
            raise ValueError(f"axis is {given}, but there are {dimensions} dimensions")
        axes.append(operator.index(given) % dimensions)
    if len(axes) != 1 and (not axes or len(set(axes)) < len(axes)):
        raise ValueError(f"axis is {axis}, but must name different dimensions")
    return tuple(sorted(axes))


def _inverse(order: Shape) -> Shape:
    inverse = tuple(sorted(range(len(order)), key=order.__getitem__))
    return () if inverse == tuple(range(len(order))) else inverse


def _take_rows(steps: list[tuple[int, int]], least: int) -> tuple[int, int]:
    """Removes the last extents and strides that step as one, and gives their count and stride."""
    if not steps or steps[-1][1] < least:
        return 1, 0
    count, stride = steps.pop()
    while steps and steps[-1][1] == count * stride:
        count *= steps.pop()[0]
    return count, stride


def _fit(
    shape: Shape,
    strides: Shape,
    outer: Shape,
    axes: Shape,
    inner: Shape,
    as_block: bool,
) -> Layout | None:
    def steps(dimensions: Shape) -> list[tuple[int, int]]:
        return [(shape[d], strides[d]) for d in dimensions if shape[d] > 1]

    outer_shape, inner_shape = (
        tuple(shape[d] for d in part) for part in (outer, inner)
    )
    columns, inner_count = math.prod(shape[d] for d in axes), math.prod(inner_shape)
    cells, looped = steps(axes + inner), steps(outer)
    if 0 in shape:
        looped = []
        rows, row_stride = math.prod(outer_shape) if inner_count else 0, 0
    elif as_block:
        if any(stride == 0 for _, stride in cells):
            return None
        rows, row_stride = _take_rows(looped, 1)
    else:
        if _take_rows(cells, 1)[1] > 1 or cells:
            return None
        rows, row_stride = _take_rows(looped, columns * inner_count)
    calls = math.prod(extent for extent, _ in looped)
    if calls > FEW_CALLS and rows * columns * inner_count < LARGE_CALL:
        return None
    starts = ([stride * i for i in range(extent)] for extent, stride in looped)
    return Layout(
        outer,
        inner,
        outer_shape,
        inner_shape,
        rows,
        columns,
        inner_count,
        row_stride,
        tuple((shape[d], strides[d]) for d in axes if as_block),
        tuple(map(sum, itertools.product(*starts))),
        _inverse(outer + axes[:1] + inner),
        _inverse(outer + inner),
    )


@functools.lru_cache(maxsize=256)
def layout_of(
    shape: Shape,
    strides: Shape,
    axes: Shape,
    needs_block: bool,
    allows_block: bool,
    is_fixed: bool,
) -> tuple[Layout, Shape]:
    """The layout, and the order of the dimensions in a dense copy that it needs, or ().

    A fixed layout is one call with the other dimensions in their own order, as all ranks need.
    """
    strides = strides or dense_strides(shape)
    others = tuple(d for d in range(len(shape)) if d not in axes)
    cut = len(others) if needs_block else axes[0]
    outer, inner = others[:cut], others[cut:]
    tries = [(outer, inner, needs_block)]
    if not is_fixed:
        stored = tuple(sorted(others, key=lambda d: -abs(strides[d])))
        if not needs_block:
            tries += [
                (stored[:n], stored[n:], False) for n in range(len(stored), -1, -1)
            ]
        if needs_block or (allows_block and len(axes) <= MAX_BLOCK_DIMENSIONS):
            tries += [(others, (), True), (stored, (), True)]
    fits = [_fit(shape, strides, one, axes, two, block) for one, two, block in tries]
    usable = [fit for fit in fits if fit and not (is_fixed and len(fit.offsets) > 1)]
    if usable:
        return min(usable, key=lambda fit: (bool(fit.block), len(fit.offsets))), ()
    order = outer + axes + inner
    packed = dict(
        zip(order, dense_strides(tuple(shape[d] for d in order)), strict=True)
    )
    strides = tuple(packed[d] for d in range(len(shape)))
    copied = _fit(shape, strides, outer, axes, inner, needs_block)
    assert copied
    return copied, order
