"""What DLPack leaves to each array library: making arrays, and naming the current stream."""

import contextlib
import dataclasses
import functools
import importlib
import os
from typing import Any

from . import _native

CPU = -2

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_DTYPES = {
    (code, bits, 1): f"{kind}{bits}"
    for code, kind in _KINDS.items()
    for bits in (8, 16, 32, 64, 128)
}
_HOST_DEVICES = (1, 3)  # plain and pinned
_CUDA_DEVICES = (2, 13)  # plain and managed
_NO_SCOPE = contextlib.nullcontext()


@functools.lru_cache(maxsize=256)
def _name_of(dtype: Any) -> str:
    """The name of NumPy's or PyTorch's type, which takes NumPy microseconds to work out."""
    return str(dtype).removeprefix("torch.")


@dataclasses.dataclass(slots=True)
class View:
    """An array's memory. Strides count elements, and are () where it is dense."""

    address: int
    dtype: str
    device: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    owner: object
    is_writable: bool = True


class Framework:
    """Any library with DLPack and the array API. It has no known stream, so calls wait."""

    waits = True

    def __init__(self, namespace: Any) -> None:
        self.xp = namespace

    def check_not_tracing(self) -> None:
        """Refuses to run while the library records operators, since it would miss the C call."""

    def wants_gradient(self, array: Any) -> bool:
        return False

    def check(self, array: Any, name: str) -> None:
        """Refuses an array whose memory does not hold its values."""

    def export(self, array: Any) -> object:
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:  # DLPack before 1.0
            return array.__dlpack__()

    def view(self, array: Any, name: str) -> View:
        self.check(array, name)
        try:
            capsule = self.export(array)
            described = _native.describe(capsule)
        except (AttributeError, BufferError, RuntimeError) as error:
            raise TypeError(f"DLPack cannot read {name}: {error}") from error
        address, code, (kind, device), shape, strides, is_writable = described
        if kind in _HOST_DEVICES:
            device = CPU
        elif kind not in _CUDA_DEVICES:
            raise TypeError(f"DLPack device type {kind} is neither the CPU nor CUDA")
        dtype = _DTYPES.get(code, "another type")
        return View(address, dtype, device, shape, strides, capsule, is_writable)

    def threads(self) -> int | None:
        """How many CPU threads the user has asked for, if any."""
        outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        return int(outermost) if outermost.isdecimal() else None

    def stream(self, device: int) -> int:
        return 0

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        """A new array on another's device, and its address."""
        array = self.xp.empty(shape, dtype=getattr(self.xp, dtype), device=like.device)
        view = self.view(array, "an output")
        if not view.is_writable:
            raise TypeError(
                "this library's arrays cannot be written through DLPack: convert the input "
                "with another's from_dlpack"
            )
        return array, view.address

    def scope(self, like: Any) -> Any:
        """The context manager that the methods below need."""
        return _NO_SCOPE

    def adopt(self, values: Any, like: Any, dtype: Any = None) -> Any:
        """The values as this library's array on another's device, copied only if need be."""
        # Given a device, array_api_strict would wrap Python's integers round to int64.
        return self.xp.asarray(self.xp.asarray(values, dtype=dtype), device=like.device)

    def dense(self, array: Any, dtype: str) -> Any:
        flat = self.xp.astype(self.xp.reshape(array, (-1,)), getattr(self.xp, dtype))
        return self.xp.reshape(flat, array.shape)

    def permute(self, array: Any, order: tuple[int, ...]) -> Any:
        return self.xp.permute_dims(array, order)


class Jax(Framework):
    """JAX has 64-bit types only on request, and indices are int64 in any case."""

    def __init__(self) -> None:
        super().__init__(importlib.import_module("jax.numpy"))
        jax = importlib.import_module("jax")
        self.wide_types, self.tracer = jax.enable_x64, jax.core.Tracer

    def check(self, array: Any, name: str) -> None:
        if isinstance(array, self.tracer):
            raise TypeError(
                f"{name} is a tracer: libtopk does not work under jax.jit or other transformations"
            )

    def export(self, array: Any) -> object:
        return super().export(array.block_until_ready())

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        # A scalar may be a constant that other arrays share.
        with self.scope(like):
            array = self.xp.zeros(shape or 1, dtype, device=like.device).reshape(shape)
        return array, self.view(array, "an output").address

    def scope(self, like: Any) -> Any:
        return self.wide_types(True)


class NumPy(Framework):
    """NumPy's DLPack lacks bfloat16, and before 2.1 read-only arrays, so this does without it."""

    waits = False

    def check(self, array: Any, name: str) -> None:
        if hasattr(array, "filled"):
            raise TypeError(f"the mask of {name} is not read: pass {name}.filled(...)")

    def view(self, array: Any, name: str) -> View:
        self.check(array, name)
        array = self.xp.asarray(array)  # A scalar has no address.
        dtype = array.dtype
        size = dtype.itemsize or 1
        if not dtype.isnative or not array.flags.aligned:
            return self.view(array.astype(dtype.newbyteorder("="), order="C"), name)
        strides = tuple(stride // size for stride in array.strides)
        return View(
            array.ctypes.data, _name_of(dtype), CPU, array.shape, strides, array
        )

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = self.xp.empty(shape, dtype)
        return array, array.ctypes.data

    def adopt(self, values: Any, like: Any, dtype: Any = None) -> Any:
        return self.xp.asanyarray(values, dtype)

    def dense(self, array: Any, dtype: str) -> Any:
        return self.xp.asarray(array, dtype, order="C")

    def permute(self, array: Any, order: tuple[int, ...]) -> Any:
        return array.transpose(order)


class CuPy(Framework):
    waits = False

    def export(self, array: Any) -> object:
        return array.__dlpack__(stream=-1)  # which orders no streams

    def view(self, array: Any, name: str) -> View:
        view = Framework.view(self, array, name)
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

    def adopt(self, values: Any, like: Any, dtype: Any = None) -> Any:
        return self.xp.asarray(values, dtype)

    def dense(self, array: Any, dtype: str) -> Any:
        return self.xp.asarray(array, dtype, order="C")

    def permute(self, array: Any, order: tuple[int, ...]) -> Any:
        return array.transpose(order)


class PyTorch(Framework):
    waits = False

    def __init__(self, namespace: Any) -> None:
        super().__init__(namespace)
        self.state = namespace._C
        self.plain_dispatch = namespace.Tensor.__torch_dispatch__

    def check_not_tracing(self) -> None:
        state = self.state
        is_tracing = state._is_tracing()
        if state._len_torch_dispatch_stack() or state._is_torch_function_mode_enabled():
            proxies = importlib.import_module("torch.fx.experimental.proxy_tensor")
            fakes = state._get_dispatch_mode(state._TorchDispatchModeKey.FAKE)
            is_tracing = is_tracing or fakes or proxies.get_proxy_mode()
        if is_tracing:
            raise TypeError(
                "libtopk cannot be traced, as by make_fx, torch.export or torch.jit.trace"
            )

    def wants_gradient(self, array: Any) -> bool:
        return bool(array.requires_grad and self.xp.is_grad_enabled())

    def check(self, array: Any, name: str) -> None:
        if type(array).__torch_dispatch__ is not self.plain_dispatch:
            raise TypeError(f"{name} is a {type(array).__name__}, not a plain tensor")
        try:  # A tensor with no memory gives 0 as its address, or 0 plus its offset.
            has_memory = (
                array.data_ptr() > array.storage_offset() * array.element_size()
            )
        except RuntimeError:
            has_memory = False
        if array.is_nested or (not has_memory and array.numel()):
            raise TypeError(f"{name} has no dense memory of its own")

    def threads(self) -> int:
        return int(self.xp.get_num_threads())

    def view(self, array: Any, name: str) -> View:
        """Unlike DLPack, this takes a tensor that requires gradients, and orders no streams."""
        self.check(array, name)
        if not (array.is_cuda or array.is_cpu):
            raise TypeError(f"{name} is on {array.device}, neither the CPU nor CUDA")
        array = array.resolve_neg() if array.is_neg() else array
        device = array.get_device() if array.is_cuda else CPU
        dtype, shape = _name_of(array.dtype), tuple(array.shape)
        return View(array.data_ptr(), dtype, device, shape, array.stride(), array)

    def stream(self, device: int) -> int:
        # torch.cuda.current_stream takes several microseconds.
        return 0 if device == CPU else int(self.state._cuda_getCurrentRawStream(device))

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        array = like.new_empty(size=shape, dtype=getattr(self.xp, dtype))
        address = array.data_ptr()
        if not address:  # The library would take it for an output that is not wanted.
            self.check(array, "an output")
        return array, address

    def adopt(self, values: Any, like: Any, dtype: Any = None) -> Any:
        return self.xp.as_tensor(values, dtype=dtype, device=like.device)

    def dense(self, array: Any, dtype: str) -> Any:
        return array.detach().to(getattr(self.xp, dtype)).contiguous()

    def permute(self, array: Any, order: tuple[int, ...]) -> Any:
        return array.permute(order)


@functools.cache
def framework_of(kind: type) -> Framework | None:
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    if packages & {"jax", "jaxlib"}:
        return Jax()
    for package, framework in (("torch", PyTorch), ("cupy", CuPy), ("numpy", NumPy)):
        if package in packages:
            return framework(importlib.import_module(package))
    return None


def with_framework(array: Any, name: str) -> tuple[Any, Framework]:
    """The array and its framework. One that cannot make arrays of its kind goes through NumPy."""
    if framework := framework_of(array.__class__):
        return array, framework
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} is a {type(array).__name__}, not an array with DLPack")
    if hasattr(array, "__array_namespace__"):
        return array, Framework(array.__array_namespace__())
    return with_framework(importlib.import_module("numpy").from_dlpack(array), name)
