#ifndef TOPK_CPU_GATHER_H
#define TOPK_CPU_GATHER_H

#include "plan.h"

/* Copies columns begin to end of `count` selections to the workspace's lines, and their column_ids,
 * if any, to its ids. Skipped columns are left out. Returns how many remain. */
int64_t topk_gather(const topk_task *task, int64_t first, int64_t count, int64_t begin, int64_t end,
                    const topk_workspace *workspace);

/* Whether those columns need no gathering. */
bool topk_lies_side_by_side(const topk_task *task, int64_t begin, int64_t end);

#endif
