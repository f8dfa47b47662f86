#ifndef TOPK_CPU_GATHER_H
#define TOPK_CPU_GATHER_H

#include "plan.h"

/* Copies columns begin to end of `count` selections to the workspace's lines, and any column_ids to
 * its ids. It leaves out skipped columns, and returns how many remain. */
int64_t topk_gather(const topk_task *task, int64_t first, int64_t count, int64_t begin, int64_t end,
                    const topk_workspace *workspace);

/* Tells whether columns begin to end are adjacent with none skipped, and so need no gathering. */
bool topk_lies_side_by_side(const topk_task *task, int64_t begin, int64_t end);

#endif
