/* The CF conventions' attributes for scaling and masking, and netCDF's fill values. Call under the
 * lock. */
#ifndef TOPK_INPUT_ELEMENTS_PACKING_H
#define TOPK_INPUT_ELEMENTS_PACKING_H

#include "hdf5/ids.h"
#include "request.h"
#include "segment.h"

/* The elements of a dataset in one file. */
typedef struct topk_elements {
  hid_t dataset;
  const char *name; /* for messages */
  const topk_request *request;
  bool is_padded; /* it is shorter than an unlimited dimension */

  /* The rest is found out. */
  hid_t memory_type; /* in which to read them */
  topk_encoding encoding;
  topk_mask_values declared; /* by the attributes, as they are written */
  topk_mask_values applied;  /* in stored units, with the default fill and --mask */
  bool is_netcdf;
  bool has_other_sign; /* by `_Unsigned` */
  bool has_fill_value;
  bool is_text;
  int characters; /* See topk_character_count. */
  uint64_t fill;  /* the bytes of an element that pads it */
} topk_elements;

/* Adds scaling and masks to an encoding that has its kind. */
bool topk_read_packing(topk_elements *elements, topk_message *error);

#endif
