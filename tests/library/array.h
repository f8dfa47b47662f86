/* These are the arrays of a call. They lie in host or device memory, between guard bytes. */
#ifndef TOPK_TESTS_ARRAY_H
#define TOPK_TESTS_ARRAY_H

#include "suite.h"

/* What an output holds before the call: -2.87e-16 as a float, and -6510615555426900571. */
enum { POISON = 0xa5 };

/* A zeroed struct is an absent array. */
typedef struct array {
  void *pointer; /* for the library */
  void *host;    /* the content, once fetched */
  int64_t bytes;
  int64_t lead;
  int64_t total;
  topk_context *context;
  unsigned char *host_allocation;
  unsigned char *device_allocation;
} array;

/* Copies the content to `offset` bytes past an aligned address. NaNs surround the copy, except that
 * none follow it in the reduced set or in host memory, where sanitizers watch the end. */
array input_array(topk_context *context, bool on_device, const void *content, int64_t bytes,
                  int64_t offset);

/* Makes an output, which holds POISON unless there is content. */
array output_array(topk_context *context, bool on_device, const void *content, int64_t bytes,
                   int64_t offset);

/* Brings an output to the host, and fails the case if a guard was overwritten. */
void fetch_array(const array *output, const char *name);

void free_array(array *freed);

/* From now on, device arrays share one allocation, since a GPU allocates slowly. */
void keep_device_arrays(void);
void release_kept_arrays(topk_context *context);

/* Returns zeroed host memory. */
void *must_allocate(int64_t bytes);

#endif
