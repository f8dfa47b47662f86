/* All that the program needs of the library beyond topk.h and topk_mpi.h. It is not installed, and
 * its calls check no arguments. Include mpi.h first for the collective ones. */
#ifndef TOPK_INTERNAL_H
#define TOPK_INTERNAL_H

#include "encoding.h"
#include "finish.h"
#include "outputs.h"

const char *topk_type_name(topk_type type);

/* Gives 0 where there is no GPU, and an error where there is one that cannot be used. */
topk_status topk_count_gpus(int *count);

/* topk_create with a stream of its own, on a device that becomes the calling thread's current one.
 * Destroy the context even on failure. */
topk_status topk_create_for_thread(topk_context **context, int device);

const char *topk_device_name(const topk_context *context);
const char *topk_kernel_name(const topk_context *context); /* of the latest selection */

/* A collective call's message then names this rank's host. The context keeps the pointer. */
void topk_set_host(topk_context *context, const char *host);

/* Memory on the device, or pinned on the host. Releasing takes NULL. */
topk_status topk_allocate(topk_context *context, bool is_pinned, int64_t bytes, void **memory);
void topk_release(topk_context *context, bool is_pinned, void *memory);

/* What a GPU has left to allocate. */
topk_status topk_free_memory(topk_context *context, int64_t *bytes);

/* Pinned memory that the host fills and then sends to the device. Destroy it even on failure. */
typedef struct topk_upload {
  void *memory;
  void *event;
} topk_upload;

topk_status topk_upload_create(topk_context *context, int64_t bytes, topk_upload *upload);
void topk_upload_destroy(topk_context *context, topk_upload *upload);

/* Queues a copy of `height` lines of `width` bytes, which lie end to end from `offset` on. */
topk_status topk_upload_send(topk_context *context, const topk_upload *upload, int64_t offset,
                             int64_t width, int64_t height, void *to, int64_t to_pitch);

/* Waits until the memory may be filled again. */
topk_status topk_upload_wait(topk_context *context, const topk_upload *upload);

/* Queues the decoding of elements in device memory. */
topk_status topk_decode(topk_context *context, const topk_encoding *encoding, int64_t count,
                        const void *stored, void *decoded);

/* Copies the device's memory, or host memory of any kind, to the device, and waits. */
topk_status topk_copy_to_device(topk_context *context, void *to, const void *from, int64_t bytes);

/* Records in the caller's device memory, topk_record_size bytes for each selection. */
typedef struct topk_records {
  void *memory;
  int64_t rows;
  int64_t inner;
  int64_t columns; /* they count as holding the first so many */
  bool is_blank;   /* never written: the next call must be an add, which then need not merge */
  const int64_t *targets; /* these two are as in topk_options, and only adding needs them */
  const void *target_values;
} topk_records;

/* Makes a partial of such records, so that threads can fill different rows of one array. It creates
 * the partial if that is NULL, and else uses it again. Destroy it even on failure. */
topk_status topk_partial_attach(topk_context *context, topk_partial **partial,
                                const topk_query *query, const topk_records *records);

#ifdef MPI_VERSION
/* Collective. Each rank has `count` arrays of records on its device, of `bytes` each and `pitch`
 * apart, which stay as they are. Rank 0 gets the merge of all, on the host, until its next call. */
topk_status topk_mpi_merge_records(topk_context *context, MPI_Comm comm, const topk_query *query,
                                   const void *records, int64_t bytes, int64_t count, int64_t pitch,
                                   const void **merged);

/* MPI_Send and MPI_Recv for any number of bytes. Up to 1 GiB, a message may be shorter than its
 * receiver asks. The context may be NULL. */
topk_status topk_send(topk_context *context, MPI_Comm comm, int to, int tag, const void *data,
                      int64_t bytes);
topk_status topk_receive(topk_context *context, MPI_Comm comm, int from, int tag, void *data,
                         int64_t bytes);
#endif

#endif
