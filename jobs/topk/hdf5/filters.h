/* This module undoes HDF5's gzip, shuffle and Fletcher-32 filters, and h5py's lzf. It makes no call
 * into HDF5, so workers can decode at once. */
#ifndef TOPK_HDF5_FILTERS_H
#define TOPK_HDF5_FILTERS_H

#include <stdbool.h>
#include <stdint.h>

enum { TOPK_MAX_FILTERS = 32, TOPK_FILTER_LZF = 32000 };

typedef struct topk_filter {
  int id;
  unsigned parameter; /* For shuffle, this is an element's size. */
} topk_filter;

/* The filters stand in the order in which the writer applied them. */
typedef struct topk_filters {
  int count;
  topk_filter steps[TOPK_MAX_FILTERS];
} topk_filters;

/* A raw chunk has a spare buffer, with which it swaps as filters are undone. */
typedef struct topk_raw_chunk {
  void *data;
  void *spare;
  int64_t capacity; /* Both buffers have so many bytes. */
  int64_t bytes;
  uint32_t skipped; /* This has a bit for each filter that the writer left out. */
} topk_raw_chunk;

/* An inflater is one thread's state for gzip. Creating one gives NULL when memory is lacking. */
typedef struct topk_inflater topk_inflater;
topk_inflater *topk_inflater_create(void);
void topk_inflater_destroy(topk_inflater *inflater);

bool topk_can_undo(int id);

/* This lets H5Dread undo lzf too, if this build can. Call it under the lock, any number of
 * times. */
bool topk_register_lzf(void);

/* This returns room enough for a chunk at any stage, even one that compression made larger. */
static inline int64_t topk_filter_buffer_bytes(int64_t chunk_bytes) {
  return chunk_bytes + chunk_bytes / 256 + 64;
}

/* This returns what is wrong with the chunk, or NULL. */
const char *topk_undo_filters(const topk_filters *filters, topk_inflater *inflater,
                              topk_raw_chunk *chunk);

#endif
