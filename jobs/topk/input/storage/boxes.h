/* This module reads a box of a dataset of any layout, by the path that suits it. */
#ifndef TOPK_INPUT_STORAGE_BOXES_H
#define TOPK_INPUT_STORAGE_BOXES_H

#include "buffers.h"

/* The box lies within the dataset, and is not empty. */
bool topk_read_box(topk_buffers *buffers, topk_storage *storage, const topk_box *box,
                   topk_box_destination to, topk_message *error);

#endif
