/* These helpers serve the code that calls HDF5 itself. */
#ifndef TOPK_HDF5_IDS_H
#define TOPK_HDF5_IDS_H

#include <hdf5.h>

/* This closes an identifier of any kind, unless it is one that failed to open. */
static inline void topk_close_id(hid_t id) {
  if (id > 0)
    H5Idec_ref(id);
}

static inline void topk_to_sizes(int dimensions, const int64_t *from, hsize_t *to) {
  for (int d = 0; d < dimensions; d++)
    to[d] = (hsize_t)from[d];
}

#endif
