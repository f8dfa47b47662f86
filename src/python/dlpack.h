/* The structs of DLPack 1. dlpack_test.py checks them against DLPack's own header, which the
 * build does not need. */
#ifndef TOPK_PYTHON_DLPACK_H
#define TOPK_PYTHON_DLPACK_H

#include <stdint.h>

enum { TOPK_DLPACK_MAJOR = 1, TOPK_DLPACK_READ_ONLY = 1, TOPK_DLPACK_IS_COPIED = 2 };

/* DLTensor, with which a capsule named "dltensor" begins. */
typedef struct topk_dlpack_tensor {
  void *data;
  struct {
    int32_t device_type, device_id;
  } device;
  int32_t ndim;
  struct {
    uint8_t code, bits;
    uint16_t lanes;
  } dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} topk_dlpack_tensor;

/* DLManagedTensorVersioned. Another major version may change everything after the deleter. */
typedef struct topk_dlpack_versioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx, *deleter;
  uint64_t flags;
  topk_dlpack_tensor dl_tensor;
} topk_dlpack_versioned;

#endif
