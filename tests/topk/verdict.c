/* Holds OUTPUT, as HDF5 reads it, against the reference. */

#include "core/outputs.h"
#include "library/oracle.h"
#include "scenario.h"

static void check_shape(const scenario *it, hid_t dataset, int field) {
  hsize_t shape[TOPK_MAX_DIMENSIONS];
  const hid_t space = SURE(H5Dget_space(dataset));
  const int rank = H5Sget_simple_extent_dims(space, shape, NULL);
  SURE(H5Sclose(space));
  int at = 0;
  for (int d = 0; d < it->rank; d++) {
    const bool is_axis = d >= it->first_axis && d < it->end_axis;
    const int64_t length = is_axis ? it->options.k : d ? it->shape[d] : it->end_row - it->first_row;
    if (is_axis && (d > it->first_axis || !topk_output_is_list(field)))
      continue;
    CHECK(at < rank && shape[at] == (hsize_t)length, "dimension %d of %s", at,
          topk_output_name(field));
    at++;
  }
  CHECK(at == rank, "%s has %d dimensions", topk_output_name(field), rank);
}

static void read_output(const scenario *it, hid_t file, int field, void *to) {
  const hid_t dataset = SURE(H5Dopen2(file, topk_output_name(field), H5P_DEFAULT));
  const hid_t type = topk_output_is_integer(field)         ? H5T_NATIVE_INT64
                     : scenario_whole(it).type == TOPK_F64 ? H5T_NATIVE_DOUBLE
                                                           : H5T_NATIVE_FLOAT;
  const hid_t stored = SURE(H5Dget_type(dataset));
  CHECK(H5Tget_size(stored) == (field == 0 ? (size_t)it->index_size : H5Tget_size(type)),
        "the type of %s", topk_output_name(field));
  check_shape(it, dataset, field);
  SURE(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to));
  SURE(H5Tclose(stored));
  SURE(H5Dclose(dataset));
}

/* The at_ outputs hold positions, which together are the indices, whether or not those are stored.
 */
static void read_coordinates(const scenario *it, hid_t file, int64_t count, int64_t *indices) {
  int64_t *positions = calloc((size_t)count + 1, 8), *joined = calloc((size_t)count + 1, 8);
  CHECK(positions && joined, "out of memory");
  for (int d = it->first_axis; d < it->end_axis; d++) {
    topk_message name;
    topk_message_set(&name, "at_dim_%d", d);
    const hid_t dataset = SURE(H5Dopen2(file, name.text, H5P_DEFAULT));
    check_shape(it, dataset, 0);
    SURE(H5Dread(dataset, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, positions));
    SURE(H5Dclose(dataset));
    for (int64_t at = 0; at < count; at++)
      joined[at] = positions[at] == INT64_MIN + 2 ? -1 : joined[at] * it->shape[d] + positions[at];
  }
  CHECK(!(it->outputs & TOPK_WANT_INDICES) || !memcmp(indices, joined, (size_t)count * 8),
        "the at_ outputs differ from the indices");
  memcpy(indices, joined, (size_t)count * 8);
  free(positions);
  free(joined);
}

static void expect_number(const char *name, double expected) {
  const double got = read_number(name);
  CHECK(got == expected || fabs(got - expected) <= 1e-9 * fabs(expected) ||
            (isnan(got) && isnan(expected)),
        "%s is %.17g, not %.17g", name, got, expected);
}

static double count_nonfinite(const topk_input *x, bool smallest) {
  double count = 0;
  for (int64_t at = 0; at < x->rows * x->inner; at++) {
    const int64_t first = at / x->inner * x->row_stride + at % x->inner;
    double peak = -INFINITY;
    for (int64_t column = 0; column < x->columns && !isnan(peak); column++) {
      const double value = element_value(x->data, x->type, first + column * x->inner);
      peak = isnan(value) ? value : fmax(peak, smallest ? -value : value);
    }
    count += !isfinite(peak);
  }
  return count;
}

static bool can_hit(const topk_input *x, const topk_options *options, int64_t at) {
  const int64_t first = at / x->inner * x->row_stride + at % x->inner;
  for (int64_t column = 0; column < x->columns; column++)
    if (isnan(element_value(x->data, x->type, first + column * x->inner)))
      return false;
  const double value =
      element_value(x->data, x->type, first + (options->targets[at] - x->first_column) * x->inner);
  return value != (options->smallest ? INFINITY : -INFINITY);
}

static void check_scores(const topk_input *x, const topk_options *options,
                         const topk_output *output) {
  double count = 0, first = 0, among = 0, loss = 0;
  for (int64_t at = 0; at < x->rows * x->inner; at++) {
    const int64_t rank = output->target_rank[at];
    count += rank >= 0;
    const bool is_hit = rank >= 0 && rank < options->k && can_hit(x, options, at);
    first += is_hit && rank == 0;
    among += is_hit;
    loss -= element_value(output->target_log_probability, topk_real_type(x->type), at);
  }
  expect_number("target_count", count);
  expect_number("nll_sum", loss);
  expect_number("mean_nll", loss / count);
  expect_number("perplexity", exp(read_number("mean_nll")));
  expect_number("top1_accuracy", first / count);
  expect_number("topk_accuracy", among / count);
}

void scenario_check(scenario *it) {
  topk_input x = scenario_whole(it);
  topk_options options = it->options;
  const int64_t rows_each = it->first_axis > 0 ? x.rows / it->shape[0] : 0;
  const int64_t skipped = it->first_row * rows_each * x.inner;
  x.data =
      (char *)it->x + (skipped * x.columns + it->first_column * x.inner) * topk_type_size(x.type);
  x.first_column = it->first_column;
  x.rows = it->first_axis > 0 ? (it->end_row - it->first_row) * rows_each : 1;
  x.row_stride = x.columns * x.inner;
  x.columns = it->columns;
  options.targets = it->has_targets ? it->targets + skipped : NULL;

  const int64_t selections = x.rows * x.inner;
  const topk_query query = {.type = x.type,
                            .wanted = it->outputs | (it->has_coordinates ? TOPK_WANT_INDICES : 0),
                            .k = options.k};
  void *memory = malloc((size_t)topk_output_lay_out(&query, selections, NULL, NULL) + 1);
  CHECK(memory, "out of memory");
  topk_output output;
  topk_output_lay_out(&query, selections, memory, &output);
  const hid_t file = SURE(H5Fopen(OUTPUT, H5F_ACC_RDONLY, H5P_DEFAULT));
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    if (it->outputs >> field & 1)
      read_output(it, file, field, topk_output_get(&output, field));
    else
      CHECK(!H5Lexists(file, topk_output_name(field), H5P_DEFAULT), "%s", topk_output_name(field));
  }
  for (int64_t at = 0; it->outputs & TOPK_WANT_INDICES && at < selections * options.k; at++)
    if (options.ragged && it->index_size == 2 && output.indices[at] == UINT16_MAX)
      output.indices[at] = -1;
  if (it->has_coordinates)
    read_coordinates(it, file, selections * options.k, output.indices);
  SURE(H5Fclose(file));

  mismatch wrong;
  CHECK(oracle_check(&x, &options, &output, 0, &wrong), "%s", wrong.text);
  expect_number("k", (double)options.k);
  expect_number("axis", it->is_all ? -1 : it->first_axis);
  expect_number("first_column", (double)it->first_column);
  expect_number("columns", (double)it->columns);
  expect_number("first_row", (double)it->first_row);
  expect_number("temperature", options.temperature);
  expect_number("smallest", options.smallest);
  expect_number("renormalize", options.renormalize);
  expect_number("nonfinite_rows", count_nonfinite(&x, options.smallest));
  expect_number("masked_nans", (double)it->masked_nans);
  if (it->has_targets)
    check_scores(&x, &options, &output);
  free(memory);
  free(it->targets);
  free(it->x);
}
