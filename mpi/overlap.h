/* Notices a column that two ranks supply. */
#ifndef TOPK_OVERLAP_H
#define TOPK_OVERLAP_H

#include "group.h"
#include "ranges.h"

/* Collective, with the same status on every rank. Total is the sum of all ranks' counts. */
topk_status topk_check_overlap(const topk_group *group, const topk_range *ranges, int64_t count,
                               int64_t total);

#endif
