#include "scenario.h"

#include <inttypes.h>

#include "base/grid.h"
#include "core/outputs.h"
#include "library/oracle.h"

#define WEIGHTS_FILE "weights.h5"

topk_input scenario_whole(const scenario *it) {
  const int first = it->first_axis, end = it->end_axis;
  return (topk_input){.data = it->x,
                      .type = it->weights_type == TOPK_F64  ? TOPK_F64
                              : it->partitions || it->depth ? topk_real_type(it->type)
                                                            : it->type,
                      .rows = product(it->shape, 0, first),
                      .columns = product(it->shape, first, end),
                      .inner = product(it->shape, end, it->rank)};
}

static void draw_axis(scenario *it, uint64_t *state) {
  it->first_axis = one_in(state, 2) ? it->rank - 1 : (int)random_below(state, it->rank + 1) - 1;
  it->is_all = it->first_axis < 0;
  it->first_axis += it->is_all;
  it->end_axis = it->is_all ? it->rank : it->first_axis + 1;
  if (it->end_axis < it->rank && one_in(state, 2))
    it->end_axis++;
  topk_message_set(&it->words, "--axis %s", it->is_all ? "all" : "");
  for (int d = it->first_axis; !it->is_all && d < it->end_axis; d++) {
    const bool is_named = one_in(state, 3);
    topk_message_add(&it->words, "%s%s%d", d > it->first_axis ? "," : "", is_named ? "dim_" : "",
                     d - (!is_named && one_in(state, 2) ? it->rank : 0));
  }
}

static void draw_steps(scenario *it, uint64_t *state) {
  it->is_large = true;
  it->rank = 2;
  it->end_axis = 1;
  it->shape[0] = 60 + random_below(state, 30);
  it->shape[1] = 15000 + random_below(state, 10000);
  topk_message_set(&it->words, "--axis 0");
}

static void draw_sides(scenario *it, uint64_t *state) {
  it->is_large = one_in(state, 16);
  it->rank = 1 + (int)random_below(state, 3);
  draw_axis(it, state);
  double room = it->is_large ? 5e5 : one_in(state, 6) ? 30 : 2e4;
  for (int left = it->rank, d = (int)random_below(state, it->rank); left > 0; left--) {
    d = (d + 1) % it->rank;
    it->shape[d] = (int64_t)pow(room, left == 1 ? 1 : (double)random_below(state, 80) / 100);
    it->shape[d] += random_below(state, 3);
    room = fmax(room / (double)it->shape[d], 1);
  }
}

static void draw_shape(scenario *it, uint64_t *state) {
  (it->has_steps ? draw_steps : draw_sides)(it, state);
  it->columns = scenario_whole(it).columns;
  it->end_row = it->shape[0];
  if (!it->is_all && it->end_axis == it->first_axis + 1 && one_in(state, 3)) {
    const int64_t end = it->columns - random_below(state, it->columns);
    it->first_column = one_in(state, 3) ? 0 : random_below(state, end);
    it->columns = end - it->first_column;
    topk_message_add(&it->words, " --columns ");
    if (it->first_column)
      topk_message_add(&it->words, "%" PRId64 ":", it->first_column);
    topk_message_add(&it->words, "%" PRId64, end);
  }
  if (it->first_axis > 0 && one_in(state, 4)) {
    it->first_row = random_below(state, it->shape[0] + 1);
    const int64_t end = it->first_row + random_below(state, it->shape[0] + 1);
    it->end_row = topk_min(end, it->shape[0]);
    topk_message_add(&it->words, " --rows %" PRId64 ":%" PRId64, it->first_row, end);
  }
}

/* The last is INPUT, which follows the words. */
static topk_message name_input(const scenario *it, int nth) {
  topk_message name = {INPUT};
  if (nth < it->inputs - 1)
    topk_message_set(&name, "in%d.h5", nth);
  return name;
}

static void draw_weights(scenario *it, uint64_t *state) {
  it->depth = 1 + random_below(state, it->is_large ? 8 : 40);
  it->weights_type = one_in(state, 3) ? (topk_type)(TOPK_F32 + random_below(state, 4)) : it->type;
  it->has_weights_file = one_in(state, 2);
  it->bias = one_in(state, 2) ? BIAS_ROW : BIAS_NONE;
  topk_message_add(&it->words, " --weights head --alpha 0.5%s%s",
                   it->has_weights_file ? " --weights-file " WEIGHTS_FILE : "",
                   it->bias ? " --bias bias --beta 2" : "");
}

static void draw_storage(scenario *it, uint64_t *state) {
  it->is_integer = one_in(state, 8);
  it->type = it->is_integer ? TOPK_F64 : (topk_type)(TOPK_F32 + random_below(state, 4));
  it->is_swapped = one_in(state, 5);
  it->is_chunked = one_in(state, 2) || it->has_steps;
  it->is_compressed = it->is_chunked && (one_in(state, 2) || it->has_steps);
  if (one_in(state, 4)) {
    it->partitions = 1 + random_below(state, 4);
    it->bias = (bias_form)random_below(state, BIAS_FORMS);
    topk_message_add(&it->words, " --sum-partials --alpha 0.5%s",
                     it->bias ? " --bias bias --beta 2" : "");
  } else if (!it->is_all && it->first_axis == it->rank - 1 && one_in(state, 2) && has_blas) {
    draw_weights(it, state);
  }
  it->inputs = one_in(state, 3) && (it->rank > 1 || !it->depth)
                   ? 2 + (int)random_below(state, MOST_INPUTS - 1)
                   : 1;
  const int64_t length = it->starts[it->inputs] = it->partitions ? it->partitions : it->shape[0];
  for (int i = 1; i < it->inputs; i++) {
    /* Any but the first may be empty. */
    const int64_t least = topk_max(it->starts[i - 1], 1);
    it->starts[i] = least + random_below(state, length - least + 1);
    topk_message_add(&it->words, " %s", name_input(it, i - 1).text);
  }
}

static void draw_options(scenario *it, uint64_t *state) {
  const bool is_ragged = one_in(state, 4);
  const int64_t end = it->first_column + it->columns;
  const int64_t most =
      topk_min(it->columns + (is_ragged ? 5 : 0), one_in(state, 6) && !it->is_large ? 3000 : 12);
  it->options = (topk_options){.k = 1 + random_below(state, most),
                               .temperature = one_in(state, 3) ? 0.7 : 1,
                               .smallest = one_in(state, 3),
                               .renormalize = one_in(state, 4),
                               .ragged = is_ragged};
  it->index_size = one_in(state, 2) ? 8 : end < 65536 && one_in(state, 2) ? 2 : 4;
  topk_message_add(&it->words, " -k %" PRId64 " --temperature %g%s%s --index-type %sint%d",
                   it->options.k, it->options.temperature,
                   it->options.smallest ? " --smallest" : "",
                   it->options.renormalize ? " --renormalize" : "", it->index_size == 2 ? "u" : "",
                   8 * it->index_size);
  it->outputs = one_in(state, 8) ? TOPK_WANT_ARGMAX : 1 + (unsigned)random_below(state, 127);
  it->outputs |= one_in(state, is_ragged ? 2 : 10) ? TOPK_WANT_COUNT : 0;
  it->outputs |= one_in(state, 4) ? TOPK_WANT_TAIL_PROBABILITY : 0;
  it->has_coordinates = one_in(state, 4);
  for (int field = 0, count = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (it->outputs >> field & 1)
      topk_message_add(&it->words, "%s%s", count++ ? "," : " --outputs ", topk_output_name(field));
  topk_message_add(&it->words, "%s", it->has_coordinates ? ",coordinates" : "");
  if (is_ragged && one_in(state, 2)) {
    it->options.top_p = (double)(1 + random_below(state, 8)) / 8;
    topk_message_add(&it->words, " --top-p %g", it->options.top_p);
  } else if (is_ragged) {
    topk_message_add(&it->words, " --ragged");
  }
  it->has_targets = one_in(state, 2);
  /* With one column in the first input, one-hot labels are shaped as plain ones. */
  it->is_one_hot = one_in(state, 4) && !it->is_large && scenario_whole(it).columns > 1 &&
                   (it->first_axis > 0 || it->partitions || it->starts[1] > 1);
  it->target_base = one_in(state, 3);
  it->ignored_target = random_below(state, end + 2);
  if (it->has_targets) {
    it->outputs |= TOPK_WANT_TARGETS;
    topk_message_add(&it->words,
                     " --targets labels --target-base %" PRId64 " --ignore-target %" PRId64,
                     it->target_base, it->ignored_target + it->target_base);
    it->is_shifted =
        !it->is_one_hot && it->end_axis - it->first_axis < it->rank && one_in(state, 2);
    topk_message_add(&it->words, "%s", it->is_shifted ? " --shift-targets" : "");
  }
}

scenario scenario_draw(uint64_t seed) {
  scenario it = {.seed = seed, .has_steps = seed % 15 == 0};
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
    if (it->has_steps && how->rank >= it->rank)
      chunk[d] =
          d == how->rank - 2 ? (hsize_t)topk_min(side, 1 + one_in(&it->seed, 4)) : (hsize_t)side;
  }
  const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  SURE(H5Pset_chunk(creation, how->rank, chunk));
  if (it->is_compressed)
    SURE(H5Pset_deflate(creation, 1));
  return creation;
}

/* A dataset shaped as x, with the partials or without the axis. */
static recipe shaped(const scenario *it, recipe how, bool has_partials, bool has_axis) {
  if (has_partials)
    how.shape[how.rank++] = (hsize_t)it->partitions;
  for (int d = 0; d < it->rank; d++)
    if (has_axis || d < it->first_axis || d >= it->end_axis)
      how.shape[how.rank++] = (hsize_t)it->shape[d];
  return how;
}

/* Cuts it to what one input has, and returns how many elements precede that. */
static int64_t cut_to_input(const scenario *it, int nth, recipe *how, int64_t *count) {
  int64_t step = 1;
  for (int d = 1; d < how->rank; d++)
    step *= (int64_t)how->shape[d];
  how->shape[0] = (hsize_t)(it->starts[nth + 1] - it->starts[nth]);
  *count = step * (int64_t)how->shape[0];
  return step * it->starts[nth];
}

static hid_t put_chunked(scenario *it, hid_t file, recipe how) {
  if (it->is_chunked && how.rank > 0 && how.shape[0] > 0)
    how.creation = draw_chunks(it, &how);
  return put(file, how);
}

static hid_t create_type(topk_type type) {
  return type == TOPK_F16    ? float_type(5, 10)
         : type == TOPK_BF16 ? float_type(8, 7)
                             : H5Tcopy(type == TOPK_F32 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE);
}

/* Every second input has the other byte order, and packs its integers. */
static void put_logits(scenario *it, const hid_t *files, int nth, const void *values) {
  const bool is_packed = it->is_integer && nth % 2, is_swapped = it->is_swapped != nth % 2;
  const int64_t size = is_packed ? 2 : it->is_integer ? 4 : topk_type_size(it->type);
  const hid_t type = it->is_integer ? H5Tcopy(is_packed ? H5T_NATIVE_INT16 : H5T_NATIVE_INT32)
                                    : create_type(it->type);
  recipe how = shaped(it, (recipe){.type = type}, it->partitions, true);
  if (it->depth)
    how.shape[how.rank - 1] = (hsize_t)it->depth;
  int64_t count = it->depth;
  const int64_t first = it->depth && it->rank == 1 ? 0 : cut_to_input(it, nth, &how, &count);
  char *stored = allocate(count);
  for (int64_t at = 0; at < count; at++) {
    const int32_t whole = it->is_integer ? (int32_t)((const double *)values)[first + at] : 0;
    const int16_t packed = (int16_t)(whole - 100 * nth);
    const char *element = is_packed        ? (const char *)&packed
                          : it->is_integer ? (const char *)&whole
                                           : (const char *)values + (first + at) * size;
    for (int64_t byte = 0; byte < size; byte++)
      stored[at * size + byte] = element[is_swapped ? size - 1 - byte : byte];
  }
  if (is_swapped)
    SURE(H5Tset_order(type, H5Tget_order(type) == H5T_ORDER_LE ? H5T_ORDER_BE : H5T_ORDER_LE));
  how.data = stored;
  const hid_t dataset = put_chunked(it, files[nth], how);
  if (is_packed)
    put_numbers(dataset, "add_offset", H5T_NATIVE_INT, 1, (int[]){100 * nth});
  free(stored);
}

/* Small integers, whose sums are exact in every type. */
static void put_integers(scenario *it, const hid_t *files, int64_t count) {
  const topk_input whole = scenario_whole(it);
  const int64_t partitions = topk_max(it->partitions, 1);
  const int64_t row = it->shape[it->end_axis - 1];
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
  for (int nth = 0; nth < it->inputs; nth++)
    put_logits(it, files, nth, partials);
  if (it->bias == BIAS_ROW)
    PUT(files[0], "bias", SHAPE((hsize_t)row), .data = bias);
  if (it->bias == BIAS_FULL)
    put_chunked(it, files[0], shaped(it, (recipe){"bias", .data = bias}, false, true));
  free(bias);
  free(partials);
}

/* Small numbers, whose products add up exactly. The first of each is odd or ends in a half, so that
 * no sum is a zero, whose sign would depend on the BLAS. */
static void *draw_matrix(scenario *it, topk_type type, int64_t lines, double first_factor) {
  void *matrix = allocate(lines * it->depth);
  for (int64_t at = 0; at < lines * it->depth; at++) {
    const double whole = (double)(random_below(&it->seed, 33) - 16);
    topk_store(matrix, type, at, at % it->depth ? whole : (2 * whole + 1) * first_factor);
  }
  return matrix;
}

static void put_layer(scenario *it, const hid_t *files) {
  const topk_input x = scenario_whole(it);
  void *inputs = draw_matrix(it, it->type, x.rows, 1);
  void *weights = draw_matrix(it, it->weights_type, x.columns, 0.5);
  float *bias = allocate(x.columns);
  for (int64_t column = 0; column < x.columns && it->bias; column++)
    bias[column] = one_in(&it->seed, 9) ? -INFINITY : (float)random_below(&it->seed, 9);
  for (int64_t at = 0; at < x.rows * x.columns; at++) {
    double sum = 0;
    for (int64_t d = 0; d < it->depth; d++)
      sum += element_value(inputs, it->type, at / x.columns * it->depth + d) *
             element_value(weights, it->weights_type, at % x.columns * it->depth + d);
    const double value = 0.5 * sum + 2 * bias[at % x.columns];
    topk_store(it->x, x.type, at, isinf(value) && it->options.smallest ? INFINITY : value);
  }
  for (int nth = 0; nth < it->inputs; nth++)
    put_logits(it, files, nth, inputs);
  const hid_t file = it->has_weights_file ? new_file(WEIGHTS_FILE) : files[0];
  put_chunked(it, file,
              (recipe){"head", create_type(it->weights_type),
                       SHAPE((hsize_t)x.columns, (hsize_t)it->depth), .data = weights});
  PUT(file, "bias", SHAPE((hsize_t)x.columns), .data = bias);
  if (it->has_weights_file)
    SURE(H5Fclose(file));
  free(bias);
  free(weights);
  free(inputs);
}

static void put_targets(scenario *it, const hid_t *files) {
  const topk_input x = scenario_whole(it);
  const int64_t selections = x.rows * x.inner;
  int64_t *stored = allocate(selections * (it->is_one_hot ? x.columns : 1));
  it->targets = allocate(selections);
  for (int64_t at = 0; at < selections; at++) {
    const int64_t target =
        one_in(&it->seed, 8) ? -100
        : one_in(&it->seed, 8) && (!it->is_one_hot || it->ignored_target < x.columns)
            ? it->ignored_target
            : it->first_column + random_below(&it->seed, it->columns);
    if (!it->is_one_hot)
      stored[at] = target + it->target_base;
    else if (target >= 0)
      stored[(at / x.inner * x.columns + target) * x.inner + at % x.inner] = 1;
    it->targets[at] = target == it->ignored_target ? -1 : target;
  }
  const int64_t length =
      it->shape[it->end_axis < it->rank ? it->rank - 1 : topk_max(it->first_axis - 1, 0)];
  for (int64_t at = 0; it->is_shifted && at < selections; at++)
    it->targets[at] = at % length == length - 1 ? -1 : it->targets[at + 1];
  const bool is_joined = !it->partitions && (it->first_axis > 0 || it->is_one_hot);
  for (int nth = 0; nth < (is_joined ? it->inputs : 1); nth++) {
    recipe how = shaped(it, (recipe){"labels", .type = H5T_NATIVE_INT64}, false, it->is_one_hot);
    int64_t count;
    how.data = stored + (is_joined ? cut_to_input(it, nth, &how, &count) : 0);
    if (one_in(&it->seed, 4))
      how.shape[how.rank++] = 1;
    put_chunked(it, files[nth], how);
  }
  free(stored);
}

/* The job then masks the NaNs, and counts those within --rows and --columns. */
static void make_netcdf(scenario *it, const hid_t *files, int64_t count) {
  const topk_input x = scenario_whole(it);
  for (int nth = 0; nth < it->inputs; nth++)
    put_text(files[nth], "_NCProperties", "version=2");
  for (int64_t at = 0; at < count; at++) {
    if (!isnan(topk_load(it->x, it->type, at)))
      continue;
    topk_store(it->x, it->type, at, it->options.smallest ? INFINITY : -INFINITY);
    const int64_t first = at / (count / it->shape[0]), column = at / x.inner % x.columns;
    it->masked_nans += first >= it->first_row && first < it->end_row &&
                       column >= it->first_column && column < it->first_column + it->columns;
  }
}

void scenario_write(scenario *it) {
  const topk_input whole = scenario_whole(it);
  const int64_t selections = whole.rows * whole.inner, count = selections * whole.columns;
  hid_t files[MOST_INPUTS] = {0};
  for (int nth = 0; nth < it->inputs; nth++)
    files[nth] = new_file(name_input(it, nth).text);
  it->x = allocate(count);
  if (it->depth) {
    put_layer(it, files);
  } else if (it->partitions || it->is_integer) {
    put_integers(it, files, count);
  } else {
    const int64_t kinds = one_in(&it->seed, 2) ? PATTERN_COUNT : 1;
    for (int64_t at = 0; at < selections; at++) {
      const int64_t first = at / whole.inner * whole.columns * whole.inner + at % whole.inner;
      fill_pattern((char *)it->x + first * topk_type_size(it->type), it->type, whole.columns,
                   whole.inner, (pattern)random_below(&it->seed, kinds), it->options.smallest,
                   random_bits(&it->seed));
    }
    for (int nth = 0; nth < it->inputs; nth++)
      put_logits(it, files, nth, it->x);
    if (!it->has_targets && one_in(&it->seed, 2))
      make_netcdf(it, files, count);
  }
  if (it->has_targets)
    put_targets(it, files);
  for (int nth = 0; nth < it->inputs; nth++)
    SURE(H5Fclose(files[nth]));
}
