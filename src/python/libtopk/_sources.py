"""Turns the caller's arrays into the fields of topk_input and topk_linear."""

import math
import operator
from typing import Any

from ._frameworks import Framework, View, with_framework
from ._layout import Layout, Shape, axes_of, dense_strides, layout_of

# The topk_type and the size of each.
TYPES = {"float32": (1, 4), "float64": (2, 8), "float16": (3, 2), "bfloat16": (4, 2)}

LAST_FLOAT32_BELOW_1 = 1 - 2**-24


def positive(name: str, number: float) -> float:
    """C takes 0 for a field's default, which nobody means by it in Python."""
    if not number > 0:
        raise ValueError(f"{name} is {number}, but must be above 0")
    return number


def _view_of_reals(framework: Framework, name: str, array: Any) -> View:
    view = framework.view(array)
    if view.dtype not in TYPES:
        raise TypeError(f"{name} holds {view.dtype}, not one of {', '.join(TYPES)}")
    return view


class Source:
    """Where x comes from. It keeps alive whatever its addresses point to."""

    is_linear = False
    fields: tuple[object, ...]
    layout: Layout
    columns: int
    address: int

    def __init__(self, name: str, array: Any) -> None:
        self.array, self.framework = with_framework(array, name)
        self.view = _view_of_reals(self.framework, name, self.array)
        self.type, self.element_size = TYPES[self.view.dtype]
        self.real = "float64" if self.element_size == 8 else "float32"
        self.kept: list[View] = []

    def _copy(self, array: Any, dtype: str, order: Shape) -> int:
        with self.framework.scope(self.array):
            if order != tuple(range(len(order))):
                array = self.framework.permute(array, order)
            self.kept.append(self.framework.view(self.framework.dense(array, dtype)))
        return self.kept[-1].address

    def _take_lines(self, array: Any, view: View) -> tuple[Layout, int]:
        """A matrix as a BLAS takes it, with its address."""
        axes = axes_of(-1, len(view.shape))
        layout, order = layout_of(view.shape, view.strides, axes, False, False, True)
        return layout, self._copy(array, view.dtype, order) if order else view.address

    def take(
        self, name: str, values: Any, dtype: str, shape: Shape, order: Shape = ()
    ) -> int:
        """The address of a small array as a dense one on the device, permuted by `order`."""
        framework, xp = self.framework, self.framework.xp
        with framework.scope(self.array):
            array = framework.adopt(values, self.array)
            view = framework.view(array)
            is_dense = view.strides in ((), dense_strides(shape)) and not order
            if is_dense and view.dtype == dtype and view.shape == shape:
                self.kept.append(view)
                return view.address
            if dtype == "int64" and "int" not in view.dtype and 0 not in shape:
                raise TypeError(f"{name} holds {view.dtype}, not whole numbers")
            if [n for n in view.shape if n != 1] != [n for n in shape if n != 1]:
                raise ValueError(f"{name} has the shape {view.shape}, not {shape}")
            if name == "uniforms" and view.dtype == "float64" != dtype:
                rounds_to_1 = (array > LAST_FLOAT32_BELOW_1) & (array < 1)
                array = xp.where(rounds_to_1, LAST_FLOAT32_BELOW_1, array)
            return self._copy(xp.reshape(array, shape), dtype, order)

    def take_for_rows(self, name: str, values: Any, dtype: str) -> int:
        """The same for an entry a selection, in the order of the outputs."""
        stored = self.layout.outer + self.layout.inner
        others = sorted(stored)
        order = tuple(map(others.index, stored)) if self.layout.row_order else ()
        shape = tuple(self.view.shape[d] for d in others)
        return self.take(name, values, dtype, shape, order)


class Logits(Source):
    def __init__(
        self,
        is_collective: bool,
        logits: Any,
        axis: int | Shape | None,
        first_column: int,
        column_ids: Any,
        start: Shape | None,
        global_shape: Shape | None,
    ) -> None:
        Source.__init__(self, "logits", logits)
        view = self.view
        axes = axes_of(tuple(axis) if isinstance(axis, list) else axis, len(view.shape))
        needs_block = start is not None or global_shape is not None
        allows_block = not first_column and column_ids is None
        layout, order = layout_of(
            view.shape, view.strides, axes, needs_block, allows_block, is_collective
        )
        self.layout, self.columns = layout, layout.columns
        self.address = (
            self._copy(self.array, view.dtype, order) if order else view.address
        )
        ids = 0
        if column_ids is not None:
            shape = tuple(view.shape[d] for d in axes)
            ids = self.take("column_ids", column_ids, "int64", shape)
        block = self._place_block(start, global_shape) if layout.block else ()
        self.fields = (
            self.type,
            layout.rows,
            0 if block else layout.columns,
            layout.inner_count,
            layout.row_stride,
            operator.index(first_column),
            ids,
            block,
        )

    def _place_block(self, *place: Shape | None) -> tuple[Shape, ...]:
        steps = self.layout.block
        start, grid = ((0,) * len(steps) if given is None else given for given in place)
        if not len(start) == len(grid) == len(steps):
            raise ValueError(
                f"start and global_shape need {len(steps)} entries, as axis has"
            )
        return tuple(
            (*step, operator.index(first), operator.index(extent))
            for step, first, extent in zip(steps, start, grid, strict=True)
        )


class LinearLayer(Source):
    is_linear = True

    def __init__(
        self,
        is_collective: bool,
        inputs: Any,
        weights: Any,
        first_column: int,
        bias: Any,
        alpha: float,
        beta: float,
        softcap: float | None,
    ) -> None:
        super().__init__("inputs", inputs)
        weights, framework = with_framework(weights, "weights")
        view, matrix = self.view, _view_of_reals(framework, "weights", weights)
        if type(framework) is not type(self.framework) or matrix.device != view.device:
            raise TypeError(
                "inputs and weights must be of one library, and on one device"
            )
        if matrix.dtype != view.dtype:
            raise TypeError(f"inputs holds {view.dtype}, but weights {matrix.dtype}")
        if len(matrix.shape) != 2 or matrix.shape[1:] != view.shape[-1:]:
            raise ValueError(
                f"inputs has the shape {view.shape} and weights {matrix.shape}, "
                "but they must be (..., depth) and (columns, depth)"
            )
        if alpha == 0:
            raise ValueError("alpha must not be 0")
        self.kept.append(matrix)
        self.layout, self.address = self._take_lines(self.array, view)
        lines, weights_address = self._take_lines(weights, matrix)
        self.columns, depth = matrix.shape
        has_bias = bias is not None and beta != 0
        self.fields = (
            self.type,
            math.prod(view.shape[:-1]),
            self.columns,
            depth,
            operator.index(first_column),
            self.layout.row_stride,
            lines.row_stride,
            weights_address,
            self.take("bias", bias, self.real, (self.columns,)) if has_bias else 0,
            alpha,
            beta,
            0 if softcap is None else positive("softcap", softcap),
        )
