/* What a caller asks of a dataset, and what it learns. */
#ifndef TOPK_HDF5_DESCRIPTION_H
#define TOPK_HDF5_DESCRIPTION_H

#include "hdf5/box.h"
#include "hdf5/formats.h"
#include "hdf5/message.h"
#include "hdf5/quantity.h"

typedef enum topk_role {
  TOPK_ROLE_LOGITS,    /* has at least one dimension */
  TOPK_ROLE_OPERAND,   /* a bias, or weights */
  TOPK_ROLE_TARGETS,   /* may also hold booleans or an enum */
  TOPK_ROLE_COORDINATE /* may also hold text. A masked real becomes NaN */
} topk_role;

enum { TOPK_MAX_MASKS = TOPK_MAX_MISSING_VALUES / 2, TOPK_MAX_OTHER_PATHS = 4 };

/* --mask: stored values that are masked besides those that attributes declare. */
typedef struct topk_masks {
  int count;
  double values[TOPK_MAX_MASKS];
} topk_masks;

typedef struct topk_request {
  const char *path; /* NULL means /logits, or else the file's only numeric dataset */
  topk_role role;
  topk_meaning meaning;
  bool smallest;       /* masked elements become +inf */
  bool shares_meaning; /* with weights, so it too follows that only where it fits */
  topk_masks masks;
  const char *other_paths[TOPK_MAX_OTHER_PATHS]; /* are never the default. Any may be NULL */
} topk_request;

typedef enum topk_warning {
  TOPK_WARNING_UNWRITTEN,
  TOPK_WARNING_TEXT_MASK,
  TOPK_WARNING_UNPACKED_LIMITS,
  TOPK_WARNING_OTHER_UNITS,
  TOPK_WARNING_COUNT
} topk_warning;

/* The part of the first dimension in which consecutive files store their elements alike. */
typedef struct topk_segment {
  int64_t start;
  topk_encoding encoding;
  bool holds_pointers; /* to text of any length */
} topk_segment;

typedef struct topk_description {
  const char *path; /* begins with a slash */
  int dimensions;
  bool is_chunked;
  int64_t shape[TOPK_MAX_DIMENSIONS];
  /* Boxes are best cut at multiples of this. All ones where any cut is as good as another. */
  int64_t chunk[TOPK_MAX_DIMENSIONS];
  char labels[TOPK_MAX_DIMENSIONS][TOPK_LABEL_SIZE]; /* empty where there is none */
  topk_quantity quantity;                            /* has no units if the files' differ */

  /* A stored element has its segment's encoding.size bytes. If the dataset needs no decoding, it is
   * an encoding.decoded_type as it stands. */
  topk_segment *segments;
  int64_t segment_count;
  topk_encoding encoding; /* of the widest elements */
  bool needs_decoding;
  bool is_text;
  const char *type_name;   /* of those elements: "bf16", "e4m3", "int16", ... */
  const char *method_name; /* how it is read: "pread", "raw chunks" or "H5Dread" */

  bool reads_in_parallel; /* if not, readers take turns, and more than two gain nothing */
  int64_t chunk_bytes;    /* of one decoded chunk; 0 where reading needs no whole chunks */
  int64_t reader_bytes;   /* memory that each reader takes */
  int64_t shared_bytes;   /* memory taken once, whatever the number of readers */
  topk_message warnings[TOPK_WARNING_COUNT]; /* the latest of each kind, or empty */

  /* Fingerprints rest on these two, so they must not change from one release to the next. */
  topk_encoding declared; /* the first file's attributes, just as they are written */
  bool is_sampled_by_chunks;
} topk_description;

#endif
