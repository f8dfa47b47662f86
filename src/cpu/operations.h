/* The CPU back end's operations, as its table declares them. */
#ifndef TOPK_CPU_OPERATIONS_H
#define TOPK_CPU_OPERATIONS_H

#include "context.h"

topk_status topk_cpu_select(topk_context *context, const topk_task *task);
topk_status topk_cpu_reduce_splitk(topk_context *context, const topk_splitk_task *task);
topk_status topk_cpu_decode(topk_context *context, const struct topk_encoding *encoding,
                            int64_t count, const void *stored, void *decoded);

#endif
