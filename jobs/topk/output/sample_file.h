/* This module writes the file of topk-sample, from several threads at once. */
#ifndef TOPK_OUTPUT_SAMPLE_FILE_H
#define TOPK_OUTPUT_SAMPLE_FILE_H

#include "base/box.h"
#include "hdf5/formats.h"
#include "hdf5/library.h"

typedef struct topk_sample_layout {
  const topk_format *format;
  int dimensions;
  int64_t shape[TOPK_MAX_DIMENSIONS];
  bool is_chunked;
  int64_t chunk[TOPK_MAX_DIMENSIONS];
  int gzip_level; /* Shuffle comes with it, and 0 means neither. */
  bool has_labels;
} topk_sample_layout;

typedef struct topk_sample_file topk_sample_file;

/* The path must be new. Close the file even if this fails. Errors hold the cause alone. */
bool topk_sample_create(topk_sample_file **file, const char *path, const topk_sample_layout *layout,
                        topk_message *error);
bool topk_sample_close(topk_sample_file *file, topk_message *error);

/* Each writes `count` elements in C order, from number `first` on. */
bool topk_sample_put_logits(topk_sample_file *file, int64_t first, int64_t count, const void *data,
                            topk_message *error);
bool topk_sample_put_labels(topk_sample_file *file, int64_t first, int64_t count,
                            const int64_t *labels, topk_message *error);

/* This writes the chunk that begins at `start`. It overwrites `data` and `spare`, each of
 * topk_filter_buffer_bytes. */
bool topk_sample_put_chunk(topk_sample_file *file, const int64_t *start, void *data, void *spare,
                           topk_message *error);

#endif
