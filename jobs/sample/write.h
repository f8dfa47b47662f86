/* This module fills the sample's file on every core, a block or a chunk at a time. */
#ifndef TOPK_SAMPLE_WRITE_H
#define TOPK_SAMPLE_WRITE_H

#include "output/sample_file.h"

/* A failure leaves a part-written file behind. */
bool sample_write(const char *path, const topk_sample_layout *layout, uint64_t seed,
                  topk_message *error);

#endif
