/* What a caller asks of a dataset, and what it learns. */
#ifndef TOPK_HDF5_DESCRIPTION_H
#define TOPK_HDF5_DESCRIPTION_H

#include "hdf5/box.h"
#include "hdf5/formats.h"
#include "hdf5/message.h"

typedef enum topk_role {
  TOPK_ROLE_LOGITS, /* has at least one dimension */
  TOPK_ROLE_BIAS,
  TOPK_ROLE_TARGETS /* integers of any size */
} topk_role;

typedef struct topk_request {
  const char *path; /* NULL means /logits, or else the file's only numeric dataset */
  topk_role role;
  topk_meaning meaning;
  bool smallest; /* masked elements become +inf */
} topk_request;

typedef struct topk_description {
  const char *path; /* begins with a slash */
  int dimensions;
  bool is_chunked;
  int64_t shape[TOPK_MAX_DIMENSIONS];
  /* Boxes are best cut at multiples of this. All ones where any cut is as good as another. */
  int64_t chunk[TOPK_MAX_DIMENSIONS];
  char labels[TOPK_MAX_DIMENSIONS][TOPK_LABEL_SIZE]; /* empty where there is none */

  /* A stored element has encoding.size bytes. If it needs no decoding, it is an
   * encoding.decoded_type as it stands. */
  topk_encoding encoding;
  bool needs_decoding;
  const char *type_name;   /* of the stored elements: "bf16", "e4m3", "int16", ... */
  const char *method_name; /* how it is read: "pread", "raw chunks" or "H5Dread" */

  bool reads_in_parallel; /* if not, readers take turns, and more than two gain nothing */
  int64_t chunk_bytes;    /* of one decoded chunk; 0 where reading needs no whole chunks */
  int64_t reader_bytes;   /* memory that each reader takes */
  int64_t shared_bytes;   /* memory taken once, whatever the number of readers */
  topk_message warning;   /* empty if there is none */

  /* Fingerprints rest on these two, so they must not change from one release to the next. */
  topk_encoding declared; /* the attributes, just as they are written */
  bool is_sampled_by_chunks;
} topk_description;

#endif
