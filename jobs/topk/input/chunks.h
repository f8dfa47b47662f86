/* Reading a box chunk by chunk. Only fetching a chunk's bytes through HDF5 takes the lock. */
#ifndef TOPK_INPUT_CHUNKS_H
#define TOPK_INPUT_CHUNKS_H

#include "buffers.h"

bool topk_read_chunks(topk_buffers *buffers, topk_storage *storage, const topk_box *box,
                      topk_destination to, topk_message *error);

/* These two set a chunk's address, under the lock. The second asks HDF5 about the chunk that
 * begins at `start`, and needs the dataset open. */
void topk_note_chunk(topk_storage *storage, int64_t number, haddr_t address, hsize_t size,
                     unsigned skipped);
void topk_look_up_chunk(topk_storage *storage, int64_t number, const int64_t *start);

#endif
