#include "scenario.h"

#include <inttypes.h>

#include "job/grid.h"
#include "outputs.h"
#include "unit/oracle.h"

topk_input scenario_whole(const scenario *it) {
  const int first = it->axis < 0 ? 0 : it->axis, end = it->axis < 0 ? it->rank : it->axis + 1;
  return (topk_input){.data = it->x,
                      .type = it->partitions ? topk_real_type(it->type) : it->type,
                      .rows = product(it->shape, 0, first),
                      .columns = product(it->shape, first, end),
                      .inner = product(it->shape, end, it->rank)};
}

static void draw_shape(scenario *it, uint64_t *state) {
  it->is_large = one_in(state, 16);
  it->rank = 1 + (int)random_below(state, 3);
  it->axis = one_in(state, 2) ? it->rank - 1 : (int)random_below(state, it->rank + 1) - 1;
  double room = it->is_large ? 5e5 : one_in(state, 6) ? 30 : 2e4;
  for (int left = it->rank, d = (int)random_below(state, it->rank); left > 0; left--) {
    d = (d + 1) % it->rank;
    it->shape[d] = (int64_t)pow(room, left == 1 ? 1 : (double)random_below(state, 80) / 100);
    it->shape[d] += random_below(state, 3);
    room = fmax(room / (double)it->shape[d], 1);
  }
  topk_message_set(&it->words, it->axis < 0 ? "--axis all" : "--axis %d",
                   it->axis - (one_in(state, 2) ? it->rank : 0));
  it->columns = scenario_whole(it).columns;
  it->end_row = it->shape[0];
  if (it->axis >= 0 && one_in(state, 4)) {
    it->columns -= random_below(state, it->columns);
    topk_message_add(&it->words, " --columns %" PRId64, it->columns);
  }
  if (it->axis > 0 && one_in(state, 4)) {
    it->first_row = random_below(state, it->shape[0] + 1);
    const int64_t end = it->first_row + random_below(state, it->shape[0] + 1);
    it->end_row = topk_min(end, it->shape[0]);
    topk_message_add(&it->words, " --rows %" PRId64 ":%" PRId64, it->first_row, end);
  }
}

static void draw_storage(scenario *it, uint64_t *state) {
  it->is_integer = one_in(state, 10);
  it->type = it->is_integer ? TOPK_F64 : (topk_type)(TOPK_F32 + random_below(state, 4));
  it->is_swapped = one_in(state, 5);
  it->is_chunked = one_in(state, 2);
  it->is_compressed = it->is_chunked && one_in(state, 2);
  if (one_in(state, 4)) {
    it->partitions = 1 + random_below(state, 4);
    it->bias = (bias_form)random_below(state, BIAS_FORMS);
    topk_message_add(&it->words, " --sum-partials --alpha 0.5%s",
                     it->bias ? " --bias bias --beta 2" : "");
  }
}

static void draw_options(scenario *it, uint64_t *state) {
  const int64_t most = topk_min(it->columns, one_in(state, 6) && !it->is_large ? 3000 : 12);
  it->options = (topk_options){.k = 1 + random_below(state, most),
                               .temperature = one_in(state, 3) ? 0.7 : 1,
                               .smallest = one_in(state, 3),
                               .renormalize = one_in(state, 4)};
  it->index_size = one_in(state, 2) ? 8 : it->columns <= 65536 && one_in(state, 2) ? 2 : 4;
  topk_message_add(&it->words, " -k %" PRId64 " --temperature %g%s%s --index-type %sint%d",
                   it->options.k, it->options.temperature,
                   it->options.smallest ? " --smallest" : "",
                   it->options.renormalize ? " --renormalize" : "", it->index_size == 2 ? "u" : "",
                   8 * it->index_size);
  it->outputs = one_in(state, 8) ? TOPK_WANT_ARGMAX : 1 + (unsigned)random_below(state, 127);
  for (int field = 0, count = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (it->outputs >> field & 1)
      topk_message_add(&it->words, "%s%s", count++ ? "," : " --outputs ", topk_output_name(field));
  it->has_targets = one_in(state, 2);
  it->ignored_target = random_below(state, it->columns + 2);
  if (it->has_targets) {
    it->outputs |= TOPK_WANT_TARGETS;
    topk_message_add(&it->words, " --targets labels --ignore-target %" PRId64, it->ignored_target);
  }
}

scenario scenario_draw(uint64_t seed) {
  scenario it = {.seed = seed};
  draw_shape(&it, &it.seed);
  draw_storage(&it, &it.seed);
  draw_options(&it, &it.seed);
  return it;
}

static void *allocate(int64_t count) {
  void *memory = calloc((size_t)count + 1, 8);
  CHECK(memory, "out of memory");
  return memory;
}

static hid_t draw_chunks(scenario *it, const recipe *how) {
  hsize_t chunk[MOST_DIMENSIONS];
  for (int d = 0; d < how->rank; d++) {
    const int64_t side = (int64_t)how->shape[d];
    chunk[d] = (hsize_t)topk_ceil_div(side, 1 + random_below(&it->seed, 36 / how->rank));
  }
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_chunk(creation, how->rank, chunk));
  if (it->is_compressed)
    SURE(H5Pset_deflate(creation, 1));
  return creation;
}

/* Writes a dataset shaped as x, less one dimension or after one of `leading`. */
static void put_like_x(scenario *it, hid_t file, recipe how, int64_t leading, int without) {
  if (leading)
    how.shape[how.rank++] = (hsize_t)leading;
  for (int d = 0; d < it->rank; d++)
    if (d != without)
      how.shape[how.rank++] = (hsize_t)it->shape[d];
  if (it->is_chunked && how.rank > 0)
    how.creation = draw_chunks(it, &how);
  put(file, how);
}

static void put_logits(scenario *it, hid_t file, const void *values, int64_t count) {
  const int64_t size = it->is_integer ? 4 : topk_type_size(it->type);
  const hid_t type = it->is_integer         ? H5Tcopy(H5T_NATIVE_INT32)
                     : it->type == TOPK_F16 ? float_type(5, 10)
                     : it->type == TOPK_BF16
                         ? float_type(8, 7)
                         : H5Tcopy(size == 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE);
  char *stored = allocate(count);
  for (int64_t at = 0; at < count; at++) {
    const int32_t whole = it->is_integer ? (int32_t)((const double *)values)[at] : 0;
    const char *element = it->is_integer ? (const char *)&whole : (const char *)values + at * size;
    for (int64_t byte = 0; byte < size; byte++)
      stored[at * size + byte] = element[it->is_swapped ? size - 1 - byte : byte];
  }
  if (it->is_swapped)
    SURE(H5Tset_order(type, H5Tget_order(type) == H5T_ORDER_LE ? H5T_ORDER_BE : H5T_ORDER_LE));
  put_like_x(it, file, (recipe){.type = type, .data = stored}, it->partitions, -1);
  free(stored);
}

/* Small integers, whose sums are exact in every type. */
static void put_integers(scenario *it, hid_t file, int64_t count) {
  const topk_input whole = scenario_whole(it);
  const int64_t partitions = topk_max(it->partitions, 1);
  const int64_t row = it->shape[it->axis < 0 ? it->rank - 1 : it->axis];
  void *partials = allocate(partitions * count);
  float *bias = allocate(count);
  for (int64_t at = 0; at < count && it->bias; at++)
    bias[at] = (float)random_below(&it->seed, 9);
  for (int64_t at = 0; at < count; at++) {
    double sum = 0;
    for (int64_t partition = 0; partition < partitions; partition++) {
      const double value = (double)(random_below(&it->seed, 33) - 16);
      topk_store(partials, it->type, partition * count + at, value);
      sum += value;
    }
    const double added = bias[it->bias == BIAS_ROW ? at / whole.inner % row : at];
    topk_store(it->x, whole.type, at, it->partitions ? 0.5 * sum + 2 * added : sum);
  }
  put_logits(it, file, partials, partitions * count);
  if (it->bias == BIAS_ROW)
    PUT(file, "bias", SHAPE((hsize_t)row), .data = bias);
  if (it->bias == BIAS_FULL)
    put_like_x(it, file, (recipe){"bias", .data = bias}, 0, -1);
  free(bias);
  free(partials);
}

static void put_targets(scenario *it, hid_t file, int64_t selections) {
  it->targets = allocate(selections);
  for (int64_t at = 0; at < selections; at++)
    it->targets[at] = one_in(&it->seed, 8)   ? -100
                      : one_in(&it->seed, 8) ? it->ignored_target
                                             : random_below(&it->seed, it->columns);
  const recipe labels = {"labels", H5T_NATIVE_INT64, .data = it->targets};
  if (it->axis < 0)
    put(file, labels);
  else
    put_like_x(it, file, labels, 0, it->axis);
  for (int64_t at = 0; at < selections; at++)
    it->targets[at] = it->targets[at] == it->ignored_target ? -1 : it->targets[at];
}

void scenario_write(scenario *it) {
  const topk_input whole = scenario_whole(it);
  const int64_t selections = whole.rows * whole.inner, count = selections * whole.columns;
  const hid_t file = new_file(INPUT);
  it->x = allocate(count);
  if (it->partitions || it->is_integer) {
    put_integers(it, file, count);
  } else {
    const int64_t kinds = one_in(&it->seed, 2) ? PATTERN_COUNT : 1;
    for (int64_t at = 0; at < selections; at++) {
      const int64_t first = at / whole.inner * whole.columns * whole.inner + at % whole.inner;
      fill_pattern((char *)it->x + first * topk_type_size(it->type), it->type, whole.columns,
                   whole.inner, (pattern)random_below(&it->seed, kinds), it->options.smallest,
                   random_bits(&it->seed));
    }
    put_logits(it, file, it->x, count);
  }
  if (it->has_targets)
    put_targets(it, file, selections);
  SURE(H5Fclose(file));
}
