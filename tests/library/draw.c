/* Draws a trial's options and data from its seed. */
#include "grid.h"
#include "trial.h"

trial plain_trial(topk_type type, shape size) {
  trial call = {.input = {.type = type,
                          .rows = size.rows,
                          .columns = size.columns,
                          .inner = size.inner ? size.inner : 1},
                .options.k = topk_max(topk_min(size.k, size.columns), 1),
                .wanted = TOPK_WANT_INDICES | TOPK_WANT_PROBABILITIES,
                .memory = 1 << 30};
  call.input.row_stride = size.columns * call.input.inner;
  call.is_skipped = !next_case(&call.seed);
  return call;
}

static void draw_layout(trial *call, uint64_t *seed) {
  static const int64_t firsts[] = {1, 1000, INT32_MAX - 5, UINT32_MAX - 5, (int64_t)5 << 40};
  static const int64_t memories[] = {64 << 10, 1 << 20, 16 << 20};
  if (one_in(seed, 3))
    call->input.row_stride += one_in(seed, 3) ? 8 * random_below(seed, 9) : random_below(seed, 20);
  if (one_in(seed, 3))
    call->offset = random_below(seed, 67);
  if (one_in(seed, 4))
    call->input.first_column = PICK(seed, firsts);
  /* Tiny tiles of a big input would take all the suite's time. */
  const int64_t memory = PICK(seed, memories);
  if (one_in(seed, 4) && call->input.rows * call->input.row_stride < 2 * memory)
    call->memory = memory;
}

static void draw_options(trial *call, uint64_t *seed) {
  static const double mild[] = {0.7, 2, 0.05, 30};
  static const double wild[] = {1e-310, 1e-300, 1e-44, 1e-38, 1e-30, 1e-6, 1e6, 1e30, 3e38, 1e300};
  static const unsigned sets[] = {TOPK_WANT_ALL, TOPK_WANT_ALL, TOPK_WANT_LISTS,
                                  TOPK_WANT_INDICES | TOPK_WANT_VALUES};
  call->wanted =
      one_in(seed, 3) ? 1 + (unsigned)random_below(seed, TOPK_WANT_ALL) : PICK(seed, sets);
  if (one_in(seed, 2))
    call->options.temperature = one_in(seed, 3) ? PICK(seed, wild) : PICK(seed, mild);
  call->options.smallest = one_in(seed, 3);
  call->options.renormalize = one_in(seed, 4);
  call->options.index_base = one_in(seed, 4);
  if (one_in(seed, 4))
    call->ids = (ghosts)(1 + random_below(seed, HALO));
  call->has_bad_targets = one_in(seed, 8);
  call->gives_target_values = one_in(seed, 4);
  call->has_lengths = one_in(seed, 4);
  call->options.ragged = one_in(seed, 6);
  if ((call->has_lengths || call->options.ragged) && call->options.k == call->input.columns)
    call->options.k += random_below(seed, 40);
  call->options.unsorted = one_in(seed, 4);
  static const double top_ps[] = {1e-9, 0.3, 0.5, 0.9, 0.9, 0.99, 1};
  if (!call->options.unsorted && one_in(seed, 4))
    call->options.top_p = PICK(seed, top_ps);
  /* The tail and the sample are finished in a way of their own, and most calls should test the
   * usual way. */
  if (call->wanted & ~(unsigned)TOPK_WANT_CUMULATIVE && !one_in(seed, 3))
    call->wanted &= ~(unsigned)TOPK_WANT_CUMULATIVE;
  call->order = (id_order)topk_min(random_below(seed, 4), SHUFFLED_IDS);
  call->is_block = one_in(seed, 6);
}

trial random_trial(topk_type type, shape size) {
  trial call = plain_trial(type, size);
  uint64_t seed = call.seed;
  if (size.rows * call.input.inner > 2 && !one_in(&seed, 3))
    call.kind = PATTERN_MIXED;
  else if (!one_in(&seed, 4))
    call.kind = (pattern)random_below(&seed, PATTERN_COUNT);
  draw_layout(&call, &seed);
  if (!one_in(&seed, 3))
    draw_options(&call, &seed);
  call.options.magnitude = one_in(&seed, 5);
  call.repeats = !suite.is_reduced && one_in(&seed, 4);
  return call;
}

pattern pattern_of(const trial *call, int64_t selection) {
  uint64_t seed = call->seed << 32 | (uint64_t)selection;
  if (call->kind != PATTERN_MIXED)
    return call->kind;
  return one_in(&seed, 5) ? PATTERN_NORMAL : (pattern)random_below(&seed, PATTERN_COUNT);
}

static bool is_ghost(const trial *call, int64_t column, uint64_t *seed) {
  switch (call->ids) {
  case FEW_GHOSTS:
    return one_in(seed, 20);
  case MOST_GHOSTS:
    return !one_in(seed, 50);
  case LEADING_GHOSTS:
    return column < call->input.columns * 3 / 4;
  case HALO:
    return (column + 1) % 34 < 2 || column / 340 % 5 == 4;
  default:
    return false;
  }
}

static int64_t *make_ids(const trial *call, uint64_t *seed) {
  int64_t *ids = must_allocate(call->input.columns * 8);
  const bool is_ragged = call->has_lengths || call->options.ragged;
  int64_t spare = call->input.columns - (is_ragged ? 1 : topk_max(call->options.k, 1));
  int64_t next = call->input.first_column;
  for (int64_t column = 0; column < call->input.columns; column++) {
    if (is_ghost(call, column, seed) && spare-- > 0) {
      ids[column] = one_in(seed, 2) ? -1 : -((int64_t)1 << random_below(seed, 63));
    } else {
      ids[column] = next;
      next += one_in(seed, 8) ? 2 + ((int64_t)1 << random_below(seed, 33)) : 1;
    }
  }
  for (int64_t column = 0, last = call->input.columns - 1; column < last && call->order; column++) {
    const int64_t other = call->order == FALLING_IDS
                              ? topk_max(last - column, column)
                              : column + random_below(seed, last - column + 1);
    const int64_t moved = ids[other];
    /* Skipped columns keep their places, which are what their patterns test. */
    if (moved >= 0 && ids[column] >= 0) {
      ids[other] = ids[column];
      ids[column] = moved;
    }
  }
  return ids;
}

static void *make_values(const trial *call, const trial_data *data, uint64_t *seed) {
  const topk_input *input = &data->input;
  const int64_t size = topk_type_size(input->type);
  char *values = must_allocate(data->elements * size);
  memset(values, 0xff, (size_t)(data->elements * size)); /* padding is NaN, which would win */
  for (int64_t selection = 0; selection < data->selections; selection++) {
    char *first =
        values + (selection / input->inner * input->row_stride + selection % input->inner) * size;
    fill_pattern(first, input->type, input->columns, input->inner, pattern_of(call, selection),
                 call->options.smallest != one_in(seed, 8), random_bits(seed));
    static const double intruders[] = {NAN, INFINITY, -INFINITY, 60000, -60000};
    const double intruder = PICK(seed, intruders);
    for (int64_t column = 0; input->column_ids && column < input->columns; column++)
      if (input->column_ids[column] < 0)
        topk_store(first, input->type, column * input->inner, intruder);
  }
  return values;
}

/* A target is often the first column, the last or a special value, since that is where counting
 * goes wrong. */
static int64_t draw_target_column(const topk_input *input, int64_t origin, uint64_t *seed) {
  const int64_t way = random_below(seed, 8);
  int64_t column = way == 0   ? 0
                   : way == 1 ? input->columns - 1
                              : random_below(seed, input->columns);
  for (int64_t step = 0; way == 2 && step < topk_min(input->columns, 200); step++) {
    if (!isfinite(element_value(input->data, input->type, origin + column * input->inner)))
      break;
    column = (column + 1) % input->columns;
  }
  while (input->column_ids && input->column_ids[column] < 0)
    column = (column + 1) % input->columns;
  return column;
}

static void make_targets(const trial *call, trial_data *data, uint64_t *seed) {
  const topk_input *input = &data->input;
  int64_t *targets = must_allocate(data->selections * 8);
  void *values = must_allocate(data->selections * 8);
  for (int64_t selection = 0; selection < data->selections; selection++) {
    const int64_t origin = selection / input->inner * input->row_stride + selection % input->inner;
    const int64_t column = draw_target_column(input, origin, seed);
    int64_t index = input->column_ids ? input->column_ids[column] : input->first_column + column;
    topk_store(values, topk_real_type(input->type), selection,
               element_value(input->data, input->type, origin + column * input->inner));
    if (call->has_bad_targets && one_in(seed, 3)) {
      const int64_t past = input->first_column + input->columns;
      const int64_t before = input->first_column - 1;
      index =
          input->column_ids ? (int64_t)1 << 60 : past + (one_in(seed, 2) ? 0 : (int64_t)1 << 32);
      index = before + call->options.index_base >= 0 && one_in(seed, 2) ? before : index;
      data->bad_targets++;
    } else if (one_in(seed, 6)) {
      index = one_in(seed, 2) ? -100 : -1 - call->options.index_base;
    }
    targets[selection] = index + call->options.index_base;
  }
  data->options.targets = targets;
  if (call->gives_target_values || (call->pieces && (call->wanted & TOPK_WANT_TARGET_RANK)))
    data->options.target_values = values;
  else
    free(values);
}

/* A length is often 0, about k or the whole row, since that is where cutting goes wrong. */
static int64_t *make_lengths(const trial_data *data, uint64_t *seed) {
  const topk_input *input = &data->input;
  int64_t *lengths = must_allocate(data->selections * 8);
  for (int64_t selection = 0; selection < data->selections; selection++) {
    const int64_t most =
        one_in(seed, 3) ? topk_min(2 * data->options.k + 1, input->columns) : input->columns;
    const int64_t column = random_below(seed, most);
    const int64_t index =
        input->column_ids ? input->column_ids[column] : input->first_column + column;
    const int64_t choices[] = {index, index + 1, index + 1, index + 1, INT64_MAX, -column};
    lengths[selection] = PICK(seed, choices);
  }
  return lengths;
}

/* A uniform is often at either end of its range. */
static void *make_uniforms(const trial_data *data, uint64_t *seed) {
  const topk_type real = topk_real_type(data->input.type);
  const int64_t steps = (int64_t)1 << (real == TOPK_F64 ? 53 : 24);
  void *uniforms = must_allocate(data->selections * 8);
  for (int64_t selection = 0; selection < data->selections; selection++) {
    const int64_t step =
        one_in(seed, 4) ? one_in(seed, 2) * (steps - 1) : random_below(seed, steps);
    topk_store(uniforms, real, selection, (double)step / (double)steps);
  }
  return uniforms;
}

trial_data make_trial_data(const trial *call) {
  const topk_input *input = &call->input;
  uint64_t seed = ~call->seed;
  trial_data data = {.input = *input,
                     .options = call->options,
                     .elements =
                         (input->rows - 1) * input->row_stride + input->columns * input->inner,
                     .selections = input->rows * input->inner};
  if (call->is_block && input->inner == 1) {
    data.block = draw_block(input->columns, &seed);
    data.input.column_ids = ids_of_block(&data.block);
    data.input.first_column = 0;
  } else if (call->ids != NO_IDS) {
    data.input.column_ids = make_ids(call, &seed);
  }
  data.input.data = make_values(call, &data, &seed);
  if (call->wanted & TOPK_WANT_TARGETS)
    make_targets(call, &data, &seed);
  if (call->has_lengths)
    data.options.lengths = make_lengths(&data, &seed);
  if (call->wanted & TOPK_WANT_SAMPLE)
    data.options.uniforms = make_uniforms(&data, &seed);
  /* Only its indices tell what order a list is in. */
  data.options.unsorted &= (call->wanted & TOPK_WANT_INDICES) && !data.options.uniforms;
  return data;
}

array place_data(topk_context *context, bool on_device, const trial_data *data, int64_t offset,
                 topk_input *input) {
  const int64_t size = topk_type_size(data->input.type);
  array placed;
  if (data->block.dimensions == 0) {
    placed =
        input_array(context, on_device, data->input.data, data->elements * size, offset * size);
    input->data = placed.pointer;
    return placed;
  }
  const scattered rows = scatter_rows(&data->input, &data->block);
  placed = input_array(context, on_device, rows.memory, rows.bytes, offset * size);
  free(rows.memory);
  *input = (topk_input){(const char *)placed.pointer + rows.first, input->type, input->rows,
                        .row_stride = input->rows > 1 ? rows.row_stride : 0, .block = &data->block};
  return placed;
}

void free_trial_data(trial_data *data) {
  free((void *)data->input.data);
  free((void *)data->input.column_ids);
  free((void *)data->options.targets);
  free((void *)data->options.lengths);
  free((void *)data->options.uniforms);
  free((void *)data->options.target_values);
}
