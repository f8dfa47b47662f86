/* This module lists the float formats whose bits the decoder takes as they are. */
#ifndef TOPK_HDF5_FORMATS_H
#define TOPK_HDF5_FORMATS_H

#include "encoding.h"

/* The option --type says what untyped elements mean. It is an error for logits whose own type
 * contradicts it. */
typedef enum topk_meaning {
  TOPK_MEANING_UNKNOWN,
  TOPK_MEANING_BF16,
  TOPK_MEANING_F16,
  TOPK_MEANING_E4M3,
  TOPK_MEANING_E5M2,
  TOPK_MEANING_INT
} topk_meaning;

typedef struct topk_format {
  const char *name;
  topk_meaning meaning;
  topk_kind kind;
  int size;
  int exponent_bits; /* They lie between the sign, at the top, and the mantissa. */
  topk_type decoded_type;
} topk_format;

/* Each gives NULL if there is no such format. */
const topk_format *topk_format_named(const char *name);
const topk_format *topk_format_meant(topk_meaning meaning);
const topk_format *topk_format_of(const topk_encoding *encoding);

/* An HDF5 datatype is an int64_t here, which spares callers hdf5.h. Call these under the lock. */
/* This sets the kind, size and byte order of a type whose bits the decoder can take as they are. */
bool topk_recognise_type(int64_t type, topk_encoding *encoding);
/* This makes a type in the host's byte order. The caller closes it. */
int64_t topk_create_type(const topk_format *format);

#endif
