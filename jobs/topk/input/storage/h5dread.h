/* These functions read through HDF5 itself, and take the lock. */
#ifndef TOPK_INPUT_STORAGE_H5DREAD_H
#define TOPK_INPUT_STORAGE_H5DREAD_H

#include "buffers.h"

bool topk_h5dread(topk_storage *storage, const topk_box *box, topk_box_destination to,
                  topk_message *error);

/* This reads what a mapping with selections supplies of a box of `storage`, or only sets those
 * elements to zeros. */
bool topk_h5dread_mapping(const topk_storage *storage, const topk_mapping *mapping,
                          const topk_box *box, bool only_clears, topk_box_destination to,
                          topk_message *error);

#endif
