/* The back end's steps that end in a task's outputs. */
#ifndef TOPK_EMIT_H
#define TOPK_EMIT_H

#include "context.h"

/* The most scratch memory that an entry of a cumulative query takes. */
enum { TOPK_CUMULATIVE_ENTRY_BYTES = 24 };

/* Selects from the task's data, or finishes the records unless they are NULL. All but the uniforms
 * must be within the back end's reach. It never waits. */
topk_status topk_emit(topk_context *context, const topk_task *task, const void *records);

/* Turns a cumulative query's task into one that leaves plain lists in the memory, and returns the
 * step that completes it. */
topk_cumulative_task topk_split_off_cumulative(topk_task *task, void *memory);

#endif
