/* Checking that a dataset's data is there, and choosing how to read it. Call under the lock. */
#ifndef TOPK_HDF5_STORAGE_H
#define TOPK_HDF5_STORAGE_H

#include "dataset.h"

/* `depth` counts the virtual datasets through which this one was reached. */
bool topk_inspect_storage(topk_dataset *dataset, int depth, topk_message *error);

/* `is_source` says that HDF5 will read it, as part of a virtual dataset. */
bool topk_inspect_chunked(topk_dataset *dataset, hid_t creation, bool is_source,
                          topk_message *error);

bool topk_refuse_never_written(const topk_dataset *dataset, topk_message *error);

/* Takes a descriptor of the file that holds the dataset, which may lie behind an external link. */
bool topk_borrow_descriptor(topk_dataset *dataset);

/* Closes the dataset's identifier, and opens it again with these access properties. */
bool topk_reopen(topk_dataset *dataset, hid_t access, topk_message *error);

#endif
