/* Gaps are the elements that a file lacks: unwritten chunks, and the parts of a virtual dataset
 * that have no source. HDF5 reads them as the fill value, which is 0 unless set, and could beat
 * real values. */
#ifndef TOPK_INPUT_INSPECT_GAPS_H
#define TOPK_INPUT_INSPECT_GAPS_H

#include "input/elements/request.h"
#include "input/elements/segment.h"
#include "input/storage/storage.h"

/* This settles what becomes of the gaps in one input's dataset, which is made of these storages, or
 * refuses it where only --unwritten can tell. */
bool topk_settle_gaps(topk_storage *const *storages, int64_t count, const topk_request *request,
                      bool has_fill_value, topk_segment *segment, topk_message *error);

/* This ends the message that refuses a gap. */
#define TOPK_UNWRITTEN_ADVICE                                                                      \
  "check that its writer ran to the end, or choose with --unwritten mask|fill"

#endif
