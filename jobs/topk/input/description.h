/* What a caller asks of a dataset, and what it learns. */
#ifndef TOPK_INPUT_DESCRIPTION_H
#define TOPK_INPUT_DESCRIPTION_H

#include "base/box.h"
#include "base/message.h"
#include "hdf5/formats.h"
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
  long double values[TOPK_MAX_MASKS];
} topk_masks;

/* --unwritten: what the gaps in a dataset mean. */
typedef enum topk_unwritten {
  TOPK_UNWRITTEN_AUTO,
  TOPK_UNWRITTEN_MASK,
  TOPK_UNWRITTEN_FILL
} topk_unwritten;

typedef struct topk_request {
  const char *path; /* NULL means /logits, or else the file's only numeric dataset */
  topk_role role;
  topk_meaning meaning;
  bool smallest;       /* masked elements become +inf */
  bool shares_meaning; /* with weights, so it too follows that only where it fits */
  bool keeps_nans;     /* A netCDF variable's undeclared NaNs are then not masked. */
  bool refuses_masked;
  bool refuses_inexact; /* Reading then fails at an integer that float64 does not hold. */
  topk_unwritten unwritten;
  topk_masks masks;
  const char *other_paths[TOPK_MAX_OTHER_PATHS]; /* are never the default. Any may be NULL */
} topk_request;

/* The masks as plain numbers. Fingerprints rest on them, so they are part of the result format. */
typedef struct topk_mask_values {
  int missing_count;
  double missing[TOPK_MAX_MISSING_VALUES];
  double valid_min;
  double valid_max;
} topk_mask_values;

/* What a reader does about gaps. It just reads those whose fill value is right. */
typedef enum topk_gaps { TOPK_GAPS_READ, TOPK_GAPS_MASKED, TOPK_GAPS_REFUSED } topk_gaps;

/* The part of the first dimension in which consecutive files store their elements alike. */
typedef struct topk_segment {
  int64_t start;
  topk_encoding encoding;
  topk_mask_values masks;
  topk_gaps gaps;
  bool holds_pointers; /* to text of any length */
} topk_segment;

typedef struct topk_description {
  const char *path; /* begins with a slash */
  int dimensions;
  bool is_chunked;
  int64_t shape[TOPK_MAX_DIMENSIONS];
  /* Boxes are best cut at multiples of this, which is as large in each dimension as the chunks of
   * any file. It is all ones where any cut is as good as another. */
  int64_t chunk[TOPK_MAX_DIMENSIONS];
  /* These two are the first file's. */
  char labels[TOPK_MAX_DIMENSIONS][TOPK_LABEL_SIZE]; /* empty where there is none */
  topk_quantity quantity;

  topk_segment *segments;
  int64_t segment_count;
  int stored_size; /* of the widest elements */
  topk_type type;  /* the narrowest that holds all the decoded elements exactly */
  bool has_wide_integers;
  bool marks_gaps; /* A read then takes as much memory again as its stored elements. */
  bool counts_nans;
  bool is_text;
  const char *type_name;   /* of the widest elements: "bf16", "e4m3", "int16", ... */
  const char *method_name; /* how it is read: "pread", "raw chunks" or "H5Dread" */

  int64_t chunk_bytes;  /* of one decoded chunk; 0 where reading needs no whole chunks */
  int64_t reader_bytes; /* memory that each reader takes */
  int64_t shared_bytes; /* memory taken once, whatever the number of readers */

  /* Fingerprints rest on these, so they are part of the result format. */
  topk_mask_values declared; /* the first file's attributes, just as they are written */
  bool is_sampled_by_chunks;
  int64_t first_chunk[TOPK_MAX_DIMENSIONS]; /* of the first file that has chunks */
} topk_description;

#endif
