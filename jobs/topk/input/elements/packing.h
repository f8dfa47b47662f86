/* This module reads the CF conventions' attributes for scaling and masking, and netCDF's fill
 * values. Call it under the lock. */
#ifndef TOPK_INPUT_ELEMENTS_PACKING_H
#define TOPK_INPUT_ELEMENTS_PACKING_H

#include "hdf5/ids.h"
#include "request.h"
#include "segment.h"

/* This describes the elements of a dataset in one file. */
typedef struct topk_elements {
  hid_t dataset;
  const char *name; /* Messages use this. */
  const topk_request *request;
  bool is_padded; /* The dataset is shorter than an unlimited dimension. */

  /* Describing the elements fills in the other fields. */
  hid_t memory_type; /* They are read in this type. */
  topk_encoding encoding;
  topk_mask_values declared; /* These are the attributes, as they are written. */
  topk_mask_values applied;  /* These are in stored units, with the default fill and --mask. */
  bool is_netcdf;
  bool has_other_sign; /* `_Unsigned` has changed the sign. */
  bool has_fill_value;
  bool is_text;
  int characters; /* See topk_character_count. */
  uint64_t fill;  /* An element that pads the dataset has these bytes. */
} topk_elements;

/* This adds scaling and masks to an encoding that has its kind. */
bool topk_read_packing(topk_elements *elements, topk_message *error);

#endif
