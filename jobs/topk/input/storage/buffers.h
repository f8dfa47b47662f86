/* This header describes what one thread reads with, and where it puts what it reads. */
#ifndef TOPK_INPUT_STORAGE_BUFFERS_H
#define TOPK_INPUT_STORAGE_BUFFERS_H

#include "cache.h"
#include "storage.h"

enum { TOPK_STAGING_BYTES = 256 << 10 };

static const uint64_t TOPK_GAP_MARK = UINT64_MAX;

typedef struct topk_buffers {
  void *staging;   /* Short runs pass through this. */
  bool marks_gaps; /* A read then gives no data: see topk_mark_gaps. */
  topk_cache *cache;
  int64_t number; /* It tells the cache's readers apart. */
  void *spare;    /* Undoing filters may swap this with the data of an entry in the cache. */
  topk_inflater *inflater;
  /* A dataset that keeps no descriptor of its own has this one until another needs one. */
  const topk_storage *opened;
  int descriptor;
} topk_buffers;

/* A destination says where a box's first element goes, and how many elements apart neighbours lie.
 * Each stride is a multiple of those after it, except in dimensions where the box has one
 * element. */
typedef struct topk_box_destination {
  char *data;
  const int64_t *strides;
} topk_box_destination;

#endif
