/* A description holds what a caller learns of a dataset by opening it. */
#ifndef TOPK_INPUT_DESCRIPTION_H
#define TOPK_INPUT_DESCRIPTION_H

#include "hdf5/quantity.h"
#include "input/elements/request.h"
#include "input/elements/segment.h"

typedef struct topk_description {
  const char *path; /* It begins with a slash. */
  int dimensions;
  bool is_chunked;
  int64_t shape[TOPK_MAX_DIMENSIONS];
  /* Boxes are best cut at multiples of this, which is as large in each dimension as the chunks of
   * any file. It is all ones where any cut is as good as another. */
  int64_t chunk[TOPK_MAX_DIMENSIONS];
  /* These two are the first file's. */
  char labels[TOPK_MAX_DIMENSIONS][TOPK_LABEL_SIZE]; /* A dimension may have an empty one. */
  topk_quantity quantity;

  topk_segment *segments;
  int64_t segment_count;
  int stored_size; /* The widest elements have so many bytes. */
  topk_type type;  /* This is the narrowest that holds all the decoded elements exactly. */
  bool has_wide_integers;
  bool marks_gaps; /* A read then takes as much memory again as its stored elements. */
  bool counts_nans;
  bool is_text;
  const char *type_name;   /* This names the widest elements: "bf16", "int16", ... */
  const char *method_name; /* It is "pread", "raw chunks" or "H5Dread". */

  int64_t chunk_bytes;  /* A decoded chunk has so many. It is 0 if none is read whole. */
  int64_t reader_bytes; /* Each reader takes this much memory. */
  int64_t shared_bytes; /* This much is taken once, whatever the number of readers. */

  /* Fingerprints rest on these, so they are part of the result format. */
  topk_mask_values declared; /* These are the first file's attributes, as they are written. */
  bool is_sampled_by_chunks;
  int64_t first_chunk[TOPK_MAX_DIMENSIONS]; /* The first file with chunks gives this. */
} topk_description;

#endif
