"""Turns the caller's arrays into the fields of topk_input and topk_linear."""

import math
from collections.abc import Mapping
from typing import Any

from ._frameworks import Framework, View, framework_of, with_framework
from ._layout import Layout, Shape, axes_of, dense_strides, layout_of

# The topk_type and the size of each.
TYPES = {"float32": (1, 4), "float64": (2, 8), "float16": (3, 2), "bfloat16": (4, 2)}

LAST_FLOAT32_BELOW_1 = 1 - 2**-24
LARGEST_INT64 = 2**63 - 1


def _view_of_reals(framework: Framework, name: str, array: Any) -> View:
    view = framework.view(array, name)
    if view.dtype not in TYPES:
        raise TypeError(f"{name} holds {view.dtype}, not one of {', '.join(TYPES)}")
    return view


def _copied_bytes(view: View, layout: Layout) -> int:
    return math.prod(view.shape) * TYPES[view.dtype][1] if layout.copy_order else 0


class Source:
    """Where x comes from. It keeps alive whatever its addresses point to."""

    is_linear = False
    layout: Layout
    columns: int
    copied_bytes: int

    def __init__(self, name: str, array: Any) -> None:
        self.array, self.framework = with_framework(array, name)
        self.framework.check_not_tracing()
        self.view = _view_of_reals(self.framework, name, self.array)
        self.real = "float64" if self.view.dtype == "float64" else "float32"
        self.kept: list[View] = []

    def fields(self) -> dict[str, object]:
        """Makes any copies, which is why it is not done before the call has been checked."""
        raise NotImplementedError

    def _copy(self, array: Any, dtype: str, order: Shape) -> int:
        framework = self.framework
        with framework.scope(self.array):
            if order != tuple(range(len(order))):
                array = framework.permute(array, order)
            self.kept.append(framework.view(framework.dense(array, dtype), "a copy"))
        return self.kept[-1].address

    def _address(self, array: Any, view: View, layout: Layout) -> int:
        order = layout.copy_order
        return self._copy(array, view.dtype, order) if order else view.address

    def _adopt(self, name: str, values: Any) -> tuple[Any, View]:
        """Another library's array, a list or a number, as an array like the source's."""
        framework, origin = self.framework, framework_of(values.__class__)
        if type(origin) is type(framework) and not framework.waits:
            view = framework.view(values, name)
            if view.device == self.view.device:
                return values, view
        elif origin:
            origin.check(values, name)
        try:
            array = framework.adopt(values, self.array)
        except (OverflowError, ValueError) as error:
            raise ValueError(f"{name} cannot be made an array: {error}") from error
        view = framework.view(array, name)
        if (
            view.dtype != "float64"
            and "float" in view.dtype
            and not hasattr(values, "shape")
        ):
            # The library has rounded Python's numbers to its default type.
            array = framework.adopt(values, self.array, framework.xp.float64)
            view = framework.view(array, name)
        return array, view

    def _narrow(self, name: str, array: Any, given: str, dtype: str) -> Any:
        """Moves the values whose meaning the conversion to `dtype` would change."""
        xp = self.framework.xp
        if name == "uniforms" and given == "float64" != dtype:
            rounds_to_1 = (array > LAST_FLOAT32_BELOW_1) & (array < 1)
            return xp.where(rounds_to_1, LAST_FLOAT32_BELOW_1, array)
        if given == "uint64" and dtype == "int64":
            array = self.framework.dense(array, dtype)
            if name == "column_ids" and xp.any(array < 0):
                raise ValueError("column_ids has an id of 2**63 or more")
            # Such a target or length stays past the row, and the GPU need not be waited for.
            return xp.where(array < 0, LARGEST_INT64, array)
        return array

    def take(
        self, name: str, values: Any, dtype: str, shape: Shape, order: Shape = ()
    ) -> int:
        """The address of a small array as a dense one on the device, permuted by `order`."""
        with self.framework.scope(self.array):
            array, view = self._adopt(name, values)
            is_dense = view.strides in ((), dense_strides(shape)) and not order
            if is_dense and view.dtype == dtype and view.shape == shape:
                self.kept.append(view)
                return view.address
            if dtype == "int64" and "int" not in view.dtype and 0 not in shape:
                raise TypeError(f"{name} holds {view.dtype}, not whole numbers")
            if not view.dtype.startswith(("float", "bfloat", "int", "uint", "bool")):
                raise TypeError(f"{name} holds {view.dtype}, not real numbers")
            if [n for n in view.shape if n != 1] != [n for n in shape if n != 1]:
                raise ValueError(f"{name} has the shape {view.shape}, not {shape}")
            array = self._narrow(name, array, view.dtype, dtype)
            return self._copy(self.framework.xp.reshape(array, shape), dtype, order)


def _advice_for_a_mask(options: Mapping[str, Any]) -> str:
    if options.get("smallest"):
        return "pass logits.filled(inf)"
    if options.get("magnitude"):
        return "no value is masked with magnitude, but negative column_ids skip columns"
    return "pass logits.filled(-inf)"


class Logits(Source):
    def __init__(
        self,
        logits: Any,
        axis: int | Shape | None,
        first_column: int,
        column_ids: Any,
        start: Shape | None,
        global_shape: Shape | None,
        options: Mapping[str, Any],
    ) -> None:
        if hasattr(logits, "filled"):
            raise TypeError(
                f"the mask of logits is not read: {_advice_for_a_mask(options)}"
            )
        Source.__init__(self, "logits", logits)
        view = self.view
        self.axes = axes_of(
            tuple(axis) if isinstance(axis, list) else axis, len(view.shape)
        )
        self.first_column, self.column_ids = first_column, column_ids
        self.place = {}
        if start is not None:
            self.place["start"] = self._in_array_order("start", start)
        if global_shape is not None:
            self.place["global_shape"] = self._in_array_order(
                "global_shape", global_shape
            )
        self.layout = layout_of(
            view.shape,
            view.strides,
            self.axes,
            bool(self.place),
            not first_column and column_ids is None,
            options.get("comm") is None,
        )
        self.columns = self.layout.columns
        self.copied_bytes = _copied_bytes(view, self.layout)

    def _in_array_order(self, name: str, entries: Shape) -> Shape:
        if len(entries) != len(self.axes):
            raise ValueError(f"{name} needs {len(self.axes)} entries, as axis has")
        return tuple(entries[self.axes.index(d)] for d in sorted(self.axes))

    def fields(self) -> dict[str, object]:
        view = self.view
        fields = self.layout.fields | self.place
        fields["data"] = self._address(self.array, view, self.layout)
        fields["type"] = TYPES[view.dtype][0]
        fields["first_column"] = self.first_column
        if self.column_ids is not None:
            shape = tuple(view.shape[d] for d in sorted(self.axes))
            fields["column_ids"] = self.take(
                "column_ids", self.column_ids, "int64", shape
            )
        return fields


class LinearLayer(Source):
    is_linear = True

    def __init__(
        self,
        inputs: Any,
        weights: Any,
        first_column: int,
        bias: Any,
        alpha: float,
        beta: float,
        softcap: float | None,
    ) -> None:
        Source.__init__(self, "inputs", inputs)
        self.weights, framework = with_framework(weights, "weights")
        view, matrix = self.view, _view_of_reals(framework, "weights", self.weights)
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
        self.matrix, self.columns = matrix, matrix.shape[0]
        self.layout = layout_of(view.shape, view.strides, (len(view.shape) - 1,))
        self.lines = layout_of(matrix.shape, matrix.strides, (1,))
        self.copied_bytes = _copied_bytes(view, self.layout)
        self.copied_bytes += _copied_bytes(matrix, self.lines)
        self.bias = None if beta == 0 else bias
        self.settings = {
            "first_column": first_column,
            "alpha": alpha,
            "beta": beta,
            "softcap": softcap,
        }

    def fields(self) -> dict[str, object]:
        fields = {
            "inputs": self._address(self.array, self.view, self.layout),
            "weights": self._address(self.weights, self.matrix, self.lines),
            "type": TYPES[self.view.dtype][0],
            "rows": self.layout.selections,
            "columns": self.columns,
            "depth": self.layout.columns,
            "input_stride": self.layout.fields["row_stride"],
            "weight_stride": self.lines.fields["row_stride"],
            **self.settings,
        }
        if self.bias is not None:
            fields["bias"] = self.take("bias", self.bias, self.real, (self.columns,))
        return fields
