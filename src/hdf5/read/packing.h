/* The CF conventions' attributes for scaling and masking. Call under the lock. */
#ifndef TOPK_HDF5_PACKING_H
#define TOPK_HDF5_PACKING_H

#include "description.h"
#include "hdf5/ids.h"

/* Adds scaling and masks to a description whose encoding has its kind. `name` is for messages. */
bool topk_read_packing(hid_t dataset, const char *name, topk_description *description,
                       topk_message *error);

#endif
