/* This module reads the numbers of an attribute, whether it stores them as numbers or as text. */
#ifndef TOPK_INPUT_ELEMENTS_NUMBERS_H
#define TOPK_INPUT_ELEMENTS_NUMBERS_H

#include "hdf5/encoding.h"
#include "hdf5/ids.h"

enum { TOPK_MAX_NUMBERS = 15 };

typedef struct topk_numbers {
  long double values[TOPK_MAX_NUMBERS];
  int count;
  topk_type precision; /* It is that of float64 for integers and for plain text. */
  bool is_integer;     /* The attribute has an integer type. */
  bool is_text;
} topk_numbers;

/* An absent attribute has no numbers, nor has text such as "none". It returns false for an
 * attribute that holds anything else, or too many. Unless `like` is NULL, an untyped attribute of
 * the same size as its elements means what they do. Call this under the lock. */
bool topk_read_numbers(hid_t dataset, const char *name, const topk_encoding *like,
                       topk_numbers *found);

#endif
