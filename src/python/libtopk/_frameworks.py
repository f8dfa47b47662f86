"""What DLPack leaves to each array library: making arrays, and naming the current stream."""

import contextlib
import dataclasses
import functools
import importlib
from typing import Any

from . import _native

CPU = -2

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_DTYPES = {
    (code, bits): f"{kind}{bits}"
    for code, kind in _KINDS.items()
    for bits in (8, 16, 32, 64, 128)
}
_HOST_DEVICES = (1, 3)  # plain and pinned
_CUDA_DEVICES = (2, 13)  # plain and managed
_NO_SCOPE = contextlib.nullcontext()


@dataclasses.dataclass(slots=True)
class View:
    """An array's memory. Strides count elements, and are () where it is dense."""

    address: int
    dtype: str
    device: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    owner: object


class Framework:
    """Any library with DLPack and the array API. It has no known stream, so calls wait."""

    waits = True

    def __init__(self, namespace: Any) -> None:
        self.xp = namespace

    def export(self, array: Any) -> object:
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:  # DLPack before 1.0
            return array.__dlpack__()

    def view(self, array: Any) -> View:
        try:
            capsule = self.export(array)
        except (AttributeError, BufferError, RuntimeError) as error:
            raise TypeError(f"DLPack cannot read the array: {error}") from error
        address, dtype, (kind, device), shape, strides = _native.describe(capsule)
        if kind in _HOST_DEVICES:
            device = CPU
        elif kind not in _CUDA_DEVICES:
            raise TypeError(f"DLPack device type {kind} is neither the CPU nor CUDA")
        name = _DTYPES.get(dtype, "another type")
        return View(address, name, device, shape, strides, capsule)

    def stream(self, device: int) -> int:
        return 0

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        """A new array on another's device, and its address."""
        array = self.xp.empty(shape, dtype=getattr(self.xp, dtype), device=like.device)
        return array, self.view(array).address

    def scope(self, like: Any) -> Any:
        """The context manager that the methods below need."""
        return _NO_SCOPE

    def adopt(self, values: Any, like: Any) -> Any:
        """The values as this library's array on another's device, copied only if need be."""
        return self.xp.asarray(values, device=like.device)

    def dense(self, array: Any, dtype: str) -> Any:
        flat = self.xp.astype(self.xp.reshape(array, (-1,)), getattr(self.xp, dtype))
        return self.xp.reshape(flat, array.shape)

    def permute(self, array: Any, order: tuple[int, ...]) -> Any:
        return self.xp.permute_dims(array, order)


class Jax(Framework):
    """JAX has 64-bit types only on request, and indices are int64 in any case."""

    def __init__(self) -> None:
        super().__init__(importlib.import_module("jax.numpy"))
        self.wide_types = importlib.import_module("jax").enable_x64

    def export(self, array: Any) -> object:
        if not hasattr(array, "block_until_ready"):
            raise TypeError(
                "libtopk does not work under jax.jit or other transformations"
            )
        return super().export(array.block_until_ready())

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        # A scalar may be a constant that other arrays share.
        with self.scope(like):
            array = self.xp.zeros(shape or 1, dtype, device=like.device).reshape(shape)
        return array, self.view(array).address

    def scope(self, like: Any) -> Any:
        return self.wide_types(True)


class NumPy(Framework):
    """NumPy's DLPack lacks bfloat16, and before 2.1 read-only arrays, so this does without it."""

    waits = False

    def view(self, array: Any) -> View:
        if hasattr(array, "filled"):
            raise TypeError(
                "a masked array's mask is not read: pass array.filled(-inf)"
            )
        array = self.xp.asarray(array)  # A scalar has no address.
        dtype = array.dtype
        size = dtype.itemsize or 1
        if not dtype.isnative or not array.flags.aligned:
            return self.view(array.astype(dtype.newbyteorder("="), order="C"))
        strides = tuple(stride // size for stride in array.strides)
        return View(array.ctypes.data, dtype.name, CPU, array.shape, strides, array)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = self.xp.empty(shape, dtype)
        return array, array.ctypes.data

    def adopt(self, values: Any, like: Any) -> Any:
        return self.xp.asanyarray(values)

    def dense(self, array: Any, dtype: str) -> Any:
        return self.xp.asarray(array, dtype, order="C")

    def permute(self, array: Any, order: tuple[int, ...]) -> Any:
        return array.transpose(order)


class CuPy(Framework):
    waits = False

    def export(self, array: Any) -> object:
        return array.__dlpack__(stream=-1)  # which orders no streams

    def view(self, array: Any) -> View:
        view = Framework.view(self, array)
        if view.strides and min(array.strides) < 0:  # CuPy exports those as unsigned.
            view.strides = tuple(stride // array.itemsize for stride in array.strides)
        return view

    def stream(self, device: int) -> int:
        return int(self.xp.cuda.get_current_stream(device).ptr)

    def scope(self, like: Any) -> Any:
        return like.device

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        if like.data.device_id == self.xp.cuda.runtime.getDevice():
            array = self.xp.ndarray(shape, dtype)
        else:  # This takes longer than the allocation.
            with like.device:
                array = self.xp.ndarray(shape, dtype)
        return array, array.data.ptr

    def adopt(self, values: Any, like: Any) -> Any:
        return self.xp.asarray(values)

    def dense(self, array: Any, dtype: str) -> Any:
        return self.xp.asarray(array, dtype, order="C")

    def permute(self, array: Any, order: tuple[int, ...]) -> Any:
        return array.transpose(order)


class PyTorch(Framework):
    waits = False

    def export(self, array: Any) -> object:
        # Unlike __dlpack__, this takes a tensor that requires gradients, and orders no streams.
        return self.xp.to_dlpack(array.resolve_neg() if array.is_neg() else array)

    def stream(self, device: int) -> int:
        # torch.cuda.current_stream takes several microseconds.
        return 0 if device == CPU else int(self.xp._C._cuda_getCurrentRawStream(device))

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = like.new_empty(size=shape, dtype=getattr(self.xp, dtype))
        return array, array.data_ptr()

    def adopt(self, values: Any, like: Any) -> Any:
        return self.xp.as_tensor(values, device=like.device)

    def dense(self, array: Any, dtype: str) -> Any:
        return array.detach().to(getattr(self.xp, dtype)).contiguous()

    def permute(self, array: Any, order: tuple[int, ...]) -> Any:
        return array.permute(order)


@functools.cache
def _framework_of_type(kind: type) -> Framework | None:
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    if packages & {"jax", "jaxlib"}:
        return Jax()
    for package, framework in (("torch", PyTorch), ("cupy", CuPy), ("numpy", NumPy)):
        if package in packages:
            return framework(importlib.import_module(package))
    return None


def with_framework(array: Any, name: str) -> tuple[Any, Framework]:
    """The array and its framework. One that cannot make arrays of its kind goes through NumPy."""
    framework = _framework_of_type(type(array))  # type: ignore[arg-type, unused-ignore]
    if framework:
        return array, framework
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} is a {type(array).__name__}, not an array with DLPack")
    if hasattr(array, "__array_namespace__"):
        return array, Framework(array.__array_namespace__())
    return with_framework(importlib.import_module("numpy").from_dlpack(array), name)
