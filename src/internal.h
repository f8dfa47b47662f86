/* All that the program needs of the library beyond topk.h and topk_mpi.h. It is not installed, and
 * its calls check no arguments. Include mpi.h first for the collective ones. */
#ifndef TOPK_INTERNAL_H
#define TOPK_INTERNAL_H

#include "encoding.h"
#include "finish.h"
#include "outputs.h"

const char *topk_type_name(topk_type type);

/* Does items begin to end. No two calls at a time have the same worker, a number from 0. */
typedef void topk_work(const void *argument, int worker, int64_t begin, int64_t end);

/* Returns when all items are done. The caller is worker 0. If a thread cannot be started, the
 * others take its share, so no result may depend on which worker does an item. */
void topk_share_work(int workers, int64_t items, topk_work *work, const void *argument);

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

/* Hands a partial, whose work must be done, to another context on the same device. */
void topk_partial_move(topk_partial *partial, topk_context *context);

/* Empties a partial and adds its first piece, which may have no columns. The piece also gives it a
 * new shape, of no more selections than it was created for, and the options new targets. */
topk_status topk_partial_restart(topk_partial *partial, const topk_input *piece,
                                 const topk_options *options);

/* Puts back some of the bytes that topk_mpi_save gave, into a restarted partial of that shape. The
 * first call has the first record's summary at least. */
topk_status topk_partial_load(topk_partial *partial, int64_t offset, const void *records,
                              int64_t bytes);

#ifdef MPI_VERSION
/* Collective over contexts with the same memory. Gives rank 0 the next records of all ranks'
 * partials together, from a byte offset on, until its context's next call. Every rank gets their
 * size, which is 0 at the end. The partials stay as they are. */
topk_status topk_mpi_save(const topk_partial *partial, MPI_Comm comm, int64_t offset,
                          const void **records, int64_t *bytes);

/* MPI_Send and MPI_Recv for any number of bytes. Up to 1 GiB, a message may be shorter than its
 * receiver asks. The context may be NULL. */
topk_status topk_send(topk_context *context, MPI_Comm comm, int to, int tag, const void *data,
                      int64_t bytes);
topk_status topk_receive(topk_context *context, MPI_Comm comm, int from, int tag, void *data,
                         int64_t bytes);
#endif

#endif
