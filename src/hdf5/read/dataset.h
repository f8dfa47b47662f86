/* What an open dataset and its readers hold. */
#ifndef TOPK_HDF5_DATASET_H
#define TOPK_HDF5_DATASET_H

#include "cache.h"
#include "file.h"
#include "hdf5/filters.h"
#include "hdf5/runs.h"

typedef enum topk_read_method {
  TOPK_READ_BY_PREAD,  /* one extent of one file */
  TOPK_READ_BY_CHUNKS, /* chunk by chunk */
  TOPK_READ_BY_H5DREAD
} topk_read_method;

/* In place of a chunk's address. A chunk with none is left to H5Dread. */
enum { TOPK_NO_ADDRESS = -1, TOPK_WRONG_SIZE = -2 };

struct topk_dataset {
  topk_description description;
  topk_file *file;
  char *path;
  topk_message name; /* "PATH in FILE", for messages */
  hid_t id;
  hid_t memory_type; /* of the elements that reading gives */
  bool is_converted; /* those are not the file's own bits */
  bool has_gaps;     /* some elements were never written */
  topk_read_method method;
  topk_inodes files; /* that it depends on */

  int descriptor; /* for pread, or -1 */
  int64_t offset;

  topk_filters filters;
  bool reads_raw_chunks;
  bool has_unfiltered_edges;
  topk_message missing_filter; /* an optional one, which some chunk may turn out to need */
  /* One of these two serves a chunked dataset. An address is 0 until it has been looked up. */
  topk_cache *cache;
  _Atomic int64_t *addresses;

  /* A virtual dataset keeps each source that it has read open, with a chunk cache of its own. */
  struct {
    int64_t count;
    int64_t chunk_bytes; /* the largest */
    int64_t cache_bytes;
    int64_t bytes_read; /* since they were last closed */
  } sources;
};

struct topk_reader {
  topk_dataset *dataset;
  void *scratch;
  topk_inflater *inflater;
};

/* Sets a message that begins with the dataset's name, and yields false. */
#define TOPK_BLAME(error, dataset, ...)                                                            \
  (topk_message_set(error, "%s", (dataset)->name.text), topk_message_add(error, __VA_ARGS__), false)

static inline int64_t topk_stored_bytes(const topk_description *description) {
  return topk_product(description->rank, description->shape) * description->encoding.size;
}

/* What to keep of HDF5's answer about an unfiltered chunk. */
static inline int64_t topk_chunk_address(const topk_description *description, haddr_t address,
                                         hsize_t size) {
  const int64_t bytes =
      topk_product(description->rank, description->chunk) * description->encoding.size;
  if (size == 0 || address >= INT64_MAX / 2)
    return TOPK_NO_ADDRESS;
  return size == (hsize_t)bytes ? (int64_t)address : TOPK_WRONG_SIZE;
}

/* topk_stored_bits for memory that is also used as another type. */
static inline uint64_t topk_copy_stored_bits(const topk_encoding *encoding, const void *stored,
                                             int64_t at) {
  union {
    uint16_t two;
    uint32_t four;
    uint64_t eight;
  } element = {.eight = 0};
  memcpy(&element, (const char *)stored + at * encoding->size, (size_t)encoding->size);
  return topk_stored_bits(encoding, &element, 0);
}

/* Opens a source of a virtual dataset, `depth` of them deep, far enough to check its storage. */
bool topk_source_open(topk_dataset **dataset, topk_file *file, const char *path, int depth,
                      topk_message *error);

#endif
