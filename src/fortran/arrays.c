#include "arrays.h"

#include <inttypes.h>

#include "core/arguments.h"
#include "core/float_state.h"
#include "core/partial.h"
#include "core/run.h"

/* Returns an address that is never read, for an array that must count as given. */
static void *placeholder(void) {
  static const int64_t nothing;
  return (void *)&nothing;
}

static int64_t product(const topk_array *array, int begin, int end) {
  int64_t size = 1;
  for (int i = begin; i < end; i++)
    size *= array->shape[i];
  return size;
}

void *topk_data_of(const topk_array *array) {
  if (!array->is_present)
    return NULL;
  return product(array, 0, array->rank) ? array->data : placeholder();
}

topk_status topk_check_shape(topk_context *context, const char *name, const topk_array *array,
                             const int64_t *shape) {
  for (int i = 0; i < array->rank && array->is_present; i++)
    if (array->shape[i] != shape[i])
      return TOPK_REFUSE(context, "size(%s, %d) is %" PRId64 ", but must be %" PRId64, name, i + 1,
                         array->shape[i], shape[i]);
  return TOPK_OK;
}

/* A list must have x's shape with k along dim. An array with one dimension less must have that
 * shape without dim. */
static topk_status check_like_x(topk_context *context, const char *name, const topk_array *array,
                                const topk_arrays *arrays, int64_t k) {
  int64_t shape[TOPK_MAX_BLOCK_DIMENSIONS] = {0};
  for (int from = 0, to = 0; from < arrays->x.rank; from++) {
    if (from != arrays->dim - 1)
      shape[to++] = arrays->x.shape[from];
    else if (array->rank == arrays->x.rank)
      shape[to++] = k;
  }
  return topk_check_shape(context, name, array, shape);
}

/* C reads 0 as the default, but a Fortran caller who gives 0 means something else, such as greedy
 * sampling. */
static topk_status take_positive(topk_context *context, const char *name, const void *given,
                                 topk_type type, double *option) {
  if (!given)
    return TOPK_OK;
  *option = topk_load(given, type, 0);
  return *option == 0 ? TOPK_REFUSE(context, "%s is 0, but must be positive", name) : TOPK_OK;
}

static topk_status unpack_input(topk_context *context, const topk_arrays *arrays,
                                topk_arguments *arguments) {
  const topk_array *x = &arrays->x;
  const int dim = arrays->dim;
  if (dim < 1 || dim > x->rank)
    return TOPK_REFUSE(context, "dim is %d, but must be from 1 to %d", dim, x->rank);
  TOPK_TRY(topk_check_shape(context, "column_ids", &arrays->column_ids, &x->shape[dim - 1]));
  TOPK_TRY(check_like_x(context, "targets", &arrays->targets, arrays, 0));
  TOPK_TRY(check_like_x(context, "target_values", &arrays->target_values, arrays, 0));
  TOPK_TRY(check_like_x(context, "lengths", &arrays->lengths, arrays, 0));
  TOPK_TRY(check_like_x(context, "uniforms", &arrays->uniforms, arrays, 0));
  /* In C an inner of 0 means 1, so an array with no selections is given no rows. */
  const int64_t inner = product(x, 0, dim - 1);
  *arguments = (topk_arguments){.input = {.data = topk_data_of(x),
                                          .type = (topk_type)arrays->type,
                                          .rows = inner ? product(x, dim, x->rank) : 0,
                                          .columns = x->shape[dim - 1],
                                          .inner = inner ? inner : 1,
                                          .first_column = arrays->first_column,
                                          .column_ids = topk_data_of(&arrays->column_ids)},
                                .options = arrays->options};
  const topk_type type = arguments->input.type;
  TOPK_TRY(take_positive(context, "temperature", arrays->temperature, type,
                         &arguments->options.temperature));
  TOPK_TRY(take_positive(context, "top_p", arrays->top_p, type, &arguments->options.top_p));
  arguments->options.uniforms = topk_data_of(&arrays->uniforms);
  arguments->options.targets = topk_data_of(&arrays->targets);
  arguments->options.target_values = topk_data_of(&arrays->target_values);
  arguments->options.lengths = topk_data_of(&arrays->lengths);
  return TOPK_OK;
}

static topk_status unpack_output(topk_context *context, const topk_arrays *arrays, int64_t k,
                                 topk_output *output) {
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    TOPK_TRY(check_like_x(context, topk_output_name(field), &arrays->outputs[field], arrays, k));
    topk_output_set(output, field, topk_data_of(&arrays->outputs[field]));
  }
  return TOPK_OK;
}

topk_status topk_unpack_select(topk_context *context, const topk_arrays *arrays, bool with_output,
                               topk_arguments *arguments) {
  TOPK_REQUIRE_CONTEXT(context);
  TOPK_TRY(unpack_input(context, arrays, arguments));
  int64_t *k = &arguments->options.k;
  for (int field = 0; field < TOPK_OUTPUT_COUNT && *k == 0; field++)
    if (topk_output_is_list(field) && arrays->outputs[field].is_present)
      *k = arrays->outputs[field].shape[arrays->dim - 1];
  return with_output ? unpack_output(context, arrays, *k, &arguments->output) : TOPK_OK;
}

topk_status topk_unpack_finish(const topk_partial *partial, const topk_arrays *arrays,
                               bool with_output, topk_arguments *arguments) {
  if (!partial)
    return TOPK_REFUSE(NULL, "partial is NULL");
  topk_context *context = partial->context;
  TOPK_TRY(unpack_input(context, arrays, arguments));
  topk_task mold = partial->shape;
  mold.query.type = arguments->input.type;
  mold.rows = arguments->input.rows;
  mold.inner = arguments->input.inner;
  char mismatch[128];
  if (topk_describe_mismatch(&partial->shape, &mold, mismatch, sizeof mismatch))
    return TOPK_REFUSE(context, "the partial and the mold differ in %s", mismatch);
  return with_output ? unpack_output(context, arrays, mold.query.k, &arguments->output) : TOPK_OK;
}

topk_partial topk_with_uniforms(const topk_partial *partial, const topk_arguments *given) {
  topk_partial copy = *partial;
  if (given->options.uniforms && (copy.shape.query.wanted & TOPK_WANT_SAMPLE))
    copy.shape.uniforms = given->options.uniforms;
  return copy;
}

/* An array may be a temporary copy in managed memory, so each of these calls waits for its work. */

topk_status topk_fortran_select(topk_context *context, const topk_arrays *arrays) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  topk_arguments given;
  TOPK_TRY(topk_unpack_select(context, arrays, true, &given));
  return topk_run_end(context, true,
                      topk_select(context, &given.input, &given.options, &given.output));
}

topk_status topk_fortran_partial_create(topk_context *context, topk_partial **partial,
                                        const topk_arrays *arrays, int wanted) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  topk_arguments given;
  TOPK_TRY(topk_unpack_select(context, arrays, false, &given));
  /* An ordinary array's address cannot be kept, so the targets come with each piece, and the
   * uniforms with finishing. */
  given.options.uniforms = given.options.targets = placeholder();
  TOPK_TRY(topk_partial_create(context, partial, &given.input, &given.options, (unsigned)wanted));
  (*partial)->shape.uniforms = (*partial)->shape.targets = NULL;
  return TOPK_OK;
}

static bool lacks_targets(const topk_partial *partial) {
  const topk_task *shape = &partial->shape;
  return (shape->query.wanted & TOPK_WANT_TARGETS) && shape->rows && !shape->targets;
}

topk_status topk_fortran_partial_add_input(topk_partial *partial, const topk_input *piece) {
  if (partial && lacks_targets(partial))
    return TOPK_REFUSE(partial->context,
                       "targets is absent, but this partial needs it with each piece");
  return topk_partial_add(partial, piece);
}

topk_status topk_fortran_partial_add(topk_partial *partial, const topk_arrays *arrays) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  if (!partial)
    return TOPK_REFUSE(NULL, "partial is NULL");
  topk_context *context = partial->context;
  topk_arguments given;
  TOPK_TRY(unpack_input(context, arrays, &given));
  const topk_task kept = partial->shape;
  if (given.options.lengths && !kept.query.ragged)
    return TOPK_REFUSE(context, "lengths needs a partial that was created with ragged=.true.");
  if (given.options.lengths)
    partial->shape.lengths = given.options.lengths;
  if (lacks_targets(partial)) {
    partial->shape.targets = given.options.targets;
    partial->shape.target_values = given.options.target_values;
  }
  const topk_status status = topk_fortran_partial_add_input(partial, &given.input);
  partial->shape = kept;
  const topk_status ended = topk_run_end(context, true, status);
  partial->has_failed |= ended != status;
  return ended;
}

topk_status topk_fortran_partial_finish(const topk_partial *partial, const topk_arrays *arrays) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  topk_arguments given;
  TOPK_TRY(topk_unpack_finish(partial, arrays, true, &given));
  const topk_partial finished = topk_with_uniforms(partial, &given);
  return topk_run_end(partial->context, true, topk_partial_finish(&finished, &given.output));
}

topk_status topk_fortran_reduce_splitk(topk_context *context, int type, const topk_array *partials,
                                       const topk_array *c, const topk_array *d, const void *alpha,
                                       const void *beta) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  TOPK_REQUIRE_CONTEXT(context);
  const topk_splitk operands = {.partials = topk_data_of(partials),
                                .type = (topk_type)type,
                                .partitions = partials->shape[2],
                                .rows = partials->shape[1],
                                .columns = partials->shape[0],
                                .c = topk_data_of(c->is_present ? c : d),
                                .c_is_row = c->is_present && c->shape[1] == 1,
                                .d = topk_data_of(d)};
  const int64_t c_shape[TOPK_MAX_BLOCK_DIMENSIONS] = {operands.columns,
                                                      operands.c_is_row ? 1 : operands.rows};
  TOPK_TRY(topk_check_shape(context, "d", d, partials->shape));
  TOPK_TRY(topk_check_shape(context, "c", c, c_shape));
  return topk_run_end(context, true,
                      topk_reduce_splitk(context, &operands, topk_load(alpha, operands.type, 0),
                                         topk_load(beta, operands.type, 0)));
}
