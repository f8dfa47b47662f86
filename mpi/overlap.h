/* Notices a column that two ranks supply. */
#ifndef TOPK_OVERLAP_H
#define TOPK_OVERLAP_H

#include "communicator.h"
#include "core/ranges.h"

/* Collective, with the same status on every rank. Each passes its own ranges. */
topk_status topk_check_overlap(const topk_communicator *communicator, const topk_ranges *ranges);

#endif
