#include "operations.h"
#include "records.h"
#include "reference.h"

topk_status topk_cpu_select(topk_context *context, const topk_task *task) {
  void *record;
  TOPK_TRY(topk_scratch(context, TOPK_SLOT_BACKEND, topk_record_size(&task->query), &record));
  context->kernel_name = "reference";
  for (int64_t selection = 0; selection < task->rows * task->inner; selection++) {
    topk_reference_record(task, selection, record);
    topk_put_record(task, selection, record);
  }
  return TOPK_OK;
}
