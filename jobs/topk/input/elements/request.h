/* A request says which dataset a caller wants, and how it is to be read. */
#ifndef TOPK_INPUT_ELEMENTS_REQUEST_H
#define TOPK_INPUT_ELEMENTS_REQUEST_H

#include "base/box.h"
#include "base/message.h"
#include "hdf5/formats.h"

typedef enum topk_role {
  TOPK_ROLE_LOGITS,    /* These have at least one dimension. */
  TOPK_ROLE_OPERAND,   /* This is a bias, or weights. */
  TOPK_ROLE_TARGETS,   /* These may also hold booleans or an enum. */
  TOPK_ROLE_COORDINATE /* This may also hold text. A masked real becomes NaN. */
} topk_role;

enum { TOPK_MAX_MASKS = TOPK_MAX_MISSING_VALUES / 2, TOPK_MAX_OTHER_PATHS = 4 };

/* The option --mask gives stored values to mask besides those that attributes declare. */
typedef struct topk_masks {
  int count;
  long double values[TOPK_MAX_MASKS];
} topk_masks;

/* The option --unwritten says what the gaps in a dataset mean. */
typedef enum topk_unwritten {
  TOPK_UNWRITTEN_AUTO,
  TOPK_UNWRITTEN_MASK,
  TOPK_UNWRITTEN_FILL
} topk_unwritten;

typedef struct topk_request {
  const char *path; /* NULL means /logits, or else the file's only numeric dataset. */
  topk_role role;
  topk_meaning meaning;
  bool smallest;       /* Masked elements then become +inf. */
  bool shares_meaning; /* The meaning may be that of the weights, so it need not fit. */
  bool keeps_nans;     /* A netCDF variable's undeclared NaNs are then not masked. */
  bool refuses_masked;
  bool refuses_inexact; /* Reading then fails at an integer that float64 does not hold. */
  topk_unwritten unwritten;
  topk_masks masks;
  const char *other_paths[TOPK_MAX_OTHER_PATHS]; /* These are never the default. Any may be NULL. */
} topk_request;

#endif
