/* What one thread reads with, and where it puts what it reads. */
#ifndef TOPK_INPUT_STORAGE_BUFFERS_H
#define TOPK_INPUT_STORAGE_BUFFERS_H

#include "cache.h"
#include "storage.h"

enum { TOPK_STAGING_BYTES = 256 << 10 };

static const uint64_t TOPK_GAP_MARK = UINT64_MAX;

typedef struct topk_buffers {
  void *staging;   /* for pread */
  bool marks_gaps; /* A read then gives no data: see topk_mark_gaps. */
  topk_cache *cache;
  void *spare; /* for undoing filters; as large as an entry of the cache, with which it may swap */
  topk_inflater *inflater;
  /* Of the latest dataset that keeps none of its own, until the end of the read. */
  const topk_storage *opened;
  int descriptor;
} topk_buffers;

/* Where a box goes: its first element, and how many elements apart neighbours lie. Each stride is a
 * multiple of those after it, except in dimensions where the box has one element. */
typedef struct topk_destination {
  char *data;
  const int64_t *strides;
} topk_destination;

#endif
