/* The CPU back end's operations, as its table declares them. */
#ifndef TOPK_CPU_OPERATIONS_H
#define TOPK_CPU_OPERATIONS_H

#include "core/context.h"

topk_status topk_cpu_select(topk_context *context, const topk_task *task);
topk_status topk_cpu_settle_ids(topk_context *context, const topk_task *task,
                                const void *by_position);
topk_status topk_cpu_reduce_splitk(topk_context *context, const topk_splitk_task *task);

/* look_up_targets, which needs no context. */
void topk_look_up_on_host(const topk_task *task, void *values);

#endif
