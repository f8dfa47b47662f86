/* Undoing HDF5's gzip, shuffle and Fletcher-32 filters, and h5py's lzf, with no call into HDF5. */
#ifndef TOPK_HDF5_FILTERS_H
#define TOPK_HDF5_FILTERS_H

#include <stdbool.h>
#include <stdint.h>

enum { TOPK_MAX_FILTERS = 32, TOPK_FILTER_LZF = 32000 };

typedef struct topk_filter {
  int id;
  unsigned parameter; /* for shuffle, an element's size */
} topk_filter;

/* In the order in which the writer applied them. */
typedef struct topk_filters {
  int count;
  topk_filter steps[TOPK_MAX_FILTERS];
} topk_filters;

/* A chunk and a spare buffer, which swap as filters are undone. */
typedef struct topk_raw_chunk {
  void *data;
  void *spare;
  int64_t capacity; /* of each */
  int64_t bytes;
  uint32_t skipped; /* a bit for each filter that the writer left out */
} topk_raw_chunk;

/* One thread's state for gzip. NULL when out of memory. */
typedef struct topk_inflater topk_inflater;
topk_inflater *topk_inflater_create(void);
void topk_inflater_destroy(topk_inflater *inflater);

bool topk_can_undo(int id);

/* Lets H5Dread undo lzf too, if this build can. Call under the lock, any number of times. */
bool topk_register_lzf(void);

/* Room for a chunk at any stage, even one that compression made larger. */
static inline int64_t topk_filter_buffer_bytes(int64_t chunk_bytes) {
  return chunk_bytes + chunk_bytes / 256 + 64;
}

/* Returns what is wrong with the chunk, or NULL. */
const char *topk_undo_filters(const topk_filters *filters, topk_inflater *inflater,
                              topk_raw_chunk *chunk);

#endif
