/* The three ways to read a box that is not empty into an array of shape `extent`. */
#ifndef TOPK_HDF5_METHODS_H
#define TOPK_HDF5_METHODS_H

#include "dataset.h"

enum { TOPK_STAGING_BYTES = 256 << 10 };

/* Reads runs from the dataset's descriptor, the first at `offset`. */
bool topk_pread_runs(topk_reader *reader, const topk_runs *runs, int64_t offset, char *to,
                     topk_message *error);

bool topk_read_chunks(topk_reader *reader, const topk_box *box, char *to, const int64_t *extent,
                      topk_message *error);

bool topk_h5dread(topk_dataset *dataset, const topk_box *box, void *to, const int64_t *extent,
                  topk_message *error);

/* Begins the message for a box that cannot be read. */
void topk_name_box(const topk_dataset *dataset, const topk_box *box, topk_message *error);

/* The size of a reader's scratch buffer. */
int64_t topk_scratch_bytes(const topk_dataset *dataset);

static inline topk_box topk_first_element(void) {
  topk_box box = {0};
  for (int d = 0; d < TOPK_MAX_RANK; d++)
    box.count[d] = 1;
  return box;
}

#endif
