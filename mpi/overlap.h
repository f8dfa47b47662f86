/* This check notices a column that two ranks supply. */
#ifndef TOPK_OVERLAP_H
#define TOPK_OVERLAP_H

#include "communicator.h"
#include "core/ranges.h"

/* Each rank passes its own ranges to this collective call, and all get the same status. */
topk_status topk_check_overlap(const topk_communicator *communicator, const topk_ranges *ranges);

#endif
