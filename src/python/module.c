/* libtopk._native: reads DLPack capsules, and makes the C calls without the GIL. _native.pyi
 * describes its arguments. */
#define Py_LIMITED_API 0x030A0000
#include <Python.h>

#include <dlfcn.h>

#include "call.h"
#include "context.h"
#include "contexts.h"
#include "outputs.h"

/* DLPack's DLTensor, and the start of its DLManagedTensorVersioned. */
typedef struct dlpack_tensor {
  char *data;
  int32_t device_type, device_id;
  int32_t dimensions;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} dlpack_tensor;

typedef struct dlpack_versioned {
  uint32_t major, minor;
  void *manager, *deleter;
  uint64_t flags;
  dlpack_tensor tensor;
} dlpack_versioned;

static PyObject *tuple_of(const int64_t *numbers, int count) {
  PyObject *tuple = PyTuple_New(count);
  for (int i = 0; tuple && i < count; i++) {
    PyObject *number = PyLong_FromLongLong(numbers[i]);
    if (!number || PyTuple_SetItem(tuple, i, number) != 0)
      Py_CLEAR(tuple);
  }
  return tuple;
}

/* The capsule stays unconsumed, so it keeps the array alive and releases it itself. */
static PyObject *describe(PyObject *module, PyObject *capsule) {
  (void)module;
  const dlpack_tensor *tensor;
  if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
    tensor = &((dlpack_versioned *)PyCapsule_GetPointer(capsule, "dltensor_versioned"))->tensor;
  else
    tensor = PyCapsule_GetPointer(capsule, "dltensor");
  if (!tensor)
    return NULL;
  return Py_BuildValue("K(ii)(ii)NN",
                       (unsigned long long)(uintptr_t)tensor->data + tensor->byte_offset,
                       tensor->code, tensor->bits * tensor->lanes, tensor->device_type,
                       tensor->device_id, tuple_of(tensor->shape, tensor->dimensions),
                       tuple_of(tensor->strides, tensor->strides ? tensor->dimensions : 0));
}

/* These are converters for "O&". */
static int take_address(PyObject *number, void *pointer) {
  *(void **)pointer = PyLong_AsVoidPtr(number);
  return !PyErr_Occurred();
}

static int take_output(PyObject *addresses, void *output) {
  for (int field = 0; field < TOPK_OUTPUT_COUNT && !PyErr_Occurred(); field++) {
    PyObject *address = PyList_GetItem(addresses, field);
    topk_output_set(output, field, address ? PyLong_AsVoidPtr(address) : NULL);
  }
  return !PyErr_Occurred();
}

static int take_options(PyObject *tuple, void *result) {
  topk_options *options = result;
  int smallest, magnitude, renormalize, ragged, unsorted;
  if (!PyArg_ParseTuple(tuple, "LddLppppp", &options->k, &options->temperature, &options->top_p,
                        &options->index_base, &smallest, &magnitude, &renormalize, &ragged,
                        &unsorted))
    return false;
  options->smallest = smallest;
  options->magnitude = magnitude;
  options->renormalize = renormalize;
  options->ragged = ragged;
  options->unsorted = unsorted;
  return true;
}

static bool take_block(PyObject *dimensions, topk_python_call *call) {
  topk_block *block = &call->block;
  block->dimensions = (int)PyTuple_Size(dimensions);
  call->input.block = block->dimensions ? block : NULL;
  /* The library refuses more dimensions than fit. */
  for (int i = 0; i < block->dimensions && i < TOPK_MAX_BLOCK_DIMENSIONS; i++)
    if (!PyArg_ParseTuple(PyTuple_GetItem(dimensions, i), "LLLL", &block->shape[i],
                          &block->strides[i], &block->start[i], &block->global_shape[i]))
      return false;
  return true;
}

static bool take_source(PyObject *source, const void *data, topk_python_call *call) {
  topk_input *input = &call->input;
  topk_linear *layer = &call->layer;
  PyObject *block;
  input->data = layer->inputs = data;
  if (call->is_linear)
    return PyArg_ParseTuple(source, "iLLLLLLO&O&ddd", &layer->type, &layer->rows, &layer->columns,
                            &layer->depth, &layer->first_column, &layer->input_stride,
                            &layer->weight_stride, take_address, &layer->weights, take_address,
                            &layer->bias, &layer->alpha, &layer->beta, &layer->softcap);
  return PyArg_ParseTuple(source, "iLLLLLO&O!", &input->type, &input->rows, &input->columns,
                          &input->inner, &input->row_stride, &input->first_column, take_address,
                          &input->column_ids, &PyTuple_Type, &block) &&
         take_block(block, call);
}

static topk_status (*collective)(topk_context *, const topk_python_call *, topk_status);

static bool load_collective(void) {
  void *library = collective ? NULL : dlopen("$ORIGIN/libtopk_python_mpi.so", RTLD_NOW);
  if (library)
    *(void **)&collective = dlsym(library, "topk_python_collective");
  if (!collective)
    PyErr_Format(PyExc_RuntimeError, "comm needs a libtopk that was built with MPI: %s", dlerror());
  return collective;
}

static PyObject *result_of(topk_status status, const topk_context *context) {
  if (status == TOPK_OK)
    Py_RETURN_NONE;
  return PyErr_Format(status == TOPK_ERROR_ARGUMENT ? PyExc_ValueError
                      : status == TOPK_ERROR_MEMORY ? PyExc_MemoryError
                                                    : PyExc_RuntimeError,
                      "%s", topk_last_error(context));
}

typedef struct placement {
  int device;
  void *stream;
  int waits;
  int threads;
  long long memory;
  int is_collective;
} placement;

/* Faults of queued calls show in their outputs, and must not fail a later call. */
static topk_status wait_for(topk_context *context) {
  const topk_status status = topk_synchronize(context);
  return status == TOPK_ERROR_ARGUMENT ? TOPK_OK : status;
}

static topk_status prepare(topk_context **context, const placement *place) {
  if (!*context)
    TOPK_TRY(topk_create(context, place->device));
  TOPK_TRY(topk_set_stream(*context, place->stream));
  if (place->device == TOPK_DEVICE_CPU)
    TOPK_TRY(topk_set_threads(*context, place->threads));
  TOPK_TRY(topk_set_memory(*context, place->memory));
  return place->is_collective ? wait_for(*context) : TOPK_OK;
}

static topk_status perform(topk_context **context, const placement *place,
                           const topk_python_call *call) {
  const topk_status status = prepare(context, place);
  if (place->is_collective)
    return collective(*context, call, status);
  TOPK_TRY(status);
  TOPK_TRY(call->is_linear
               ? topk_linear_select(*context, &call->layer, &call->options, &call->output)
               : topk_select(*context, &call->input, &call->options, &call->output));
  return place->waits ? wait_for(*context) : TOPK_OK;
}

static PyObject *refuse_arguments(void) {
  if (PyErr_ExceptionMatches(PyExc_OverflowError))
    PyErr_SetString(PyExc_ValueError, "an argument is too large for its C type");
  return NULL;
}

static PyObject *run(PyObject *module, PyObject *arguments) {
  (void)module;
  topk_python_call call = {0};
  topk_options *options = &call.options;
  placement place;
  int is_linear;
  void *data;
  PyObject *source;
  if (!PyArg_ParseTuple(
          arguments, "(iO&piLpi)pO&O!O&(O&O&O&O&)O&", &place.device, take_address, &place.stream,
          &place.waits, &place.threads, &place.memory, &place.is_collective, &call.comm, &is_linear,
          take_address, &data, &PyTuple_Type, &source, take_options, options, take_address,
          &options->targets, take_address, &options->lengths, take_address, &options->uniforms,
          take_address, &options->target_values, take_output, &call.output))
    return refuse_arguments();
  call.is_linear = is_linear;
  if (!take_source(source, data, &call))
    return refuse_arguments();
  if (place.is_collective && !load_collective())
    return NULL;
  topk_pooled_context *pooled = topk_borrow_context(place.device, place.stream);
  if (!pooled)
    return PyErr_NoMemory();
  PyThreadState *thread = PyEval_SaveThread();
  const int mode = topk_exchange_capture_mode(pooled, TOPK_RELAXED_CAPTURE);
  const topk_status status = perform(&pooled->context, &place, &call);
  topk_exchange_capture_mode(pooled, mode);
  PyEval_RestoreThread(thread);
  PyObject *result = result_of(status, pooled->context);
  pooled->is_busy = false;
  return result;
}

static PyObject *refuse(PyObject *module, PyObject *arguments) {
  (void)module;
  topk_python_call call = {0};
  const char *message;
  if (!PyArg_ParseTuple(arguments, "is", &call.comm, &message) || !load_collective())
    return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  collective(NULL, &call, TOPK_REFUSE(NULL, "%s", message));
  PyEval_RestoreThread(thread);
  Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
  static PyMethodDef functions[] = {{"describe", describe, METH_O, NULL},
                                    {"run", run, METH_VARARGS, NULL},
                                    {"refuse", refuse, METH_VARARGS, NULL},
                                    {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "libtopk._native", .m_size = -1,
                                   .m_methods = functions};
  PyObject *module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "version", topk_version()) != 0)
    Py_CLEAR(module);
  return module;
}
