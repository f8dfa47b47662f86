/* This is the C half of the Fortran calls on ordinary arrays. It checks their shapes, and turns
 * them into the C interface's structs. types.f90.in declares the same types for Fortran. */
#ifndef TOPK_FORTRAN_ARRAYS_H
#define TOPK_FORTRAN_ARRAYS_H

#include "core/outputs.h"
#include "core/partial.h"

typedef struct topk_array {
  void *data; /* means nothing if the array is empty */
  int64_t shape[TOPK_MAX_BLOCK_DIMENSIONS];
  int rank;
  bool is_present;
} topk_array;

typedef struct topk_arrays {
  topk_array x;
  topk_array column_ids;
  topk_array targets;
  topk_array target_values;
  topk_array lengths;
  topk_array uniforms;
  topk_array outputs[TOPK_OUTPUT_COUNT];
  topk_options options;
  /* These two point to reals of x's type, since widening them in the caller's floating-point state
   * could trap. */
  const void *temperature;
  const void *top_p;
  int64_t first_column;
  int type;
  int dim;
} topk_arrays;

typedef struct topk_arguments {
  topk_input input;
  topk_options options;
  topk_output output;
} topk_arguments;

/* Returns the array's address, which is NULL only if the array is absent. */
void *topk_data_of(const topk_array *array);

/* Refuses an array that is present with another shape. */
topk_status topk_check_shape(topk_context *context, const char *name, const topk_array *array,
                             const int64_t *shape);

/* Takes k from the outputs where it is not given. The context may be NULL. */
topk_status topk_unpack_select(topk_context *context, const topk_arrays *arrays, bool with_output,
                               topk_arguments *arguments);

/* The arrays' x is the mold of the partial's pieces, so its extent along dim does not matter. */
topk_status topk_unpack_finish(const topk_partial *partial, const topk_arrays *arrays,
                               bool with_output, topk_arguments *arguments);

/* Returns a shallow copy of the partial that finishes with the given uniforms, if there are any. */
topk_partial topk_with_uniforms(const topk_partial *partial, const topk_arguments *given);

topk_status topk_fortran_select(topk_context *context, const topk_arrays *arrays);
topk_status topk_fortran_partial_create(topk_context *context, topk_partial **partial,
                                        const topk_arrays *arrays, int wanted);
topk_status topk_fortran_partial_add(topk_partial *partial, const topk_arrays *arrays);
topk_status topk_fortran_partial_add_input(topk_partial *partial, const topk_input *piece);
topk_status topk_fortran_partial_finish(const topk_partial *partial, const topk_arrays *arrays);

/* Without c, D is also C. Alpha and beta have the given type. */
topk_status topk_fortran_reduce_splitk(topk_context *context, int type, const topk_array *partials,
                                       const topk_array *c, const topk_array *d, const void *alpha,
                                       const void *beta);

#endif
