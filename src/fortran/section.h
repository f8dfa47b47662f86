/* The C half of topk_locate, which takes a whole array or a section of one as a block. */
#ifndef TOPK_FORTRAN_SECTION_H
#define TOPK_FORTRAN_SECTION_H

#include "arrays.h"

/* Dimensions are in Fortran's order. The templates here declare the same. */
typedef struct topk_section {
  topk_arrays arrays; /* x, its type, the options, and the outputs that C has too */
  const void
      *neighbours[TOPK_MAX_BLOCK_DIMENSIONS]; /* of x's first element, along each dimension */
  topk_array start;                           /* these three hold ints */
  topk_array global_shape;
  topk_array subscripts;
} topk_section;

/* The input points to the block. Call topk_end_locate whether or not this succeeds. */
topk_status topk_begin_locate(topk_context *context, const topk_section *section, bool with_output,
                              topk_block *block, topk_arguments *arguments);

/* Takes the call's status, turns its indices into subscripts, and frees them. */
topk_status topk_end_locate(const topk_section *section, const topk_arguments *arguments,
                            topk_status status);

topk_status topk_fortran_locate(topk_context *context, const topk_section *section);

#endif
