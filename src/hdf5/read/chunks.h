/* Reading a box chunk by chunk. Only fetching a chunk's bytes through HDF5 takes the lock. */
#ifndef TOPK_HDF5_CHUNKS_H
#define TOPK_HDF5_CHUNKS_H

#include "buffers.h"

bool topk_read_chunks(topk_buffers *buffers, topk_storage *storage, const topk_box *box,
                      topk_destination to, topk_message *error);

/* These two are for unfiltered chunks. The first asks HDF5 about the chunk that begins at `start`:
 * call it under the lock, with the dataset open. The second gives what to keep of an answer. */
int64_t topk_look_up_address(const topk_storage *storage, const int64_t *start);
int64_t topk_chunk_address(const topk_storage *storage, haddr_t address, hsize_t size);

/* The same question for a chunk of any kind. */
topk_extent topk_look_up_extent(const topk_storage *storage, const int64_t *start);

#endif
