/* Virtual datasets. HDF5 reads them, but takes a source that does not open for one full of zeros,
 * and never closes one that does. */
#ifndef TOPK_HDF5_VIRTUAL_H
#define TOPK_HDF5_VIRTUAL_H

#include "dataset.h"

/* Opens and checks every source, under the lock. */
bool topk_inspect_virtual(topk_dataset *dataset, hid_t creation, int depth, topk_message *error);

void topk_set_source_cache(topk_dataset *dataset, int64_t spare_bytes);

/* Call under the lock before reading so many bytes: closes the sources when they hold too much. */
bool topk_limit_sources(topk_dataset *dataset, int64_t bytes, topk_message *error);

#endif
