/* This header has all that the program needs beyond topk.h and topk_mpi.h. It is not installed, and
 * its calls check no arguments. Include mpi.h first to get the collective ones. */
#ifndef TOPK_INTERNAL_H
#define TOPK_INTERNAL_H

#include "outputs.h"

const char *topk_type_name(topk_type type);

/* Gives 0 where there is no GPU, and an error where there is one that cannot be used. */
topk_status topk_count_gpus(int *count);

/* Creates a context with a stream of its own, and makes its device the calling thread's current
 * one. Destroy the context even on failure. */
topk_status topk_create_for_thread(topk_context **context, int device);

const char *topk_device_name(const topk_context *context);
const char *topk_kernel_name(const topk_context *context); /* of the latest selection */

/* Makes the messages of collective calls name this rank's host. The context keeps the pointer. */
void topk_set_host(topk_context *context, const char *host);

/* These two handle memory on the device, or pinned memory on the host. topk_release accepts
 * NULL. */
topk_status topk_allocate(topk_context *context, bool is_pinned, int64_t bytes, void **memory);
void topk_release(topk_context *context, bool is_pinned, void *memory);

/* Gives the bytes that a GPU has left to allocate. */
topk_status topk_free_memory(topk_context *context, int64_t *bytes);

/* An upload is pinned memory that the host fills and then sends to the device. Destroy it even on
 * failure. */
typedef struct topk_upload {
  void *memory;
  void *event;
} topk_upload;

topk_status topk_upload_create(topk_context *context, int64_t bytes, topk_upload *upload);
void topk_upload_destroy(topk_context *context, topk_upload *upload);

/* Queues a copy of the upload's first `height` lines of `width` bytes, which lie end to end. */
topk_status topk_upload_send(topk_context *context, const topk_upload *upload, int64_t width,
                             int64_t height, void *to, int64_t to_pitch);

/* Waits until the memory may be filled again. */
topk_status topk_upload_wait(topk_context *context, const topk_upload *upload);

/* Copies the device's memory, or host memory of any kind, to the device, and waits. */
topk_status topk_copy_to_device(topk_context *context, void *to, const void *from, int64_t bytes);

/* Returns the size of one selection's record with room for k entries. */
int64_t topk_record_bytes(int64_t k);

/* This describes records that lie in the caller's device memory. */
typedef struct topk_records {
  void *memory;
  int64_t columns; /* The records already hold columns 0 to columns - 1. */
  /* Blank records count as empty. The next call must add to them, and need not merge. */
  bool is_blank;
  const int64_t *targets; /* These two replace those of the options. Only adding needs them. */
  const void *target_values;
} topk_records;

/* Does what topk_partial_create does, but with the caller's records, so that threads can fill
 * different rows of one array. It creates the partial if *partial is NULL, and else uses it again.
 * Destroy the partial even on failure. */
topk_status topk_partial_attach(topk_context *context, topk_partial **partial,
                                const topk_input *shape, const topk_options *options,
                                unsigned wanted, const topk_records *records);

#ifdef MPI_VERSION
/* Merges the records of all ranks, collectively. Each rank has `count` arrays of records like the
 * partial's on its device, which are `bytes` long and `pitch` apart, and stay as they are. Rank 0
 * gets the merged records in host memory that is valid until its next call. */
topk_status topk_mpi_merge_records(const topk_partial *like, MPI_Comm comm, const void *records,
                                   int64_t bytes, int64_t count, int64_t pitch,
                                   const void **merged);

/* These two are MPI_Send and MPI_Recv for any number of bytes. Up to 1 GiB, a message may be
 * shorter than its receiver asks. The context may be NULL. */
topk_status topk_send(topk_context *context, MPI_Comm comm, int to, int tag, const void *data,
                      int64_t bytes);
topk_status topk_receive(topk_context *context, MPI_Comm comm, int from, int tag, void *data,
                         int64_t bytes);
#endif

#endif
