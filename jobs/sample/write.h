/* Filling the sample's file, a block or a chunk at a time, on every core. */
#ifndef TOPK_SAMPLE_WRITE_H
#define TOPK_SAMPLE_WRITE_H

#include "output/sample_file.h"

/* Leaves a part-written file behind if it fails. */
bool sample_write(const char *path, const topk_sample_layout *layout, uint64_t seed,
                  topk_message *error);

#endif
