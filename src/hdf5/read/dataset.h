/* What opening a dataset leaves for its readers. */
#ifndef TOPK_HDF5_DATASET_H
#define TOPK_HDF5_DATASET_H

#include "cache.h"
#include "description.h"
#include "sources.h"

struct topk_dataset {
  topk_description description;
  topk_request request;
  topk_sources sources;
  int64_t described;     /* how many of the sources the description has counted */
  topk_storage *storage; /* one of the sources */
  topk_storage *latest;  /* the dataset in the latest file, as HDF5 has it */
  bool is_joined;        /* the storage then has a mapping for each file */
  topk_cache *cache;
  bool uses_pread;
  bool uses_raw_chunks;
  bool uses_h5dread;
  bool undoes_filters;
};

#endif
