#include "trial.h"

/* Which arrays are in host memory on a remote back end. Output i has the bit HOST_OUTPUT << i. */
enum {
  HOST_DATA = 1,
  HOST_IDS = 2,
  HOST_TARGETS = 4,
  HOST_VALUES = 8,
  HOST_LENGTHS = 16,
  HOST_UNIFORMS = 32,
  HOST_OUTPUT = 64
};

typedef struct placed_call {
  topk_context *context;
  unsigned on_host;
  topk_input input;
  topk_options options;
} placed_call;

static unsigned draw_placement(const rig *on, uint64_t seed) {
  static const unsigned usual[] = {~0U, ~0U, HOST_OUTPUT - 1, ~(HOST_OUTPUT - 1U)};
  const unsigned on_host = one_in(&seed, 2) ? PICK(&seed, usual) : (unsigned)random_bits(&seed);
  if (!on->mixes_memory)
    return 0;
  return (on_host | (on_host & HOST_DATA ? HOST_IDS : 0)) % (HOST_OUTPUT << TOPK_OUTPUT_COUNT);
}

static void begin_trial(const rig *on, const trial *call, unsigned on_host) {
  static const char *const id_names[] = {"none",        "no-ghosts",      "few-ghosts",
                                         "most-ghosts", "leading-ghosts", "halo"};
  const topk_input *in = &call->input;
  const topk_options *options = &call->options;
  char outputs[256] = "";
  for (int field = 0, length = 0; field < TOPK_OUTPUT_COUNT; field++)
    if (call->wanted >> field & 1)
      length += snprintf(outputs + length, sizeof outputs - (size_t)length, " %s",
                         topk_output_name(field));
  begin_case(on,
             "seed %" PRIu64 ": %s %" PRId64 " x %" PRId64 " x %" PRId64 ", k %" PRId64
             ", row_stride %" PRId64 ", offset %" PRId64 ", first_column %" PRId64
             ", ids %s in order %d, T %g, top_p %g, base %" PRId64
             "%s%s%s%s%s%s%s%s, pieces %d, memory %" PRId64 "K, on host %#x,%s",
             call->seed, topk_type_name(in->type), in->rows, in->columns, in->inner, options->k,
             in->row_stride, call->offset, in->first_column, id_names[call->ids], (int)call->order,
             options->temperature > 0 ? options->temperature : 1, options->top_p,
             options->index_base, call->is_block ? ", block" : "",
             options->magnitude ? ", magnitude" : "", options->smallest ? ", smallest" : "",
             options->renormalize ? ", renormalize" : "", options->ragged ? ", ragged" : "",
             options->unsorted ? ", unsorted" : "", call->has_lengths ? ", lengths" : "",
             call->gives_target_values ? ", target_values" : "", call->pieces, call->memory >> 10,
             on_host, call->wanted == TOPK_WANT_ALL ? " every output" : outputs);
}

void check_status(topk_context *context, topk_status status, bool has_bad_targets) {
  if (status == TOPK_OK)
    status = topk_synchronize(context);
  if (!has_bad_targets || status == TOPK_ERROR_DEVICE)
    succeeded(context, status);
  else if (status != TOPK_ERROR_ARGUMENT || !strstr(topk_last_error(context), "is not among"))
    fail_case("a bad target gave status %d", status);
}

/* Makes the call, and leaves its outputs in host memory. */
static void make_call(const trial *call, const trial_data *data, const placed_call *placed,
                      array *outputs) {
  const topk_query query = {.type = call->input.type, .k = call->options.k};
  topk_context *context = placed->context;
  topk_output output = {0};
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    const int64_t size = topk_output_element_size(&query, field);
    if (call->wanted >> field & 1)
      outputs[field] = output_array(
          context, !(placed->on_host & (unsigned)HOST_OUTPUT << field), NULL,
          data->selections * topk_output_length(&query, field) * size, call->offset % 4 * size);
    topk_output_set(&output, field, outputs[field].pointer);
  }
  const topk_input *input = &placed->input;
  topk_status status;
  if (call->pieces)
    status = select_in_pieces(context, call, input, &placed->options, &output);
  else if (!(call->wanted & ~(unsigned)(TOPK_WANT_ARGMAX | TOPK_WANT_ARGMAX_VALUE)))
    status = topk_argmax(context, input, &placed->options, output.argmax, output.argmax_value);
  else
    status = topk_select(context, input, &placed->options, &output);
  check_status(context, status, data->bad_targets > 0);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    fetch_array(&outputs[field], topk_output_name(field));
}

static void check_calls(const trial *call, const trial_data *data, const placed_call *placed,
                        const oracle *expected) {
  array first[TOPK_OUTPUT_COUNT] = {0};
  array second[TOPK_OUTPUT_COUNT] = {0};
  make_call(call, data, placed, first);
  topk_output output = {0};
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++)
    topk_output_set(&output, field, first[field].host);
  mismatch wrong;
  if (!oracle_agrees(expected, &output, &wrong))
    fail_case("%s, pattern %s, target %" PRId64, wrong.text,
              pattern_name(pattern_of(call, wrong.selection)),
              data->options.targets ? data->options.targets[wrong.selection] : -1);
  if (call->repeats)
    make_call(call, data, placed, second);
  for (int field = 0; field < TOPK_OUTPUT_COUNT; field++) {
    if (second[field].host &&
        memcmp(first[field].host, second[field].host, (size_t)first[field].bytes) != 0)
      fail_case("%s has other bits in a second call", topk_output_name(field));
    free_array(&first[field]);
    free_array(&second[field]);
  }
}

static void run_on(const rig *on, const trial *call, const trial_data *data,
                   const oracle *expected) {
  topk_context *context = on->context;
  const unsigned on_host = draw_placement(on, call->seed * 3);
  const int64_t real_size = topk_type_size(topk_real_type(call->input.type));
  begin_trial(on, call, on_host);
  placed_call placed = {context, on_host, data->input, data->options};
  array values = place_data(context, !(on_host & HOST_DATA), data, call->offset, &placed.input);
  array inputs[] = {values,
                    input_array(context, !(on_host & HOST_IDS), placed.input.column_ids,
                                call->input.columns * 8, call->offset % 2 * 8),
                    input_array(context, !(on_host & HOST_TARGETS), data->options.targets,
                                data->selections * 8, 0),
                    input_array(context, !(on_host & HOST_VALUES), data->options.target_values,
                                data->selections * real_size, 0),
                    input_array(context, !(on_host & HOST_LENGTHS), data->options.lengths,
                                data->selections * 8, 0),
                    input_array(context, !(on_host & HOST_UNIFORMS), data->options.uniforms,
                                data->selections * real_size, 0)};
  placed.input.column_ids = inputs[1].pointer;
  placed.options.targets = inputs[2].pointer;
  placed.options.target_values = inputs[3].pointer;
  placed.options.lengths = inputs[4].pointer;
  placed.options.uniforms = inputs[5].pointer;
  context->kernel_name = "none";
  if (succeeded(context, topk_set_memory(context, call->memory)))
    check_calls(call, data, &placed, expected);
  for (int i = 0; i < COUNT_OF(inputs); i++)
    free_array(&inputs[i]);
  end_case(context->kernel_name);
}

void run_trial(trial call) {
  bool is_taken = false;
  for (int i = 0; i < suite.rig_count; i++)
    is_taken |= rig_takes(&suite.rigs[i], call.seed);
  if (call.is_skipped || !is_taken)
    return;
  if (!(call.wanted & TOPK_WANT_WITH_K))
    call.options.k = (int64_t)(call.seed % 2); /* 0 is allowed too */
  trial_data data = make_trial_data(&call);
  oracle *expected = oracle_create(&data.input, &data.options, data.elements > 20000000 ? 200 : 0);
  for (int i = 0; i < suite.rig_count; i++)
    if (rig_takes(&suite.rigs[i], call.seed))
      run_on(&suite.rigs[i], &call, &data, expected);
  oracle_destroy(expected);
  free_trial_data(&data);
}
