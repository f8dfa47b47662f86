/* The functions of libtopk._native that read Python's objects. _native.pyi describes them. */
#ifndef TOPK_PYTHON_OBJECTS_H
#define TOPK_PYTHON_OBJECTS_H

#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

PyObject *topk_python_describe(PyObject *module, PyObject *capsule);
PyObject *topk_python_pack(PyObject *module, PyObject *arguments);

#endif
