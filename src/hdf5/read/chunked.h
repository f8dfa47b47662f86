/* Inspecting a chunked dataset: its filters, its unwritten chunks, and how to reach a chunk. Call
 * under the lock, with the dataset open. */
#ifndef TOPK_HDF5_CHUNKED_H
#define TOPK_HDF5_CHUNKED_H

#include "storage.h"

/* `addresses` counts those that this and other datasets keep, which is bounded. */
bool topk_inspect_chunked(topk_storage *storage, hid_t creation, int64_t *addresses,
                          topk_message *warning, topk_message *error);

#endif
