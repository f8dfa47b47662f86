/* Reads a DLPack capsule. */
#include "objects.h"

#include <stdbool.h>

#include "dlpack.h"

static PyObject *tuple_of(const int64_t *numbers, int count) {
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++) {
    PyObject *number = PyLong_FromLongLong(numbers[i]);
    if (!number || PyTuple_SetItem(tuple, i, number) != 0)
      Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *describe_tensor(const topk_dlpack_tensor *tensor, bool is_writable) {
  bool is_empty = false;
  for (int i = 0; i < tensor->ndim; i++)
    is_empty |= tensor->shape[i] == 0;
  if (!tensor->data && !is_empty)
    return PyErr_Format(PyExc_BufferError, "it has no memory");
  return Py_BuildValue(
      "K(iii)(ii)NNN", (unsigned long long)(uintptr_t)tensor->data + tensor->byte_offset,
      tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes, tensor->device.device_type,
      tensor->device.device_id, tuple_of(tensor->shape, tensor->ndim),
      tuple_of(tensor->strides, tensor->strides ? tensor->ndim : 0), PyBool_FromLong(is_writable));
}

/* The capsule stays unconsumed, so it keeps the array alive and releases it itself. */
PyObject *topk_python_describe(PyObject *module, PyObject *capsule) {
  (void)module;
  if (PyCapsule_IsValid(capsule, "dltensor"))
    return describe_tensor(PyCapsule_GetPointer(capsule, "dltensor"), true);
  const topk_dlpack_versioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
  if (!managed)
    return NULL;
  if (managed->version.major != TOPK_DLPACK_MAJOR)
    return PyErr_Format(PyExc_BufferError, "it has DLPack %u, but libtopk reads version %d",
                        managed->version.major, TOPK_DLPACK_MAJOR);
  return describe_tensor(&managed->dl_tensor,
                         !(managed->flags & (TOPK_DLPACK_READ_ONLY | TOPK_DLPACK_IS_COPIED)));
}
