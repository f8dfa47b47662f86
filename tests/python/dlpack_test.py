"""DLPack's structs, version and flags."""

import ctypes
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import libtopk
import numpy as np
import pytest

# Offsets in DLManagedTensorVersioned.
MAJOR, FLAGS, DATA, LANES = 0, 24, 32, 54
READ_ONLY, IS_COPIED = 1, 2


def exporter(offset, value):
    """An array library over NumPy, whose capsules have one field overwritten."""
    if np.lib.NumpyVersion(np.__version__) < "2.1.0":
        pytest.skip("needs NumPy 2.1")
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    class Array:
        device = "cpu"

        def __init__(self, array):
            self.array = array

        def __array_namespace__(self):
            return SimpleNamespace(
                int64="int64",
                float32="float32",
                empty=lambda shape, dtype, device: Array(np.empty(shape, dtype)),
            )

        def __dlpack__(self, max_version):
            capsule = self.array.__dlpack__(max_version=max_version)
            start = pointer_of(capsule, b"dltensor_versioned")
            type(value).from_address(start + offset).value = value.value
            return capsule

    return Array(np.array([1, 3, 2], "float32"))


def test_a_later_minor_version_is_read():
    top = libtopk.select(exporter(MAJOR + 4, ctypes.c_uint32(99)))
    assert top.indices.array.tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (MAJOR, ctypes.c_uint32(2), "DLPack 2"),
        (FLAGS, ctypes.c_uint64(READ_ONLY), "cannot be written"),
        (FLAGS, ctypes.c_uint64(IS_COPIED), "cannot be written"),
        (DATA, ctypes.c_uint64(0), "no memory"),
        (LANES, ctypes.c_uint16(2), "another type"),
    ],
)
def test_what_cannot_be_used_is_refused(offset, value, cause):
    with pytest.raises(TypeError, match=cause):
        libtopk.select(exporter(offset, value))


def test_the_structs_match_the_header_in_pytorch():
    header = (
        Path(pytest.importorskip("torch").__file__).parent / "include/ATen/dlpack.h"
    )
    if not header.exists():
        pytest.skip("needs PyTorch's headers")
    tensor = "data device.device_type device.device_id ndim dtype.code dtype.bits dtype.lanes"
    members = [
        f"dl_tensor.{name}" for name in f"{tensor} shape strides byte_offset".split()
    ]
    pairs = [
        (
            f"{measure}(topk_dlpack_versioned, {name})",
            f"{measure}(DLManagedTensorVersioned, {name})",
        )
        for name in ("version.major", "flags", *members)
        for measure in ("offsetof", "SIZE")
    ] + [
        ("TOPK_DLPACK_MAJOR", "DLPACK_MAJOR_VERSION"),
        ("TOPK_DLPACK_READ_ONLY", "DLPACK_FLAG_BITMASK_READ_ONLY"),
        ("TOPK_DLPACK_IS_COPIED", "DLPACK_FLAG_BITMASK_IS_COPIED"),
    ]
    source = "#define SIZE(type, member) sizeof(((type *)0)->member)\n" + "".join(
        f'static_assert({ours} == {theirs}, "{ours}");\n' for ours, theirs in pairs
    )
    ours = Path(__file__).parents[2] / "src/python/dlpack.h"
    includes = [f"-include{name}" for name in ("assert.h", "stddef.h", header, ours)]
    compiler = os.environ.get("CC", "cc").split()
    command = [*compiler, "-std=c11", "-fsyntax-only", *includes, "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
