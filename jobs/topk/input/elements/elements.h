/* This module finds out what a dataset's elements mean. Call it under the lock. */
#ifndef TOPK_INPUT_ELEMENTS_ELEMENTS_H
#define TOPK_INPUT_ELEMENTS_ELEMENTS_H

#include "packing.h"

/* This says what an object is, as in "is a group" or "holds text". It gives NULL for a dataset of
 * numbers. */
const char *topk_non_numeric_content(hid_t object);

bool topk_is_sparse_matrix(hid_t object);

/* Classic netCDF stores a list of texts as a table of single characters. This returns the width of
 * such a table, or 0 for any other dataset. */
int topk_character_count(hid_t dataset);

/* The caller closes the memory type, even on failure. */
bool topk_describe_elements(topk_elements *elements, topk_message *error);

const char *topk_encoding_name(const topk_encoding *encoding);

#endif
