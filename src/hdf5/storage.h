/* Checking that a dataset's data is there, and choosing how to read it. Call under the lock. */
#ifndef TOPK_HDF5_STORAGE_H
#define TOPK_HDF5_STORAGE_H

#include "dataset.h"

/* `depth` counts the virtual datasets through which this one was reached. */
bool topk_inspect_storage(topk_dataset *dataset, int depth, topk_message *error);

/* Closes the dataset's identifier, and opens it again with these access properties. */
bool topk_reopen(topk_dataset *dataset, hid_t access, topk_message *error);

#endif
