/* Fills in a topk_python_call from dictionaries, whose keys are the names of its fields. */
#include "objects.h"

#include "call.h"
#include "core/context.h"
#include "core/outputs.h"

/* The library takes 0 for a default, which nobody means by it in Python: hence POSITIVE_. */
typedef enum field_type {
  FLAG,
  INT,
  INT64,
  POSITIVE_INT64,
  REAL,
  POSITIVE_REAL,
  ADDRESS,
  EXTENTS
} field_type;

typedef struct field {
  const char *name;
  size_t offset;
  field_type type;
} field;

#define AT(member) offsetof(topk_python_call, member)

/* The caller's keywords. Options in _call.py gives their types to type checkers. */
static const field OPTIONS[] = {{"k", AT(options.k), POSITIVE_INT64},
                                {"temperature", AT(options.temperature), POSITIVE_REAL},
                                {"smallest", AT(options.smallest), FLAG},
                                {"magnitude", AT(options.magnitude), FLAG},
                                {"renormalize", AT(options.renormalize), FLAG},
                                {"ragged", AT(options.ragged), FLAG},
                                {"unsorted", AT(options.unsorted), FLAG},
                                {"top_p", AT(options.top_p), POSITIVE_REAL},
                                {"index_base", AT(options.index_base), INT64},
                                {"targets", AT(options.targets), ADDRESS},
                                {"lengths", AT(options.lengths), ADDRESS},
                                {"uniforms", AT(options.uniforms), ADDRESS},
                                {"target_values", AT(options.target_values), ADDRESS},
                                {"threads", AT(threads), INT},
                                {"memory", AT(memory), INT64},
                                {0}};

static const field INPUT[] = {{"data", AT(input.data), ADDRESS},
                              {"type", AT(input.type), INT},
                              {"rows", AT(input.rows), INT64},
                              {"columns", AT(input.columns), INT64},
                              {"inner", AT(input.inner), INT64},
                              {"row_stride", AT(input.row_stride), INT64},
                              {"first_column", AT(input.first_column), INT64},
                              {"column_ids", AT(input.column_ids), ADDRESS},
                              {"dimensions", AT(block.dimensions), INT},
                              {"shape", AT(block.shape), EXTENTS},
                              {"strides", AT(block.strides), EXTENTS},
                              {"start", AT(block.start), EXTENTS},
                              {"global_shape", AT(block.global_shape), EXTENTS},
                              {0}};

static const field LAYER[] = {{"inputs", AT(layer.inputs), ADDRESS},
                              {"weights", AT(layer.weights), ADDRESS},
                              {"type", AT(layer.type), INT},
                              {"rows", AT(layer.rows), INT64},
                              {"columns", AT(layer.columns), INT64},
                              {"depth", AT(layer.depth), INT64},
                              {"first_column", AT(layer.first_column), INT64},
                              {"input_stride", AT(layer.input_stride), INT64},
                              {"weight_stride", AT(layer.weight_stride), INT64},
                              {"bias", AT(layer.bias), ADDRESS},
                              {"alpha", AT(layer.alpha), REAL},
                              {"beta", AT(layer.beta), REAL},
                              {"softcap", AT(layer.softcap), POSITIVE_REAL},
                              {0}};

/* Leaves a Python error if the value does not fit. */
static void store(field_type type, PyObject *value, void *to) {
  switch (type) {
  case FLAG:
    *(bool *)to = PyObject_IsTrue(value) > 0;
    break;
  case INT:
    PyArg_Parse(value, "i", to);
    break;
  case INT64:
  case POSITIVE_INT64:
    *(int64_t *)to = PyLong_AsLongLong(value);
    break;
  case REAL:
  case POSITIVE_REAL:
    *(double *)to = PyFloat_AsDouble(value);
    break;
  case ADDRESS:
    *(void **)to = PyLong_AsVoidPtr(value);
    break;
  case EXTENTS: /* The library refuses more dimensions than fit. */
    for (Py_ssize_t i = topk_min(PyTuple_Size(value), TOPK_MAX_BLOCK_DIMENSIONS); i-- > 0;)
      if (!PyErr_Occurred())
        ((int64_t *)to)[i] = PyLong_AsLongLong(PyTuple_GetItem(value, i));
  }
}

static bool refuse(PyObject *error, const field *entry, PyObject *value, const char *reason) {
  PyErr_Clear();
  PyErr_Format(error, "%s is %R, %s", entry->name, value, reason);
  return false;
}

static bool set_field(const field *entry, PyObject *value, topk_python_call *call) {
  void *to = (char *)call + entry->offset;
  store(entry->type, value, to);
  if (PyErr_Occurred()) {
    if (PyErr_ExceptionMatches(PyExc_OverflowError))
      return refuse(PyExc_ValueError, entry, value, "which is too large for its C type");
    return PyErr_ExceptionMatches(PyExc_TypeError) &&
           refuse(PyExc_TypeError, entry, value,
                  entry->type == REAL || entry->type == POSITIVE_REAL
                      ? "but must be a number"
                      : "but must be of an integer type");
  }
  if ((entry->type == POSITIVE_REAL && !(*(double *)to > 0)) ||
      (entry->type == POSITIVE_INT64 && *(int64_t *)to <= 0))
    return refuse(PyExc_ValueError, entry, value, "but must be above 0");
  return true;
}

/* A value of None leaves its field at the default. */
static bool set_fields(const field *table, PyObject *values, topk_python_call *call) {
  PyObject *key, *value;
  for (Py_ssize_t position = 0; PyDict_Next(values, &position, &key, &value);) {
    const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
    if (!name)
      return false;
    const field *entry = table;
    while (entry->name && strcmp(entry->name, name) != 0)
      entry++;
    if (!entry->name)
      return PyErr_Format(PyExc_TypeError, "unexpected keyword argument %R", key);
    if (value != Py_None && !set_field(entry, value, call))
      return false;
  }
  return true;
}

static bool set_outputs(PyObject *addresses, topk_output *output) {
  PyObject *key, *address;
  for (Py_ssize_t position = 0; PyDict_Next(addresses, &position, &key, &address);) {
    const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
    for (int i = 0; name && i < TOPK_OUTPUT_COUNT; i++)
      if (strcmp(name, topk_output_name(i)) == 0)
        topk_output_set(output, i, PyLong_AsVoidPtr(address));
  }
  return !PyErr_Occurred();
}

PyObject *topk_python_pack(PyObject *module, PyObject *arguments) {
  (void)module;
  topk_python_call call = {.memory = TOPK_DEFAULT_MEMORY};
  int waits, is_linear;
  PyObject *stream, *source, *options, *outputs;
  if (!PyArg_ParseTuple(arguments, "iOppO!O!O!", &call.device, &stream, &waits, &is_linear,
                        &PyDict_Type, &source, &PyDict_Type, &options, &PyDict_Type, &outputs) ||
      !set_fields(is_linear ? LAYER : INPUT, source, &call) ||
      !set_fields(OPTIONS, options, &call) || !set_outputs(outputs, &call.output))
    return NULL;
  call.stream = PyLong_AsVoidPtr(stream);
  call.waits = waits;
  call.is_linear = is_linear;
  return PyErr_Occurred() ? NULL : PyBytes_FromStringAndSize((const char *)&call, sizeof call);
}
