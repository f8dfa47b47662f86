#include "arguments.h"
#include "float_state.h"
#include "outputs.h"
#include "run.h"

topk_status topk_select(topk_context *context, const topk_input *input, const topk_options *options,
                        const topk_output *output) {
  TOPK_USE_DEFAULT_FLOAT_STATE;
  TOPK_REQUIRE_CONTEXT(context);
  if (!output)
    return TOPK_REFUSE(context, "output is NULL");
  topk_task task;
  int64_t supplied;
  TOPK_TRY(topk_make_task(context, input, options, topk_output_wanted(output), &task));
  TOPK_TRY(topk_check_output(context, &task.query, output));
  if (task.rows == 0 || task.query.wanted == 0)
    return TOPK_OK;
  TOPK_TRY(topk_count_columns(context, &task, &supplied));
  TOPK_TRY(topk_check_k(context, &task.query, supplied));
  task.sink.output = *output;
  TOPK_TRY(topk_check_outputs_apart(context, &task));
  return topk_run_select(context, &task);
}

topk_status topk_argmax(topk_context *context, const topk_input *input, const topk_options *options,
                        int64_t *argmax, void *argmax_value) {
  const topk_output output = {.argmax = argmax, .argmax_value = argmax_value};
  return topk_select(context, input, options, &output);
}
