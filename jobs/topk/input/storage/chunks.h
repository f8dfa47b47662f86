/* This module reads a box chunk by chunk. It takes the lock only to fetch a chunk through HDF5. */
#ifndef TOPK_INPUT_STORAGE_CHUNKS_H
#define TOPK_INPUT_STORAGE_CHUNKS_H

#include "buffers.h"

bool topk_read_chunks(topk_buffers *buffers, topk_storage *storage, const topk_box *box,
                      topk_box_destination to, topk_message *error);

#endif
