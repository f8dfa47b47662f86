/* This module inspects a contiguous dataset, in its own file or in external ones. Call it under the
 * lock, with the dataset open. */
#ifndef TOPK_INPUT_INSPECT_CONTIGUOUS_H
#define TOPK_INPUT_INSPECT_CONTIGUOUS_H

#include "hdf5/inodes.h"
#include "input/storage/storage.h"

/* This adds any external files to `files`. */
bool topk_inspect_contiguous(topk_storage *storage, hid_t creation, topk_inodes *files,
                             topk_message *error);

#endif
